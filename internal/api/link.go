package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// leaseGrace is how long a link that was told to leave stays for leases. Their receiver may be blocked
// on a pipe to the very command that wants the directory.
const leaseGrace = time.Second

const maxIdleConns = 16

// errUnsent marks a request that reached no server.
var errUnsent = errors.New("cannot connect")

// endpoint is the way to a server.
type endpoint struct {
	base, token string
	transport   *http.Transport
}

func localEndpoint(dial func(context.Context) (net.Conn, error)) endpoint {
	return endpoint{base: "http://msmq", transport: newTransport(func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) })}
}

func newTransport(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		MaxIdleConnsPerHost: maxIdleConns, DisableCompression: true, TLSHandshakeTimeout: dialTimeout,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", errUnsent, err)
			}
			return conn, nil
		},
	}
}

type request struct {
	method, path string
	query        url.Values
	media        string // of the body
	accept, key  string
	body         []byte
}

// link is a client's attachment to one server process.
type link struct {
	endpoint
	event      // the server's greeting
	detach     context.CancelFunc
	afterClose func() error
	close      func() error // waits for a close that is under way

	mu               sync.Mutex
	requests, leases int
	leaving, overdue bool   // no new work starts; and leases are no reason to stay any more
	closing          signal // no request starts
}

func attach(ctx context.Context, to endpoint) (*link, error) {
	l := &link{endpoint: to, closing: newSignal()}
	var life context.Context
	life, l.detach = context.WithCancel(context.Background())
	l.close = sync.OnceValue(func() error {
		l.closing.raise()
		l.detach()
		l.transport.CloseIdleConnections()
		if l.afterClose == nil {
			return nil
		}
		return l.afterClose()
	})
	defer context.AfterFunc(ctx, l.detach)()
	response, err := l.do(life, request{method: http.MethodPost, path: "/v1/attachments"})
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	events := json.NewDecoder(response.Body)
	if err := events.Decode(&l.event); err != nil || l.Attachment == "" {
		return nil, errors.Join(fmt.Errorf("%s does not answer as msmq serve does", l.base), l.close())
	}
	go func() {
		defer response.Body.Close()
		for next := (event{}); events.Decode(&next) == nil; {
			if next.Stopping {
				l.leave()
			}
		}
		l.abandon()
	}()
	return l, nil
}

// leave closes the link once its requests and leases have ended.
func (l *link) leave() {
	l.update(func() {
		if !l.leaving {
			time.AfterFunc(leaseGrace, l.abandon)
		}
		l.leaving = true
	})
}

// abandon closes the link once its requests have ended.
func (l *link) abandon() { l.update(func() { l.leaving, l.overdue = true, true }) }

func (l *link) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	if l.leaving && l.requests == 0 && (l.leases == 0 || l.overdue) && !l.closing.raised() {
		l.closing.raise()
		go func() { _ = l.close() }() // the client asks for the error
	}
}

// begin keeps the link open for a request, until end. A link that is leaving only settles leases.
func (l *link) begin(settling bool) (ok bool) {
	l.update(func() {
		if ok = !l.closing.raised() && (settling || !l.leaving); ok {
			l.requests++
		}
	})
	return ok
}

func (l *link) end() { l.update(func() { l.requests-- }) }

func (l *link) hasLeases() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.leases > 0
}

// do returns a successful response, or else a *Problem or the transport's error.
func (l *link) do(ctx context.Context, r request) (*http.Response, error) {
	address := l.base + r.path
	if len(r.query) > 0 {
		address += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{"Content-Type": r.media, "Accept": r.accept, headerKey: r.key, headerAttachment: l.Attachment} {
		if value != "" {
			req.Header.Set(name, value)
		}
	}
	if l.token != "" {
		req.Header.Set("Authorization", "Bearer "+l.token)
	}
	response, err := l.transport.RoundTrip(req)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	p := new(Problem)
	if response.Header.Get("Content-Type") == mediaProblem && json.NewDecoder(response.Body).Decode(p) == nil {
		return nil, p
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status is the news
	return nil, fmt.Errorf("%s answered %s: %q", l.base, response.Status, strings.TrimSpace(string(text)))
}
