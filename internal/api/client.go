package api

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	// maxAttempts bounds the servers in a row that may go away under one call.
	maxAttempts = 100
)

// Client calls the API. When its server stops, it carries on with the next one, if there is one.
// It is safe for concurrent use.
type Client struct {
	connect func(ctx, life context.Context) (*link, error)
	life    context.Context // ends a wait for guests
	end     context.CancelFunc

	mu   sync.Mutex // held while connecting
	link *link

	lessor atomic.Pointer[link] // the link of the latest lease
}

func newClient(connect func(ctx, life context.Context) (*link, error)) *Client {
	c := &Client{connect: connect}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Remote returns a client of the server at a URL. A nil config trusts the system's authorities.
func Remote(base, token string, config *tls.Config) *Client {
	return newClient(func(ctx, _ context.Context) (*link, error) {
		transport := newTransport((&net.Dialer{Timeout: dialTimeout}).DialContext)
		transport.TLSClientConfig = config
		return attach(ctx, endpoint{strings.TrimSuffix(base, "/"), token, transport})
	})
}

// Close releases the client's leases. If this process has the directory open, Close lets other commands
// finish the calls that they have begun, unless ctx ends, and then closes the queue manager.
func (c *Client) Close(ctx context.Context) error {
	defer c.end()
	defer context.AfterFunc(ctx, c.end)()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		return nil
	}
	return c.link.close()
}

// begin returns a link that stays open until its end is called.
func (c *Client) begin(ctx context.Context) (*link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.link == nil || !c.link.begin(false) {
		if old := c.link; old != nil {
			<-old.closing.c
			if err := old.close(); err != nil {
				return nil, err
			}
			if err := sleep(ctx, politePause); err != nil {
				return nil, err
			}
		}
		l, err := c.connect(ctx, c.life)
		if err != nil {
			return nil, err
		}
		c.link = l
	}
	return c.link, nil
}

// ErrUncertain marks a call that broke off after it was sent, so that it may have been carried out.
var ErrUncertain = errors.New("the queue manager's answer did not come")

// retry runs a call until a server takes it. One that may have been carried out runs again only if repeatable.
func (c *Client) retry(ctx context.Context, repeatable bool, call func(*link) error) (err error) {
	for range maxAttempts {
		var l *link
		if l, err = c.begin(ctx); err != nil {
			return err
		}
		err = call(l)
		_, answered := errors.AsType[*Problem](err)
		switch {
		case errors.Is(err, errStopping):
			l.leave()
		case err == nil || answered:
			l.end()
			return err
		case errors.Is(err, errUnsent), repeatable && ctx.Err() == nil:
			l.abandon()
		default:
			l.end()
			if repeatable {
				return ctx.Err()
			}
			return fmt.Errorf("%w: %w", ErrUncertain, err)
		}
		l.end()
	}
	return err
}

// exchange sends a request, and decodes a JSON answer if there is one.
func exchange[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	err = c.retry(ctx, r.method == http.MethodGet, func(l *link) error { return roundTrip(ctx, l, r, &answer) })
	return answer, err
}

func roundTrip[T any](ctx context.Context, l *link, r request, answer *T) error {
	response, err := l.do(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusNoContent {
		return err
	}
	return json.Unmarshal(text, answer)
}

// exchangeJSON is exchange with a JSON body.
func exchangeJSON[T, B any](ctx context.Context, c *Client, method, path string, body B) (answer T, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return answer, err
	}
	return exchange[T](ctx, c, request{method: method, path: path, media: mediaJSON, body: text})
}

// segment escapes a name for a path. Dots are escaped too, or "." and ".." would be steps.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func queuePath(name, action string) string { return "/v1/queues/" + segment(name) + action }
