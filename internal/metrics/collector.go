package metrics

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// Names that another host can choose are no label values. These stand in for them.
const (
	other   = "other"
	replies = "acknowledgments"
)

// MaxDestinations bounds the outgoing queues with labels of their own, since a local program may answer to
// whatever response queue a message names.
const MaxDestinations = 200

type metric struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("msmq_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{gauge(name+"_total", help, labels...).Desc, prometheus.CounterValue}
}

var (
	queueMessages    = gauge("queue_messages", "Messages in the queue, leased ones included.", "queue")
	queueBytes       = gauge("queue_bytes", "Size of the messages in the queue.", "queue")
	queueLeased      = gauge("queue_leased_messages", "Messages that a receiver holds and has not committed.", "queue")
	queueQuota       = gauge("queue_quota_bytes", "The queue's quota, if one is set.", "queue")
	queueAge         = gauge("queue_oldest_message_age_seconds", "Time since the oldest message arrived, or 0.", "queue")
	queueAdded       = counter("queue_added", "Messages that entered the queue.", "queue")
	queueRemoved     = counter("queue_removed", "Messages that left the queue.", "queue")
	journalMessages  = gauge("journal_messages", "Messages in the queue's journal.", "queue")
	journalBytes     = gauge("journal_bytes", "Size of the messages in the queue's journal.", "queue")
	subqueueMessages = gauge("subqueue_messages", "Messages in the queue's poison subqueue, and in all its others.", "queue", "subqueue")
	subqueueBytes    = gauge("subqueue_bytes", "Size of the messages in the queue's poison subqueue, and in all its others.", "queue", "subqueue")

	outgoingMessages = gauge("outgoing_messages", "Messages that the remote queue manager has not acknowledged.", "destination")
	outgoingBytes    = gauge("outgoing_bytes", "Size of the messages in the outgoing queue.", "destination")
	outgoingUnread   = gauge("outgoing_unread_messages", "Transactional messages that arrived, and are kept until received there.", "destination")
	outgoingAge      = gauge("outgoing_oldest_message_age_seconds", "Time since the oldest message was queued, or 0.", "destination")
	outgoingState    = gauge("outgoing_state", "Outgoing queues in this state: 1 or 0 for a single destination.", "destination", "state")

	sessions    = gauge("sessions", "Open MSMQ sessions, by who opened them.", "direction")
	storedBytes = gauge("stored_bytes", "Size of the messages in all queues.")
	diskBytes   = gauge("disk_bytes", "Room that the store takes.")
	refused     = counter("refused", "Incoming messages that were refused.", "reason")
	failed      = counter("failed", "Queued messages that left without being received.", "reason")
	duplicates  = counter("duplicates", "Incoming messages that had already arrived.")
	dropped     = counter("dropped", "Journal copies, dead letters and acknowledgments that found no room.")
)

// collector reads the queue manager at each scrape, so that a deleted queue leaves no series behind.
type collector struct{ source Source }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	queues, queuesErr := c.source.Queues()
	outgoing, outgoingErr := c.source.Outgoing()
	open, sessionsErr := c.source.Sessions()
	stats, statsErr := c.source.Stats()
	if err := errors.Join(queuesErr, outgoingErr, sessionsErr, statsErr); err != nil {
		out <- prometheus.NewInvalidMetric(queueMessages.Desc, err)
		return
	}
	s := scrape{}
	for _, q := range queues {
		s.addQueue(q)
	}
	s.addOutgoing(outgoing)
	s.addSessions(open)
	s.addStats(stats)
	for key, value := range s {
		out <- prometheus.MustNewConstMetric(key.Desc, key.kind, value, key.labels[:key.labelCount]...)
	}
}

type series struct {
	metric
	labels     [2]string
	labelCount int
}

func (m metric) of(labels ...string) series {
	s := series{metric: m, labelCount: len(labels)}
	for i, label := range labels {
		s.labels[i] = strings.ToValidUTF8(label, "?")
	}
	return s
}

