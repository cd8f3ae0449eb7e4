package track

import (
	"container/list"
	"net/netip"
	"slices"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
)

// StepKind is something that happens to a message. Later kinds say more about its fate.
type StepKind uint8

// The kinds of step.
const (
	Sent         StepKind = iota
	Resent                // the same message went again
	Acknowledged          // the peer counted it, which does not mean that it entered its queue
	Stored                // the peer has it on disk
	Ordered               // an OrderAck covers it
	Queued                // ACK_REACH_QUEUE
	Received              // ACK_RECEIVE, or a positive FinalAck
	Refused               // a NACK, or a negative FinalAck
)

func (k StepKind) String() string {
	return [...]string{"sent", "resent", "acknowledged", "stored", "ordered", "queued", "received", "refused"}[k]
}

// Step is one event in a message's life.
type Step struct {
	capture.Stamp
	Session int
	Kind    StepKind
	// Inferred marks an acknowledgment that was matched by a guess at the session's count, after a gap or a late start.
	Inferred bool
	// Class is the reason of a refusal.
	Class packet.Class
}

// maxSteps bounds a message's history. Past it, only the first step of each kind is added.
const maxSteps = 64

// Message is one message to one queue, and what became of it.
type Message struct {
	ID packet.MessageID
	// Queue, Admin and Response are format names as they came. If the capture has an acknowledgment of the message
	// but not the message, little beyond ID and Steps is known.
	Queue, Admin, Response string
	Label                  string
	Delivery               message.Delivery
	Class                  packet.Class
	Acks                   packet.AckFlags
	BodySize               int
	Src, Dst               netip.AddrPort
	Posted                 bool // it went over SRMP
	// Tx and Sequence are set for a transactional message.
	Tx       packet.TransactionHeader
	Sequence *Sequence

	Steps   []Step
	Resends int
	// Reuses is where a message with the same id and queue but other content was sent, if one was.
	Reuses *capture.Stamp
	// Unobserved is set if an acknowledgment could have come without the capture showing it.
	Unobserved bool
	// Selected is set if the message or one of its acknowledgments passes the filter.
	Selected bool
	// Marks is for hooks to note what they saw in the packet.
	Marks uint8

	reached uint8 // a bit for each StepKind
	settled bool
	done    bool
	digest  uint64
	sibling *Message // the next with the same id
	element *list.Element
}

// Has reports whether the message took a step.
func (m *Message) Has(kind StepKind) bool { return m.reached>>kind&1 != 0 }

// Step returns the first step of one of the kinds.
func (m *Message) Step(kinds ...StepKind) (Step, bool) {
	for _, step := range m.Steps {
		if slices.Contains(kinds, step.Kind) {
			return step, true
		}
	}
	return Step{}, false
}

// Fate returns the step that says the most.
func (m *Message) Fate() Step {
	fate := m.Steps[0]
	for _, step := range m.Steps {
		if step.Kind > fate.Kind && step.Kind != Resent {
			fate = step
		}
	}
	return fate
}

// Awaits names the answer that is still due, or returns "" if none is or the capture could not show it.
func (m *Message) Awaits() string {
	switch {
	case m.Has(Refused), m.Has(Received), m.Unobserved, !m.Has(Sent):
		return ""
	case m.Delivery == message.Transactional && !m.Has(Ordered):
		return "OrderAck"
	case m.Posted && m.Fate().Kind == Sent:
		return "answer 200"
	case m.Delivery != message.Transactional && m.Fate().Kind == Sent:
		return "SessionAck"
	case m.Delivery == message.Recoverable && m.Fate().Kind == Acknowledged:
		return "stored flag"
	case m.Admin != "" && m.Acks&packet.AckArrival != 0 && !m.Has(Queued):
		return "ack_reach_queue"
	case m.Tx.FinalAck:
		return "FinalAck"
	case m.Admin != "" && m.Acks&packet.AckReceive != 0:
		return "ack_receive"
	}
	return ""
}

// Troubled reports whether the message was refused, was resent or still awaits an answer.
func (m *Message) Troubled() bool { return m.Has(Refused) || m.Resends > 0 || m.Awaits() != "" }
