package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// trial tries one reading that docs/compatibility.md marks open. It starts on a new session, after plain
// probes were seen to arrive, and r.fits says which kind the queue takes.
type trial struct {
	name, reading string
	run           func(*run, context.Context) finding
}

var trials = append([]trial{
	{"body-length", "The body has MessageSize bytes, and the next header starts after AllocationBodySize.", (*run).bodyLength},
	{"soap-header", "The body section of a SoapHeader starts on a four-byte boundary.", (*run).soapHeader},
	{"multi-queue", "A GUID in a list of queues starts on a four-byte boundary.", (*run).multiQueue},
	{"timers", "Time limits run from SentTime, not from arrival.", (*run).timers},
	{"stored-read", "In the destination's stored flags, bit k means RecoverableMsgAckSeqNumber + k.", (*run).storedRead},
	{"stored-sent", "Our stored flags, in order and from bit 0, release the destination's messages.", (*run).storedSent},
	{"count-wrap", "Counts wrap at 65,536, and the message numbered 0 is reported as bit 1 of base 65,535.", (*run).countWrap},
}, signatureTrials...)

type finding struct {
	verdict Verdict
	detail  string
}

func (v Verdict) because(format string, args ...any) finding {
	return finding{v, fmt.Sprintf(format, args...)}
}

func (r *run) runTrials(ctx context.Context) {
	for _, t := range r.trials {
		var found finding
		if r.report.Failure() != nil {
			found = Undetermined.because("a step failed")
		} else if err := r.reconnect(ctx); err != nil {
			found = Undetermined.because("no session: %v", err)
		} else {
			found = t.run(r, ctx)
		}
		if ctx.Err() != nil {
			found = Undetermined.because(interrupted)
		}
		result := Trial{t.name, t.reading, found.verdict, found.detail}
		r.report.Trials = append(r.report.Trials, result)
		r.Progress(result.line())
	}
}

// ask sends a probe and returns its first acknowledgment.
func (r *run) ask(ctx context.Context, purpose string, delivery message.Delivery, alterations ...alteration) (answer, error) {
	p, err := r.send(ctx, purpose, delivery, alterations...)
	if err != nil {
		return answer{}, err
	}
	if !r.await(ctx, p.acknowledged) {
		return answer{}, fmt.Errorf("no acknowledgment: %w (%v)", errTimeout, r.Timeout)
	}
	return view(r, p.acknowledgments)[0], nil
}

// enters confirms a reading if a probe that depends on it enters the queue. A queue manager hangs up on a
// packet that it cannot parse, so that contradicts it, provided that an ordinary probe still arrives.
func (r *run) enters(ctx context.Context, what string, alterations ...alteration) finding {
	got, err := r.ask(ctx, what, r.fits, alterations...)
	switch {
	case err == nil && got.class == packet.ClassAckReachQueue:
		return Confirmed.because("a probe with %s entered the queue", what)
	case err == nil:
		return Undetermined.because("a probe with %s was refused with %s", what, got.class)
	case errors.Is(err, errTimeout) || errors.Is(err, errForeign) || r.reconnect(ctx) != nil:
	default:
		if control, _ := r.ask(ctx, "control", r.fits); control.class == packet.ClassAckReachQueue {
			return Contradicted.because("a probe with %s ended the session (%v), and an ordinary one arrives", what, err)
		}
	}
	return Undetermined.because("a probe with %s: %v", what, err)
}

// listed adds a MultiQueueFormatHeader. As the last header, it parses only if all before it were measured right.
func (r *run) listed(others ...packet.FormatName) alteration {
	return func(m *packet.UserMessage) error { return m.SetDestinations(append(others, r.Destination)) }
}

func (r *run) bodyLength(ctx context.Context) finding {
	spare := func(m *packet.UserMessage) error {
		m.Properties.SpareBodySize = 64
		return nil
	}
	if found := r.enters(ctx, "spare bytes after its body", spare, r.listed()); found.verdict != Confirmed {
		return found
	}
	// The queue refuses a probe of the other kind, and a negative acknowledgment brings the body back.
	otherKind := message.Transactional
	if r.fits == otherKind {
		otherKind = message.Recoverable
	}
	switch got, err := r.ask(ctx, "body to return", otherKind, spare); {
	case err != nil || len(got.body) == 0:
		return Undetermined.because("a probe with spare bytes entered the queue, but no body came back to compare")
	case !bytes.Equal(got.body, []byte(probeBody)):
		return Contradicted.because("a body of %d bytes came back as %d other bytes", len(probeBody), len(got.body))
	}
	return Confirmed.because("a probe with spare bytes entered the queue, and another's body came back without them")
}

func (r *run) soapHeader(ctx context.Context) finding {
	return r.enters(ctx, "a padded SoapHeader", r.listed(), func(m *packet.UserMessage) error {
		// Four units and a null end two bytes short of a boundary.
		m.HasSoap, m.Soap = true, packet.SoapHeader{Header: wire.EncodeUTF16("<h/>"), Body: wire.EncodeUTF16("<b/>")}
		return nil
	})
}

// multiQueue lists a public queue that does not exist. The list only informs: no copy is sent there.
func (r *run) multiQueue(ctx context.Context) finding {
	return r.enters(ctx, "a public queue in its list", r.listed(packet.FormatName{Kind: packet.FormatPublic, GUID: wire.NewGUID()}))
}

func (r *run) timers(ctx context.Context) finding {
	got, err := r.ask(ctx, "sent an hour ago", r.fits, func(m *packet.UserMessage) error {
		m.User.SentTime -= uint32(time.Hour.Seconds())
		return nil
	})
	switch {
	case err != nil:
		return Undetermined.because("%v", err)
	case got.class == packet.ClassNackReachQueueTimeout || got.class == packet.ClassNackReceiveTimeout:
		return Confirmed.because("an hour-old probe with %v to live was refused; what the destination writes when it sends late is not tried", probeLife)
	case got.class == packet.ClassAckReachQueue:
		return Contradicted.because("an hour-old probe with %v to live entered the queue", probeLife)
	}
	return Undetermined.because("the probe was refused with %s", got.class)
}
