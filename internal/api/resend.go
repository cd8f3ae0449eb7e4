package api

import (
	"context"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// edit names what a resend changes. It has no way to take encryption off.
type edit struct {
	To       string        `json:"to"`
	Keep     bool          `json:"keep"`
	Label    *string       `json:"label"`
	Priority *int          `json:"priority"`
	Text     *string       `json:"text"`
	Body     *[]byte       `json:"body_base64"`
	Headers  *body.Headers `json:"headers"`
}

func (e *edit) apply(m *message.Message) (err error) {
	if e.Label != nil {
		m.Label = *e.Label
	}
	if e.Priority != nil {
		m.Priority = message.PriorityOf(*e.Priority)
	}
	switch {
	case e.Text != nil && e.Body != nil:
		return errInvalid.because("give text or body_base64, not both")
	case e.Text != nil:
		m.SetText(*e.Text)
	case e.Body != nil:
		m.Body = *e.Body
	}
	if e.Headers != nil {
		if m.Extension, err = body.EncodeHeaders(*e.Headers); err != nil {
			return errInvalid.because("headers: %v", err)
		}
	}
	return nil
}

// resend sends a changed copy of a message. Unless the original is to be kept, it is received in the same commit.
func (s *Server) resend(c *call) error {
	var e edit
	if err := decodeBody(c, maxTransactionBody, &e); err != nil {
		return err
	}
	if e.To == "" {
		return errInvalid.because("field to must name a destination")
	}
	key, err := c.key()
	if err != nil {
		return err
	}
	stored, m, err := s.peekNamed(c)
	if err != nil {
		return err
	}
	if err := s.recoverOriginal(c.request.Context(), stored, &m); err != nil {
		return err
	}
	if err := e.apply(&m); err != nil {
		return err
	}
	var local *queue.Info
	if info, err := s.Manager.Queue(e.To); err == nil {
		local = &info
	}
	work := qm.Submission{Sends: []qm.Send{{Destination: e.To, Messages: []message.Message{renew(m, local)}, Key: key}}}
	if err := c.grant.permitSends(work.Sends); err != nil {
		return err
	}
	defer s.beginSend()()
	ctx := context.WithoutCancel(c.request.Context())
	if !e.Keep {
		lease, err := s.Manager.Receive(ctx, c.queue, queue.Read{Seek: queue.At, LookupID: stored.LookupID})
		if err != nil {
			return c.explainMissing(err)
		}
		defer lease.ReleaseUntried()
		work.Commit, work.Sends[0].Key = []*qm.Lease{lease}, "" // the original's absence already stops a repeat
	}
	return c.writeIDs(s.Manager.Submit(ctx, work))
}
