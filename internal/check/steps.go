package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
)

var steps = []struct {
	name string
	run  func(*run, context.Context) Step
}{
	{"name", (*run).resolve},
	{"connection", (*run).connect},
	{"handshake", (*run).handshake},
	{"express", deliver(message.Express, "acknowledged")},
	{"recoverable", deliver(message.Recoverable, "reported stored")},
	{"transactional", deliver(message.Transactional, "reported stored")},
	{"arrival", (*run).arrival},
	{"way back", (*run).wayBack},
}

// deliver tries a delivery mode at the level of the session, which acknowledges even what a queue refuses.
func deliver(delivery message.Delivery, outcome string) func(*run, context.Context) Step {
	return func(r *run, ctx context.Context) Step {
		p, err := r.send(ctx, delivery.String(), delivery)
		switch {
		case err == nil:
			r.first[delivery] = p
			return passed("the queue manager has probe %d: %s", p.User.MessageID, outcome)
		case errors.Is(err, errForeign):
			return backlog.seen("%v", err)
		case errors.Is(err, errTimeout), errors.Is(err, session.ErrAckTimeout), errors.Is(err, session.ErrStalled):
			return notAcknowledged.seen("the probe was not %s: %v", outcome, err)
		case brokeProtocol(err):
			return protocolFault.seen("%v", err)
		}
		return sessionClosed.seen("the probe was not %s: %v", outcome, err)
	}
}

var refusals = map[packet.Class]Problem{
	packet.ClassNackBadDstQ:           noSuchQueue,
	packet.ClassNackAccessDenied:      accessDenied,
	packet.ClassNackQExceedQuota:      queueFull,
	packet.ClassNackReachQueueTimeout: clockSkew,
}

// arrival looks for ACK_REACH_QUEUE, the only proof. A queue takes either the transactional probe or the other
// two. The transactional one also draws out the refusals that are hidden from an admin queue, as a FinalAck.
func (r *run) arrival(ctx context.Context) Step {
	r.await(ctx, func() bool { return r.judgeArrival().Status != Unproven })
	if step := view(r, r.judgeArrival); step.Status != Unproven {
		return step
	}
	switch tx := r.first[message.Transactional]; {
	case view(r, func() bool { return slices.ContainsFunc(r.first[:], (*probe).acknowledged) }):
		return silence.seen("acknowledgments come back, but none says that both plain probes or the transactional one arrived")
	case view(r, func() bool { return len(tx.answers) > 0 }):
		return unproven("the destination knows the queue, but no acknowledgment came")
	case view(r, func() bool { return r.deaf != nil || r.serverErr != nil || r.foreign || r.stranger.IsValid() }):
		return unproven("no acknowledgment could come")
	case r.Destination.Protocol == packet.ProtocolOS && r.answersByAddress(ctx):
		return hostAlias.seen("probes for %s get no answer, and one for %s does", r.Destination.Host, r.to.Addr())
	}
	return silence.seen("no answer to any probe in %v", r.Timeout)
}

func (r *run) judgeArrival() Step {
	for _, p := range r.first {
		class, ok := p.refusal()
		if !ok {
			continue
		}
		problem, known := refusals[class]
		if !known {
			problem = refused
		}
		return problem.seen("probe %d was refused with %s: %s", p.User.MessageID, class, class.Explain())
	}
	switch {
	case r.first[message.Transactional].arrived():
		r.fits = message.Transactional
		return passed("the transactional probe entered the queue, which takes only that kind%s", r.clockNote())
	case r.first[message.Express].arrived() && r.first[message.Recoverable].arrived():
		r.fits = message.Recoverable
		return passed("the express and recoverable probes entered the queue, which is not transactional%s", r.clockNote())
	}
	return unproven("")
}

func (r *run) clockNote() string {
	if r.skew.Abs() < probeLife/10 {
		return ""
	}
	return fmt.Sprintf("; the destination's clock is off from ours by %v, which shifts time limits", r.skew)
}

// answersByAddress tells an alias from other silences. A transactional probe is answered by any queue.
func (r *run) answersByAddress(ctx context.Context) bool {
	p, err := r.send(ctx, "by address", message.Transactional, func(m *packet.UserMessage) error {
		return m.User.SetDestination(directName(r.to.Addr().String(), r.Destination.Path))
	})
	return err == nil && r.await(ctx, func() bool { return len(p.answers) > 0 })
}
