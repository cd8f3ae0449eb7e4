package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"time"
)

const (
	heartbeat      = 15 * time.Second // keeps proxies from ending a quiet attachment
	maxAttachments = 10_000
	// detachGrace is how long Drain waits for clients that neither send nor detach.
	detachGrace = 3 * time.Second
)

// An attachment is a request that stays open for as long as its client lives. When it ends, so do the
// leases and waits of the requests that named it. The server says on it when it is about to stop, so that
// a client can finish its calls and go elsewhere, and never has to guess whether a send was carried out.
type attachment struct {
	id, owner string
	ctx       context.Context
}

// event is a line of an attachment's answer.
type event struct {
	Attachment string `json:"attachment,omitempty"`
	Command    bool   `json:"command,omitempty"`
	Offline    bool   `json:"offline,omitempty"`
	Stopping   bool   `json:"stopping,omitempty"`
}

func stopping() error { return errStopping.because("the server is stopping; try again") }

func (s *Server) attach(c *call) error {
	ctx, cancel := context.WithCancel(c.request.Context())
	defer cancel()
	a := &attachment{id: rand.Text(), owner: c.grant.Name, ctx: ctx}
	if err := s.addAttachment(a); err != nil {
		return err
	}
	defer func() {
		cancel()
		s.leases.releaseAll(func(h *heldLease) bool { return h.attachment == a })
		s.leave(func() { delete(s.attachments, a.id) })
	}()

	c.Header().Set("Content-Type", mediaLines)
	c.Header().Set("X-Accel-Buffering", "no")
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	next, stop := event{Attachment: a.id, Command: s.Command, Offline: s.Offline}, s.stopping.c
	for json.NewEncoder(c).Encode(next) == nil && http.NewResponseController(c.ResponseWriter).Flush() == nil {
		select {
		case <-ticker.C:
			next = event{}
		case <-stop:
			next, stop = event{Stopping: true}, nil
		case <-s.dismissed.c:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func (s *Server) addAttachment(a *attachment) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping.raised() {
		return stopping()
	}
	// The socket has no owner, and must stay open to the command that revokes a token which has used up the room.
	if len(s.attachments) >= maxAttachments && a.owner != "" {
		return errLimit.because("%d clients are attached, which is the limit", maxAttachments)
	}
	s.attachments[a.id] = a
	return nil
}

func (s *Server) attachmentOf(c *call) (*attachment, error) {
	id := c.request.Header.Get(headerAttachment)
	if id == "" {
		return nil, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attachments[id]; a != nil && a.owner == c.grant.Name {
		return a, nil
	}
	return nil, errStopping.because("the attachment has ended; attach again")
}

// within returns a context that ends with the request, with its attachment, or after a time.
func (c *call) within(timeout time.Duration) (context.Context, context.CancelFunc) {
	if c.attachment == nil {
		return context.WithTimeout(c.request.Context(), timeout)
	}
	ctx, cancel := context.WithTimeout(c.attachment.ctx, timeout)
	stop := context.AfterFunc(c.request.Context(), cancel)
	return ctx, func() { stop(); cancel() }
}

// beginSend makes Drain wait, until the function that it returns is called.
func (s *Server) beginSend() (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending++
	return func() { s.leave(func() { s.sending-- }) }
}

func (s *Server) leave(update func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update()
	select {
	case s.left <- struct{}{}:
	default:
	}
}

func (s *Server) handOver(c *call) error {
	if !s.Command {
		return errForbidden.because("msmq serve keeps its directory until it is stopped")
	}
	s.stopping.raise()
	return c.done(nil)
}

// Drain prepares a stop: it ends the long polls, tells attached clients, and lets sends finish and
// clients settle their leases. When ctx ends, the sends that still wait are cut short.
func (s *Server) Drain(ctx context.Context) {
	s.stopping.raise()
	defer s.dismissed.raise()
	for idle := false; ; {
		s.mu.Lock()
		finished := s.sending == 0 && (idle || len(s.attachments) == 0)
		s.mu.Unlock()
		if finished {
			return
		}
		select {
		case <-s.left:
			idle = false
		case <-time.After(detachGrace):
			idle = true
		case <-ctx.Done():
			return
		}
	}
}

// cancelOn ends a context early if the signal is raised.
func cancelOn(ctx context.Context, s signal, cancel context.CancelFunc) {
	go func() {
		select {
		case <-s.c:
			cancel()
		case <-ctx.Done():
		}
	}()
}
