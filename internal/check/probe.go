package check

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

const (
	// probeLife is how long an unread probe stays in its queue.
	probeLife = 10 * time.Minute
	// probeBody is what .NET's default formatter reads as a string.
	probeBody = "<?xml version=\"1.0\"?>\r\n<string>A probe from msmq check. It can be deleted.</string>"
	// adminPrefix starts the name of each run's admin queue.
	adminPrefix = "msmq-check-answers-"
	// sequenceMark is the low half of a probe's TxSequenceID, where a real queue manager counts up from 1.
	// It tells the OrderAcks and FinalAcks of any run from those that a real one waits for.
	sequenceMark = 0xC4EC4ED0
)

// probe is a message that the check sends, and what became of it.
type probe struct {
	packet.UserMessage
	raw      []byte
	released bool
	answers  []answer
}

// answer is an acknowledgment of a probe.
type answer struct {
	class packet.Class
	body  []byte
	admin bool // it came to the admin queue, so it is no OrderAck or FinalAck
}

// alteration changes a probe before it is encoded.
type alteration func(*packet.UserMessage) error

// newProbe makes a message that asks to hear whether it reached its queue. A transactional one is a
// transaction and a sequence of its own, so that it never waits for another.
func (r *run) newProbe(purpose string, delivery message.Delivery, alterations ...alteration) (*probe, error) {
	p := new(probe)
	r.update(func() {
		r.probes = append(r.probes, p)
		p.User.MessageID = uint32(len(r.probes))
		p.User.SourceQueueManager, p.User.SentTime = r.report.ID, uint32(time.Now().Add(r.skew).Unix())
		p.Transaction.TxSequenceID = uint64(r.report.Time.Unix()+int64(len(r.probes)))<<32 | sequenceMark
		p.Transaction.TxSequenceNumber = 1
	})
	content := message.Message{
		Delivery: delivery, Label: "msmq check probe: " + purpose, Body: []byte(probeBody), Ack: packet.AckFullReachQueue,
		TimeToReachQueue: probeLife, TimeToBeReceived: probeLife,
		TransactionID: p.User.MessageID, FirstInTransaction: true, LastInTransaction: true,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, alter := range append([]alteration{content.ToPacket, r.address}, alterations...) {
		if err := alter(&p.UserMessage); err != nil {
			return nil, fmt.Errorf("making the probe: %w", err)
		}
	}
	var err error
	p.raw, err = p.AppendBinary(nil)
	return p, err
}

func (r *run) address(m *packet.UserMessage) error {
	if err := m.User.SetDestination(r.Destination); err != nil {
		return err
	}
	return m.User.SetAdmin(r.admin)
}

// answersAProbe reports whether a message is for a check: this run, or an earlier one.
func answersAProbe(m *packet.UserMessage) bool {
	if ack, ok := m.TxAck(); ok {
		return uint32(ack.TxSequenceID) == sequenceMark
	}
	to, err := m.User.Destination()
	return err == nil && strings.HasPrefix(strings.ToLower(to.Path.Name), adminPrefix)
}

// take files an answer with its probe.
func (r *run) take(m *packet.UserMessage, dialedUs bool) {
	ack, ok := m.TxAck()
	if !ok {
		p := &m.Properties
		r.acknowledged(p.CorrelationID, p.MessageClass, p.MessageBody, time.Unix(int64(m.User.SentTime), 0), dialedUs)
		return
	}
	for _, p := range r.probes {
		if p.HasTransaction && p.Transaction.TxSequenceID == ack.TxSequenceID {
			p.answers = append(p.answers, answer{class: ack.Class})
		}
	}
}

func (r *run) acknowledged(id packet.MessageID, class packet.Class, body []byte, sent time.Time, dialedUs bool) {
	if id.Source != r.report.ID || id.Ordinal == 0 || uint64(id.Ordinal) > uint64(len(r.probes)) {
		return
	}
	p := r.probes[id.Ordinal-1]
	p.answers = append(p.answers, answer{class: class, body: bytes.Clone(body), admin: true})
	r.calledBack = r.calledBack || dialedUs
	r.skew = sent.Sub(time.Now().Truncate(time.Second))
}

func (p *probe) got(class packet.Class) bool {
	return slices.ContainsFunc(p.answers, func(a answer) bool { return a.class == class })
}

func (p *probe) arrived() bool { return p.got(packet.ClassAckReachQueue) }

// acknowledgments returns the answers that came to the admin queue.
func (p *probe) acknowledgments() []answer {
	return slices.DeleteFunc(slices.Clone(p.answers), func(a answer) bool { return !a.admin })
}

func (p *probe) acknowledged() bool { return len(p.acknowledgments()) > 0 }

// refusal returns why the queue refused the probe, unless that was only for being of the other kind.
func (p *probe) refusal() (packet.Class, bool) {
	for _, a := range p.answers {
		if a.class.Negative() && a.class < packet.ClassNackQDeleted &&
			a.class != packet.ClassNackNotTransactionalQ && a.class != packet.ClassNackNotTransactionalMsg {
			return a.class, true
		}
	}
	return 0, false
}
