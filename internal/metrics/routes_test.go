package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/metrics"
	"github.com/msmq/msmq/qm/queue"
)

func TestEachRouteHasItsSeries(t *testing.T) {
	registry, answer := metrics.New("test"), httptest.NewRecorder()
	registry.WatchRoutes(func() []bridge.Status {
		return []bridge.Status{
			{Name: "a", Direction: "out", State: queue.Connected, InFlight: 2, Moved: 3, Refused: 4},
			{Name: "b", Direction: "in", State: queue.Waiting, Failures: 5},
		}
	})
	registry.Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	const a, b = `{direction="out",route="a"} `, `{direction="in",route="b"} `
	for _, line := range []string{"up" + a + "1", "in_flight_messages" + a + "2", "moved_total" + a + "3", "refused_total" + a + "4", "up" + b + "0", "failures_total" + b + "5"} {
		assert.Contains(t, answer.Body.String(), "msmq_route_"+line+"\n")
	}
}
