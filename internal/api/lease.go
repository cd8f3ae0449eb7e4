package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// heldLease is a lease that a client knows by an id. It ends with its attachment, its timer or both.
type heldLease struct {
	*qm.Lease
	id, owner  string
	attachment *attachment
	expires    time.Time // zero if it has no timer
	timer      *time.Timer
}

type leaseTable struct {
	mu   sync.Mutex
	open map[string]*heldLease
}

type leaseTerms struct {
	Lease   string    `json:"lease"`
	Expires time.Time `json:"expires,omitzero"`
}

// add takes over a lease. If it cannot, it releases it.
func (t *leaseTable) add(c *call, lease *qm.Lease, term time.Duration) (leaseTerms, error) {
	h := &heldLease{Lease: lease, id: rand.Text(), owner: c.grant.Name, attachment: c.attachment}
	if term > 0 {
		h.expires = time.Now().Add(term).UTC()
	}
	terms := leaseTerms{h.id, h.expires}
	return terms, t.putOr(h, lease.ReleaseUntried)
}

// put makes a lease available to take, and starts its timer.
func (t *leaseTable) put(h *heldLease) error { return t.putOr(h, h.Release) }

func (t *leaseTable) putOr(h *heldLease, release func()) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.attachment != nil && h.attachment.ctx.Err() != nil {
		release()
		return errStopping.because("the attachment has ended; attach again")
	}
	t.open[h.id] = h
	if expires := h.expires; !expires.IsZero() {
		h.timer = time.AfterFunc(time.Until(expires), func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			if t.open[h.id] == h && h.expires.Equal(expires) {
				t.drop(h)
				h.Release()
			}
		})
	}
	return nil
}

func (t *leaseTable) checkRoom() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.open) >= MaxLeases {
		return errLimit.because("%d leases are open, which is the limit; commit or release some", MaxLeases)
	}
	return nil
}

// take gives a lease to the caller alone, who must end it or put it back.
func (t *leaseTable) take(c *call, id string) (*heldLease, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.open[id]
	if h == nil || h.owner != c.grant.Name {
		return nil, errSettled.because("lease %q is not open: it was settled already, or it expired and its messages are back in their queue", id)
	}
	t.drop(h)
	return h, nil
}

func (t *leaseTable) drop(h *heldLease) {
	delete(t.open, h.id)
	if h.timer != nil {
		h.timer.Stop()
	}
}

// releaseAll goes in queue order, so that a waiting receiver gets the messages in their order.
func (t *leaseTable) releaseAll(ended func(*heldLease) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var held []*heldLease
	for _, h := range t.open {
		if ended(h) {
			held = append(held, h)
		}
	}
	slices.SortFunc(held, func(a, b *heldLease) int { return cmp.Compare(a.Stored[0].LookupID, b.Stored[0].LookupID) })
	for _, h := range held {
		t.drop(h)
		h.Release()
	}
}

// settle ends the path's lease: its first count messages through end, and the others by releasing them.
func (s *Server) settle(c *call, end func(*qm.Lease, context.Context) error) error {
	count, release := c.query.count("count", 0, queue.MaxRead), (*qm.Lease).Release
	if c.query.flag("untried") {
		release = (*qm.Lease).ReleaseUntried
	}
	if c.query.err != nil {
		return c.query.err
	}
	h, err := s.leases.take(c, c.request.PathValue("lease"))
	if err != nil {
		return err
	}
	lease := h.Lease
	if held := len(lease.Stored); count > held {
		_ = s.leases.put(h) // the count is the fault to report
		return errInvalid.because("count is %d, but the lease holds %d", count, held)
	} else if count > 0 && count < held {
		lease = h.Split(count)
		release(h.Lease)
	}
	defer release(lease)
	// A client that dies right after asking has still written its messages out.
	return c.done(end(lease, context.WithoutCancel(c.request.Context())))
}

func (s *Server) commitLease(c *call) error { return s.settle(c, (*qm.Lease).Commit) }

func (s *Server) rejectLease(c *call) error { return s.settle(c, (*qm.Lease).Reject) }

func (s *Server) releaseLease(c *call) error {
	return s.settle(c, func(*qm.Lease, context.Context) error { return nil })
}

func (s *Server) moveLease(c *call) error {
	to := c.query.Get("to")
	if to == "" {
		return errInvalid.because("parameter to must name the queue or one of its subqueues")
	}
	if err := c.grant.permit(use, to); err != nil {
		return err
	}
	return s.settle(c, func(l *qm.Lease, ctx context.Context) error { return l.MoveTo(ctx, to) })
}

func (s *Server) extendLease(c *call) error {
	term := c.query.duration("lease", DefaultLease, time.Millisecond, MaxLease)
	if c.query.err != nil {
		return c.query.err
	}
	h, err := s.leases.take(c, c.request.PathValue("lease"))
	if err != nil {
		return err
	}
	h.expires = time.Now().Add(term).UTC()
	terms := leaseTerms{h.id, h.expires}
	return reply(c, http.StatusOK, terms, s.leases.put(h))
}
