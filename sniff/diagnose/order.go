package diagnose

import (
	"fmt"
	"net/netip"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
	"github.com/msmq/msmq/wire"
)

// txStream is one sender's transactional messages to one queue, over all their sequences.
type txStream struct {
	source wire.GUID
	queue  string
}

// txHistory is the highest sequence of a stream, and where it began.
type txHistory struct {
	sequence uint64
	first    capture.Stamp
}

func (d *Doctor) noteSequence(r *sniff.Record, m *track.Message) {
	h := entry(d.streams, txStream{m.ID.Source, m.Queue})
	if id := m.Tx.TxSequenceID; id < h.sequence {
		m.Marks |= markRolledBack
	} else if id > h.sequence {
		*h = txHistory{id, r.Stamp}
	}
}

// txAck checks where an OrderAck or FinalAck went.
func (d *Doctor) txAck(r *sniff.Record) {
	if forward := d.routes[route{r.Dst.Addr(), r.Src.Addr()}]; forward != nil {
		d.moved(forward.source, r.Dst.Addr(), r.Src.Addr(), r.Stamp, frames(r.Stamp))
	}
}

// checkOrder looks at whether and when a transactional message got its OrderAck.
func (d *Doctor) checkOrder(m *track.Message) {
	if m = sinceTaken(m); m == nil {
		return
	}
	answer, answered := m.Step(track.Ordered, track.Queued, track.Received, track.Refused)
	if !answered {
		answer.Stamp = capture.Stamp{Frame: captureEnd, Time: d.now}
	}
	sent := m.Steps[0]
	wait := answer.Time.Sub(sent.Time)
	resend, resent := d.resendForLackOfOrderAck(m, answer, answered)
	if !resent && wait < patience {
		return
	}
	watched, outcome := d.wouldShowAnswer(m, answer.Frame), "The capture shows none."
	if answered {
		outcome = "It came after " + show.Duration(wait) + "."
	}
	switch {
	case resent:
		d.report(OrderAckMissing, Certain, m.Queue, frames(sent.Stamp, resend.Stamp),
			"Message %s to %s was sent again after %s, for lack of an OrderAck. %s", m.ID, m.Queue, show.Duration(resend.Time.Sub(sent.Time)), outcome)
	case watched:
		d.report(OrderAckMissing, Likely, m.Queue, frames(sent.Stamp),
			"Message %s to %s waited %s for its OrderAck. %s", m.ID, m.Queue, show.Duration(wait), outcome)
	case d.watchedFor(m) >= patience:
		d.report(OrderAckMissing, Likely, m.Queue, frames(sent.Stamp),
			"Message %s to %s waited at least %s for its OrderAck. After that the capture has a gap.", m.ID, m.Queue, show.Duration(d.watchedFor(m)))
	default:
		return
	}
	if !answered && m.Has(track.Acknowledged) && watched {
		d.explainOrder(m)
	}
}

// resendForLackOfOrderAck returns the first repeat that shows the sender waiting in vain. A sender repeats all
// unordered messages on each new session, which is healthy if the answer then comes in time.
func (d *Doctor) resendForLackOfOrderAck(m *track.Message, answer track.Step, answered bool) (track.Step, bool) {
	previous := m.Steps[0]
	for _, step := range m.Steps {
		if step.Kind != track.Resent || step.Frame > answer.Frame {
			continue
		}
		if step.Session == previous.Session && !d.blindTo(m.Src.Addr(), previous.Frame, step.Frame) ||
			!answered && d.now.Sub(step.Time) > promptly && d.wouldShowAnswer(m, captureEnd) {
			return step, true
		}
		previous = step
	}
	return track.Step{}, false
}

// explainOrder looks for the reason why the receiver took a message and never ordered it.
func (d *Doctor) explainOrder(m *track.Message) {
	sent, q, tx := m.Steps[0], m.Sequence, m.Tx
	history := d.streams[txStream{m.ID.Source, m.Queue}]
	switch {
	case m.Marks&markRolledBack != 0 && history != nil:
		d.report(SequenceRolledBack, Likely, m.Queue, frames(history.first, sent.Stamp),
			"Queue manager %s sent sequence %#x to %s after sequence %#x, and it was never accepted.", m.ID.Source, tx.TxSequenceID, m.Queue, history.sequence)
	case q.AcceptedAt.Frame != 0:
		if !q.Continues(tx.TxSequenceNumber) && tx.PreviousTxSequenceNumber > q.Accepted && !d.blindTo(m.Dst.Addr(), q.AcceptedAt.Frame, captureEnd) {
			d.report(SequenceWedged, Likely, m.Queue, frames(sent.Stamp, q.AcceptedAt),
				"The sender's oldest message to %s, %s, follows #%d, but the receiver has accepted only up to #%d.",
				m.Queue, place(tx), tx.PreviousTxSequenceNumber, q.Accepted)
		}
	case osHost(m.Queue) != "" && !d.triedWayBack(m):
		d.report(HostNameMismatch, Possible, m.Queue, frames(sent.Stamp),
			"%s took message %s to %s, but neither ordered it nor tried to connect back.", m.Dst.Addr(), m.ID, m.Queue)
	}
}

func place(tx packet.TransactionHeader) string {
	return fmt.Sprintf("#%d of sequence %#x", tx.TxSequenceNumber, tx.TxSequenceID)
}

func (d *Doctor) triedWayBack(m *track.Message) bool {
	back := netip.AddrPortFrom(m.Src.Addr(), packet.Port)
	return d.attempts[target{m.Dst.Addr(), back, false}] != nil || d.attempts[target{m.Dst.Addr(), back, true}] != nil
}
