package check

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
)

const (
	// burstSize is more than one header's 32 flags, and less than a window.
	burstSize = 40
	// wrapTimeouts is how many timeouts the count-wrap trial may take.
	wrapTimeouts = 4
)

// burst sends recoverable probes. A transactional queue refuses them, which a session counts all the same.
func (r *run) burst(ctx context.Context, purpose string, alterations ...alteration) (probes []*probe, err error) {
	probes = make([]*probe, burstSize)
	for i := range probes {
		if probes[i], err = r.newProbe(purpose, message.Recoverable, alterations...); err != nil {
			return nil, err
		}
	}
	return probes, r.transmit(ctx, probes...)
}

func unanswered(m *packet.UserMessage) error {
	m.Properties.Acks = 0
	return m.User.SetAdmin(packet.FormatName{})
}

// sessionHeaders returns those in the whole packets at the start of data.
func sessionHeaders(data []byte) (headers []packet.SessionHeader) {
	for _, p := range packets(data) {
		if p.Kind == packet.KindSessionAck {
			headers = append(headers, p.Ack)
		} else if p.Kind == packet.KindUserMessage && p.Message.HasSession {
			headers = append(headers, p.Message.Session)
		}
	}
	return headers
}

func (r *run) storedRead(ctx context.Context) finding {
	_, err := r.burst(ctx, "stored flags", unanswered)
	var named uint64 // bit n stands for message n
	for _, h := range sessionHeaders(r.link.conn.received()) {
		named |= uint64(h.RecoverableMsgAckFlags) << h.RecoverableMsgAckSeqNumber
	}
	const all = 1<<(burstSize+1) - 2
	switch {
	case named&^all != 0:
		return Contradicted.because("read our way, the flags name messages outside the 1 to %d that were sent: %#x", burstSize, named)
	case err != nil:
		return Undetermined.because("%v", err)
	case named != all:
		return Undetermined.because("all %d probes were released, but some by a later base and not by a flag: %#x", burstSize, named)
	}
	return Confirmed.because("the flags named each of %d probes, and no other", burstSize)
}

// storedSent has the destination send us recoverable messages, as acknowledgments, and reports them all at
// once. What that does not release comes again on the next session, ahead of any later acknowledgment.
func (r *run) storedSent(ctx context.Context) finding {
	if !r.listening {
		return Undetermined.because("msmq serve takes the acknowledgments, and hides repeats; stop it for this trial")
	}
	r.update(func() { r.holdStored = true })
	probes, err := r.burst(ctx, "acknowledge me")
	answered := err == nil && r.await(ctx, func() bool { return every(probes, (*probe).acknowledged) })
	var held uint64
	r.update(func() {
		r.holdStored = false
		for _, l := range r.links {
			held += l.recoverable
		}
	})
	if !answered || held < burstSize {
		return Undetermined.because("%d recoverable acknowledgments came, and the trial needs %d", held, burstSize)
	}
	if err = r.reconnect(ctx); err == nil { // closing reports them
		_, err = r.ask(ctx, "fence", message.Recoverable)
	}
	switch {
	case view(r, func() bool { return !every(probes, func(p *probe) bool { return len(p.answers) == 1 }) }):
		return Contradicted.because("messages that we reported stored were sent again")
	case err != nil:
		return Undetermined.because("%v", err)
	}
	return Confirmed.because("none of %d messages that we reported stored came again on the next session", burstSize)
}

// countWrap sends one probe 65,536 times. A session counts each copy, and the queue gets only the first.
func (r *run) countWrap(ctx context.Context) finding {
	if !r.dropsCopies(ctx) {
		return Undetermined.because("the destination was not seen to drop a repeated probe, so 65,536 copies were not sent")
	}
	r.closeSessions(ctx)
	p, err := r.newProbe("count", message.Recoverable, unanswered)
	if err != nil {
		return Undetermined.because("%v", err)
	}
	conn, err := r.dial(ctx, r.From, r.to)
	if err != nil {
		return Undetermined.because("%v", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(wrapTimeouts * r.Timeout))
	if err := r.exhaust(conn, p); !errors.Is(err, session.ErrExhausted) {
		return Undetermined.because("the session ended before message 65,536: %v", err)
	}

	// Package session never sends this one, so its answer is read here.
	_ = conn.SetDeadline(time.Now().Add(r.Timeout))
	_, err = conn.Write(p.raw)
	const enough = 4096 // for a hundred SessionAcks
	data := make([]byte, 0, enough)
	for err == nil {
		var n int
		n, err = io.ReadAtLeast(conn, data[len(data):enough], 1)
		data = data[:len(data)+n]
		for _, h := range sessionHeaders(data) {
			switch base, flags := h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags; {
			case flags == 0 || h.AckSequenceNumber == math.MaxUint16:
			case h.AckSequenceNumber == 0 && base == math.MaxUint16 && flags|1 == 3:
				return Confirmed.because("message 65,536 was reported as base %d, flags %#x", base, flags)
			default:
				return Contradicted.because("message 65,536 was reported as base %d, flags %#x, with %d received", base, flags, h.AckSequenceNumber)
			}
		}
	}
	return Undetermined.because("message 65,536 was not reported stored: %v", err)
}

func (r *run) dropsCopies(ctx context.Context) bool {
	p, err := r.send(ctx, "sent twice", message.Recoverable)
	if err == nil {
		err = r.transmit(ctx, p)
	}
	if err == nil {
		_, err = r.ask(ctx, "fence", message.Recoverable)
	}
	return err == nil && view(r, func() bool { return len(p.answers) == 1 })
}

// exhaust runs a session until it has sent all that it can count, and leaves the connection open.
func (r *run) exhaust(conn *tapped, p *probe) error {
	l := &link{run: r, conn: conn, waiting: slices.Repeat([]*probe{p}, math.MaxUint16)}
	machine := session.NewInitiator(time.Now(), r.sessionConfig(), l)
	for output := []byte(nil); machine.Err() == nil; {
		var err error
		if output = machine.Output(time.Now(), output[:0]); len(output) > 0 {
			_, err = conn.Write(output)
		} else {
			var n int
			n, err = conn.Read(machine.Buffer())
			machine.Received(time.Now(), n)
		}
		if err != nil {
			machine.Close(time.Now(), err)
		}
	}
	return machine.Err()
}