// scrape sums the values that share their labels.
type scrape map[series]float64

func (s scrape) addAge(key series, since time.Time) {
	if s[key] += 0; !since.IsZero() {
		s[key] = max(s[key], time.Since(since).Seconds())
	}
}

func (s scrape) addQueue(q queue.Info) {
	name := strings.TrimPrefix(q.Name, `private$\`)
	if q.Temporary {
		return // each has a new name
	}
	if parent, subqueue, found := strings.Cut(name, ";"); found && !q.System {
		if subqueue = strings.ToLower(subqueue); subqueue != queue.Poison {
			subqueue = other
		}
		s[subqueueMessages.of(parent, subqueue)] += float64(q.Messages)
		s[subqueueBytes.of(parent, subqueue)] += float64(q.Bytes)
		return
	}
	s[queueMessages.of(name)] += float64(q.Messages)
	s[queueBytes.of(name)] += float64(q.Bytes)
	s[queueLeased.of(name)] += float64(q.Leased)
	s[queueAdded.of(name)] += float64(q.Added)
	s[queueRemoved.of(name)] += float64(q.Removed)
	s.addAge(queueAge.of(name), q.Oldest)
	if q.Quota > 0 {
		s[queueQuota.of(name)] += float64(q.Quota)
	}
	if !q.System {
		s[journalMessages.of(name)] += float64(q.JournalMessages)
		s[journalBytes.of(name)] += float64(q.JournalBytes)
		s[subqueueMessages.of(name, queue.Poison)] += 0
		s[subqueueBytes.of(name, queue.Poison)] += 0
	}
}

func (s scrape) addOutgoing(outgoing []queue.Outgoing) {
	slices.SortFunc(outgoing, func(a, b queue.Outgoing) int { return strings.Compare(a.Destination, b.Destination) })
	named := 0
	for _, o := range outgoing {
		name := o.Destination
		if o.Reply {
			name = replies
		} else if named++; named > MaxDestinations {
			name = other
		}
		s[outgoingMessages.of(name)] += float64(o.Messages)
		s[outgoingBytes.of(name)] += float64(o.Bytes)
		s[outgoingUnread.of(name)] += float64(o.Unread)
		s.addAge(outgoingAge.of(name), o.Oldest)
		for _, state := range []queue.State{queue.Idle, queue.Connecting, queue.Connected, queue.Waiting, queue.Paused} {
			s[outgoingState.of(name, string(state))] += 0
		}
		s[outgoingState.of(name, string(o.State))]++
	}
}

func (s scrape) addSessions(open []queue.Session) {
	direction := map[bool]series{true: sessions.of("incoming"), false: sessions.of("outgoing")}
	s[direction[true]], s[direction[false]] = 0, 0
	for _, session := range open {
		s[direction[session.Incoming]]++
	}
}

func (s scrape) addStats(stats queue.Stats) {
	s[storedBytes.of()], s[diskBytes.of()] = float64(stats.Bytes), float64(stats.DiskBytes)
	s[duplicates.of()], s[dropped.of()] = float64(stats.Duplicates), float64(stats.Dropped)
	for m, counts := range map[metric]map[string]uint64{refused: stats.Refused, failed: stats.Failed} {
		for reason := range reasons {
			s[m.of(reason)] = 0 // or a query would miss the first increase
		}
		for reason, n := range counts {
			if !reasons[reason] { // a FinalAck can carry any number
				reason = other
			}
			s[m.of(reason)] += float64(n)
		}
	}
}

// reasons are the names of the negative classes.
var reasons = func() map[string]bool {
	names := map[string]bool{other: true}
	for _, first := range []packet.Class{0x8000, 0xC000} {
		for class := first; class < first+0x100; class++ {
			if name := class.String(); strings.HasPrefix(name, "nack_") {
				names[name] = true
			}
		}
	}
	return names
}()
