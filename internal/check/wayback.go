package check

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
)

// lateSeconds is the life of the probe whose expiry the destination must report on a session of its own.
const lateSeconds = 2

// openWayBack gives the acknowledgments somewhere to go: a listener of our own if the port is free, or else
// a temporary queue of the server that has it.
func (r *run) openWayBack(ctx context.Context) {
	queue := adminPrefix + r.report.ID.String()
	r.admin = directName(cmp.Or(r.ReplyHost, r.From.String()), packet.QueuePath{Name: queue})
	listener, err := r.Listen(netip.AddrPortFrom(r.From, packet.Port))
	if r.listening = err == nil; r.listening {
		r.workers.Go(func() { r.accept(ctx, listener) })
		return
	}
	if r.deaf = err; r.Server == nil {
		return
	}
	if err := r.Server.Create(ctx, queue); err != nil {
		r.deaf = fmt.Errorf("%w; and no msmq serve can collect the answers: %w", r.deaf, err)
		return
	}
	r.viaServer, r.deaf = true, nil
	r.workers.Go(func() { r.collect(ctx, queue) })
}

func (r *run) accept(ctx context.Context, listener net.Listener) {
	r.workers.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		from := addressOf(conn.RemoteAddr()).Addr()
		if slices.ContainsFunc(r.addresses, func(a netip.Addr) bool { return a.WithZone("") == from }) {
			r.startSession(ctx, r.recorder.tap(conn, theirs, time.Now()), session.Acceptor)
			continue
		}
		r.update(func() { r.stranger = from })
		_ = conn.Close()
	}
}

func (r *run) collect(ctx context.Context, queue string) {
	for failed := false; !failed; {
		acks, err := r.Server.Take(ctx, queue)
		failed = err != nil
		r.update(func() {
			for _, ack := range acks {
				r.acknowledged(ack.CorrelationID, ack.Class, ack.Body, ack.SentTime, true)
			}
			r.serverErr = err
		})
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.Timeout)
	defer cancel()
	_ = r.Server.Delete(ctx, queue) // it is temporary, so the server's next start would delete it
}

// wayBack wants an answer at port 1801. One on our own session does not show that a later one could come.
func (r *run) wayBack(ctx context.Context) Step {
	if view(r, r.judgeArrival).Status != Passed {
		return r.noWayBack()
	}
	// An OrderAck that goes to the server is ignored there, unseen by us.
	tx := r.first[message.Transactional]
	if r.fits == message.Transactional && r.listening && !r.await(ctx, func() bool { return tx.got(packet.ClassOrderAck) }) {
		return orderAckMissing.seen("no OrderAck for probe %d in %v", tx.User.MessageID, r.Timeout)
	}
	calledBack := func() bool { return r.calledBack }
	if !view(r, calledBack) && r.deaf == nil {
		late, err := r.send(ctx, "way back", r.fits, func(m *packet.UserMessage) error {
			m.Properties.Acks, m.Base.TimeToReachQueue, m.User.TimeToBeReceived = packet.AckFullReceive, lateSeconds, lateSeconds
			return nil
		})
		if err != nil {
			return unproven(fmt.Sprintf("answers came on our own session, which then failed: %v", err))
		}
		r.link.hangUp()
		if r.await(ctx, func() bool { return calledBack() || late.acknowledged() }) && !view(r, calledBack) {
			return unproven("every answer came on our own session; try a queue that no program reads")
		}
	}
	switch {
	case !view(r, calledBack):
		return r.noWayBack()
	case r.viaServer:
		return passed("acknowledgments reached msmq serve at %s", r.admin.Host)
	}
	return passed("the destination opened a session to %s, port %d", r.admin.Host, packet.Port)
}

func (r *run) noWayBack() Step {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.deaf != nil:
		return portTaken.seen("%v", r.deaf)
	case r.foreign:
		return backlog.seen("%v", errForeign)
	case r.stranger.IsValid():
		return otherAddress.seen("%s connected, and was turned away for not being %s", r.stranger, r.to.Addr())
	case r.serverErr != nil:
		return wayBackServer.seen("reading from msmq serve: %v", r.serverErr)
	case r.viaServer:
		return wayBackServer.seen("no acknowledgment reached msmq serve at %s in %v", r.admin.Host, r.Timeout)
	}
	return wayBackBlocked.seen("no acknowledgment came to %s, port %d, in %v", r.admin.Host, packet.Port, r.Timeout)
}
