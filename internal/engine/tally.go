package engine

import (
	"cmp"
	"time"

	"github.com/msmq/msmq/packet"
)

// logLines is how many warnings a second may carry. Peers cause most of them, and must not fill the log.
const logLines = 20

// tally counts what went wrong, and rations the log.
type tally struct {
	refused, failed     map[packet.Class]uint64
	duplicates, dropped uint64

	second   int64
	lines    int
	withheld int
}

func (t *tally) init() {
	t.refused, t.failed = map[packet.Class]uint64{}, map[packet.Class]uint64{}
}

func (t *tally) mayLog(now time.Time) bool {
	if now.Unix() != t.second {
		t.second, t.lines = now.Unix(), 0
	}
	if t.lines >= logLines {
		t.withheld++
		return false
	}
	return true
}

func byName(counts map[packet.Class]uint64) map[string]uint64 {
	named := make(map[string]uint64, len(counts))
	for class, count := range counts {
		named[class.String()] = count
	}
	return named
}

// Warn logs at a bounded rate. The details are names and values in turn.
func (e *Engine) Warn(now time.Time, event string, details ...string) {
	if !e.tally.mayLog(now) {
		return
	}
	args := make([]any, 0, len(details)+2)
	for _, detail := range details {
		args = append(args, detail)
	}
	if e.tally.withheld > 0 {
		args = append(args, "lines_withheld", e.tally.withheld)
	}
	e.tally.lines, e.tally.withheld = e.tally.lines+1, 0
	e.config.Logger.Warn(event, args...)
}

func (e *Engine) logMessage(now time.Time, event string, m *parcel, why packet.Class, cause string) {
	if !e.tally.mayLog(now) {
		return
	}
	sender := "local"
	if !m.local() {
		sender = m.origin.String()
	}
	e.Warn(now, event, "id", m.ID().String(), "sender", sender, "queue", m.User.DestinationText(),
		"reason", why.String(), "meaning", cmp.Or(cause, why.Explain()))
}

// dropped notes a copy or an acknowledgment that could not be queued.
func (e *Engine) dropped(now time.Time, m *packet.UserMessage, queue, cause string) {
	e.tally.dropped++
	if e.tally.mayLog(now) {
		e.Warn(now, "a copy or acknowledgment was dropped", "id", m.ID().String(), "queue", queue, "cause", cause)
	}
}
