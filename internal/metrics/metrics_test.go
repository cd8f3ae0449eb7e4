package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/internal/metrics"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

type state struct {
	queues   []queue.Info
	outgoing []queue.Outgoing
	stats    queue.Stats
	err      error
}

func (s state) Queues() ([]queue.Info, error)       { return s.queues, s.err }
func (s state) Outgoing() ([]queue.Outgoing, error) { return s.outgoing, nil }
func (s state) Sessions() ([]queue.Session, error)  { return []queue.Session{{Incoming: true}}, nil }
func (s state) Stats() (queue.Stats, error)         { return s.stats, nil }

func (s state) scrape() *httptest.ResponseRecorder {
	registry, answer := metrics.New("test"), httptest.NewRecorder()
	registry.Watch(s)
	registry.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer
}

func TestNamesFromOtherHostsAreNoLabelValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ago := func(d time.Duration) time.Time { return time.Now().Add(-d) }
		text := state{
			queues: []queue.Info{
				{Name: `private$\q`, Oldest: ago(time.Minute)},
				{Name: `private$\q;foreign1`, Messages: 1}, {Name: `private$\q;foreign2`, Messages: 2}, {Name: `private$\q;Poison`, Messages: 4},
				{Name: `private$\foreign`, Options: queue.Options{Temporary: true}},
			},
			outgoing: []queue.Outgoing{
				{Destination: "foreign1", Reply: true, Messages: 1, State: queue.Waiting, Oldest: ago(time.Hour)},
				{Destination: "foreign2", Reply: true, Messages: 2, State: queue.Waiting, Oldest: ago(time.Second)},
			},
			stats: queue.Stats{Failed: map[string]uint64{packet.Class(0x8765).String(): 1, packet.Class(0x8766).String(): 1}},
		}.scrape().Body.String()
		assert.NotRegexp(t, `foreign|reason="[^no]`, text)
		for _, line := range []string{
			`msmq_queue_oldest_message_age_seconds{queue="q"} 60`,
			`msmq_subqueue_messages{queue="q",subqueue="other"} 3`,
			`msmq_subqueue_messages{queue="q",subqueue="poison"} 4`,
			`msmq_outgoing_messages{destination="acknowledgments"} 3`,
			`msmq_outgoing_oldest_message_age_seconds{destination="acknowledgments"} 3600`,
			`msmq_outgoing_state{destination="acknowledgments",state="waiting"} 2`,
			`msmq_failed_total{reason="other"} 2`,
			`msmq_failed_total{reason="nack_receive_timeout"} 0`,
			`msmq_sessions{direction="incoming"} 1`,
		} {
			assert.Contains(t, text, line+"\n")
		}
	})
}

func TestDestinationsAreBounded(t *testing.T) {
	var s state
	for i := range 10 * metrics.MaxDestinations {
		s.outgoing = append(s.outgoing, queue.Outgoing{Destination: fmt.Sprint(i, "\xff"), Messages: 1, State: queue.Idle})
	}
	text := s.scrape().Body.String()
	assert.Equal(t, metrics.MaxDestinations+1, strings.Count(text, "msmq_outgoing_messages{"))
	assert.Contains(t, text, fmt.Sprintf(`msmq_outgoing_messages{destination="other"} %d`, 9*metrics.MaxDestinations))
}

func TestAFailedQueueManagerFailsTheScrape(t *testing.T) {
	assert.Equal(t, http.StatusInternalServerError, state{err: assert.AnError}.scrape().Code)
}
