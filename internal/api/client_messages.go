package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// SendOptions say what a send waits for.
type SendOptions struct {
	Wait    Wait
	Timeout time.Duration // zero is DefaultTimeout
	Key     string        // makes a retry safe
}

// Send queues a batch, all or none. If ctx ends, a wait is cut short, but Send still learns the outcome.
// An error that comes with ids is that of the wait. Without ids nothing was queued, unless it is ErrUncertain.
func (c *Client) Send(ctx context.Context, destination string, batch *Outbound, options SendOptions) (ids []packet.MessageID, err error) {
	r := request{
		method: http.MethodPost, path: queuePath(destination, "/messages"), query: url.Values{},
		media: mediaBatch, accept: mediaBatch, key: options.Key, body: batch.records,
	}
	if options.Wait != "" {
		r.query.Set("wait", string(options.Wait))
	}
	if options.Timeout > 0 {
		r.query.Set("timeout", options.Timeout.String())
	}
	err = c.retry(ctx, false, func(l *link) error {
		defer context.AfterFunc(ctx, l.detach)()
		_, answer, err := l.fetch(context.WithoutCancel(ctx), r)
		if err == nil {
			ids = parseIDs(answer.Bytes())
			freeBuffer(answer)
		}
		return err
	})
	if p, ok := errors.AsType[*Problem](err); ok {
		if ids = p.IDs; errors.Is(p, errInternal) {
			err = fmt.Errorf("%w: %w", ErrUncertain, err)
		}
	}
	return ids, err
}

// fetch returns the whole of an answer, in a buffer for freeBuffer.
func (l *link) fetch(ctx context.Context, r request) (http.Header, *bytes.Buffer, error) {
	response, err := l.do(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	answer, err := readAll(response.Body, response.ContentLength)
	return response.Header, answer, err
}

// Forever is the wait of a read that has no limit.
const Forever time.Duration = 1<<63 - 1

// longestPoll stays under the minute after which proxies commonly give up.
const longestPoll = 50 * time.Second

// Batch is the result of a read. Its lease, if it has one, lasts until it is settled or the client's process ends.
type Batch struct {
	// Stored is valid until Free.
	Stored []queue.Stored

	client       *Client
	link         *link
	queue, lease string
	records      *bytes.Buffer
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// Free lets the batch's memory be used again.
func (b *Batch) Free() {
	freeBuffer(b.records)
	*b = Batch{Stored: b.Stored[:0]}
	batches.Put(b)
}

// Peek waits for messages, and leaves them in the queue. If none comes, the error is queue.ErrNoMessage.
func (c *Client) Peek(ctx context.Context, name string, read queue.Read, wait time.Duration) (*Batch, error) {
	return c.read(ctx, request{method: http.MethodGet, path: queuePath(name, "/messages")}, name, read, wait)
}

// Receive is Peek for a batch that must be settled.
func (c *Client) Receive(ctx context.Context, name string, read queue.Read, wait time.Duration) (*Batch, error) {
	return c.read(ctx, request{method: http.MethodPost, path: queuePath(name, "/receive")}, name, read, wait)
}

func (c *Client) read(ctx context.Context, r request, name string, read queue.Read, wait time.Duration) (batch *Batch, err error) {
	if read.Seek != queue.First && read.Seek != queue.After {
		wait = 0
	}
	r.accept = mediaBatch
	for began := time.Now(); ; {
		orphans := false
		err := c.retry(ctx, true, func(l *link) error {
			// The messages of leases that went with an earlier server must not come a second time.
			if old := c.lessor.Load(); old != nil && old != l && old.hasLeases() {
				orphans = true
				return nil
			}
			r.query = selection{read, min(max(wait-time.Since(began), 0), longestPoll)}.query()
			header, records, err := l.fetch(ctx, r)
			if err != nil {
				return err
			}
			if records.Len() == 0 {
				freeBuffer(records)
				return nil
			}
			b := batches.Get().(*Batch)
			if b.Stored, err = parseStored(b.Stored, records.Bytes()); err != nil {
				return err
			}
			b.client, b.link, b.queue, b.lease, b.records = c, l, name, header.Get(headerLease), records
			if batch = b; b.lease != "" {
				l.update(func() { l.leases++ })
				c.lessor.Store(l)
			}
			return nil
		})
		if err != nil || batch != nil {
			return batch, err
		}
		if orphans {
			if err := sleep(ctx, politePause); err != nil {
				return nil, err
			}
		} else if time.Since(began) >= wait {
			return nil, queue.ErrNoMessage
		}
	}
}

// Settle removes the batch's first n messages, as received or as rejected, and gives the others back untried.
// If the lease has gone with its server, it asks the next server to remove them.
func (b *Batch) Settle(ctx context.Context, n int, reject bool) error {
	r := request{method: http.MethodPost, path: "/v1/leases/" + segment(b.lease), query: url.Values{"count": {strconv.Itoa(n)}, "untried": {"true"}}}
	switch {
	case n == 0:
		r.path += "/release"
		r.query.Del("count")
	case reject:
		r.path += "/reject"
	default:
		r.path += "/commit"
	}
	err := error(errStopping)
	if b.link.begin(true) {
		err = roundTrip(ctx, b.link, r, new(struct{}))
		b.link.end()
	}
	defer b.link.update(func() { b.link.leases-- })
	_, answered := errors.AsType[*Problem](err)
	if n == 0 {
		return nil // they come back anyway when the link ends
	}
	if err == nil || answered && !errors.Is(err, errStopping) && !errors.Is(err, errSettled) {
		return err
	}

	remove := removeRequest{Reject: reject}
	for _, s := range b.Stored[:n] {
		remove.LookupIDs = append(remove.LookupIDs, strconv.FormatUint(s.LookupID, 10))
	}
	b.link.abandon()
	_, err = exchangeJSON[removal](ctx, b.client, http.MethodPost, queuePath(b.queue, "/remove"), remove)
	return err
}

// Move moves the selected messages to a subqueue or their queue, or else sends them anew in the commit that
// receives them. An empty target is the place that they came from. It does not wait for messages.
func (c *Client) Move(ctx context.Context, name, to string, read queue.Read) (Moved, error) {
	r := request{method: http.MethodPost, path: queuePath(name, "/move"), query: selection{Read: read}.query()}
	if to != "" {
		r.query.Set("to", to)
	}
	return exchange[Moved](ctx, c, r)
}
