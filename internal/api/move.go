package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// Moved is the outcome of a move.
type Moved struct {
	Count int `json:"moved"`
	// IDs are those of the new messages, if they were sent anew.
	IDs []packet.MessageID `json:"ids,omitempty"`
}

func (s *Server) move(c *call) error {
	sel, err := c.selection()
	if err != nil {
		return err
	}
	to, within, err := s.moveTarget(c)
	if err != nil {
		return err
	}
	defer s.beginSend()()
	packets := new(packetBuffer)
	defer packets.free()
	lease, err := poll(s, c, sel, packets, s.Manager.Receive)
	if lease == nil {
		return reply(c, http.StatusOK, Moved{}, err)
	}
	defer lease.ReleaseUntried()
	ctx, moved := context.WithoutCancel(c.request.Context()), Moved{Count: len(lease.Stored)}
	if within {
		err = lease.MoveTo(ctx, to)
	} else {
		moved.IDs, err = s.replay(ctx, c, lease, to)
	}
	return reply(c, http.StatusOK, moved, err)
}

// moveTarget says where a move goes, and whether that is among one queue and its subqueues.
// An empty target means each message's own destination.
func (s *Server) moveTarget(c *call) (to string, within bool, err error) {
	source, err := s.Manager.Queue(c.queue)
	if err != nil {
		return "", false, err
	}
	to = c.query.Get("to")
	if err := c.grant.permit(use, to); err != nil {
		return "", false, err
	}
	parent, subqueue, _ := strings.Cut(source.Name, ";")
	switch {
	case source.System || strings.EqualFold(subqueue, "journal"):
		return to, false, nil
	case to == "" && subqueue == "":
		return "", false, errInvalid.because("say where the messages of %s are to go: only those of a subqueue, a journal or a system queue have a place to go back to", source.Name)
	case to == "":
		return parent, true, c.grant.permit(use, parent)
	}
	targetParent, targetSubqueue, _ := strings.Cut(to, ";")
	target, err := s.Manager.Queue(targetParent)
	within = err == nil && target.Name == parent
	if within && strings.EqualFold(targetSubqueue, subqueue) {
		return "", false, errInvalid.because("the messages are in %s already", source.Name)
	}
	return to, within, nil
}

// replay sends leased messages anew, and receives them in the same commit.
func (s *Server) replay(ctx context.Context, c *call, lease *qm.Lease, to string) ([]packet.MessageID, error) {
	work := qm.Submission{Commit: []*qm.Lease{lease}}
	var local *queue.Info
	for i, m := range lease.Messages() {
		if err := s.recoverOriginal(ctx, lease.Stored[i], &m); err != nil {
			return nil, err
		}
		destination := to
		if destination == "" {
			destination = originalDestination(&m)
		}
		if n := len(work.Sends); n == 0 || work.Sends[n-1].Destination != destination {
			work.Sends, local = append(work.Sends, qm.Send{Destination: destination}), nil
			if info, err := s.Manager.Queue(destination); err == nil {
				local = &info
			}
		}
		send := &work.Sends[len(work.Sends)-1]
		send.Messages = append(send.Messages, renew(m, local))
	}
	if err := c.grant.permitSends(work.Sends); err != nil {
		return nil, err
	}
	return s.Manager.Submit(ctx, work)
}

// recoverOriginal turns m, decoded from stored, back into what its sender gave: with a clear body, and its own
// class rather than the reason why it failed.
func (s *Server) recoverOriginal(ctx context.Context, stored queue.Stored, m *message.Message) error {
	if m.Sealed {
		if err := s.Manager.Unseal(ctx, &stored); err != nil {
			return err
		}
		if err := stored.Decode(m); err != nil {
			return err
		}
	}
	var original packet.UserMessage
	err := original.Decode(stored.Packet, nil)
	m.Class = original.Properties.MessageClass
	return err
}

// originalDestination takes the host in an incoming message's destination as this one, as admission did.
func originalDestination(m *message.Message) string {
	if !m.Origin.IsValid() {
		return m.Destination
	}
	name, err := packet.ParseFormatName(strings.Replace(strings.ToUpper(m.Destination), "DIRECT=TCP:", "DIRECT=OS:", 1))
	if err != nil || name.Kind != packet.FormatDirect {
		return m.Destination
	}
	return strings.ToLower(packet.PathName{Host: ".", Path: name.Path}.String())
}

// renew fits a message for another send, to a local queue if there is one.
func renew(m message.Message, local *queue.Info) message.Message {
	m = Resendable(m)
	m.Sign = m.Signed && !m.Origin.IsValid() // we vouch again for our own, and never for another host's
	if m.Origin.IsValid() {
		// Its sender would not know the new id, and must not choose whom we dial.
		m.Ack, m.AdminQueue = 0, ""
	}
	// The original is gone after this, so a refusal elsewhere or an expiry must leave a dead letter.
	m.DeadLetter = m.DeadLetter || local == nil || m.TimeToBeReceived != 0
	switch {
	case local == nil:
	case local.Transactional:
		m.Delivery = message.Transactional
	case m.Delivery == message.Transactional:
		m.Delivery = message.Recoverable
	}
	return m
}

// Resendable returns a message that was read from a queue without what only a queue manager may set.
func Resendable(m message.Message) message.Message {
	if m.ConnectorType.IsZero() {
		m.Class = packet.ClassNormal
	}
	if m.AdminQueue == "" || qm.IsConfirmQueue(m.AdminQueue) {
		m.Ack, m.AdminQueue = 0, ""
	}
	return m
}

type removeRequest struct {
	LookupIDs []string `json:"lookup_ids"`
	Reject    bool     `json:"reject,omitempty"`
}

// remove receives the named messages unseen. It passes over those that are gone or leased, so it can be repeated.
func (s *Server) remove(c *call) error {
	var r removeRequest
	if err := decodeBody(c, maxSettingsBody, &r); err != nil {
		return err
	}
	if len(r.LookupIDs) > queue.MaxRead {
		return errLimit.because("%d lookup ids are over the limit of %d", len(r.LookupIDs), queue.MaxRead)
	}
	ctx := context.WithoutCancel(c.request.Context())
	var leases []*qm.Lease
	for _, text := range r.LookupIDs {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errInvalid.because("%.40q is not a lookup id", text)
		}
		lease, err := s.Manager.Receive(ctx, c.queue, queue.Read{Seek: queue.At, LookupID: id})
		if errors.Is(err, queue.ErrNoMessage) {
			continue
		}
		if err != nil {
			return err
		}
		defer lease.ReleaseUntried()
		lease.Stored[0].Packet = nil // so that memory does not follow the bodies
		leases = append(leases, lease)
	}
	var err error
	if r.Reject {
		for i := 0; i < len(leases) && err == nil; i++ {
			err = leases[i].Reject(ctx)
		}
	} else if len(leases) > 0 {
		_, err = s.Manager.Submit(ctx, qm.Submission{Commit: leases})
	}
	return reply(c, http.StatusOK, removal{len(leases)}, err)
}
