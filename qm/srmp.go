package qm

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/srmp"
)

// SRMPOptions are the settings for HTTP and HTTPS format names. The zero value sends plain messages.
type SRMPOptions struct {
	// URL is where peers reach ServeSRMP, such as "https://host:8443". Receipts come back there, so
	// transactional messages and Confirm need it.
	URL string
	// TLS has the roots and any client certificate for posting. Nil verifies against the system's roots.
	TLS *tls.Config
	// Proxy picks a proxy. The default reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	Proxy func(*http.Request) (*url.URL, error)
}

// postIdle is how long a link with nothing to post is kept.
const postIdle = time.Minute

// queueName returns the HTTP format name of a local private queue.
func (o *SRMPOptions) queueName(name string) string {
	return "DIRECT=" + strings.TrimRight(o.URL, "/") + "/msmq/private$/" + name
}

// Validate checks the URL.
func (o *SRMPOptions) Validate() error {
	if name := o.own(); o.URL != "" && (!name.Protocol.IsHTTP() || name.Path != packet.QueuePath{Name: "q"}) {
		return fmt.Errorf("%w: the SRMP URL %q must be a scheme and a host with no path, such as https://host:8443", queue.ErrInvalid, o.URL)
	}
	return nil
}

func (o *SRMPOptions) own() packet.FormatName {
	name, _ := packet.ParseFormatName(o.queueName("q")) // zero without a valid URL
	return name
}

// adminQueueFor returns the name under which a destination can acknowledge to a local private queue.
func (m *Manager) adminQueueFor(destination, local string) (string, error) {
	names, _ := packet.ParseFormatNames(destination) // a path is no HTTP name
	switch {
	case !slices.ContainsFunc(names, func(name packet.FormatName) bool { return name.Protocol.IsHTTP() }):
		return local, nil
	case m.options.SRMP.URL == "":
		return "", fmt.Errorf("%w: confirming a message over HTTP needs a way back for its receipts: run msmq serve with --srmp on this directory", queue.ErrInvalid)
	}
	return m.options.SRMP.queueName(local), nil
}

// ServeSRMP takes messages over HTTP as Serve does over sessions. For HTTPS, pass a tls.NewListener.
func (m *Manager) ServeSRMP(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	if err := m.beginServing(); err != nil {
		return err
	}
	defer m.sessions.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.network, cancel)()
	handler := &srmp.Handler{
		Allows: m.Allows, Deliver: m.deliverPosted, Failed: m.postFailed,
		MaxBuffered: m.options.MaxBuffered, MaxConnections: m.options.MaxSessions,
	}
	return handler.Serve(ctx, listener)
}

func (m *Manager) postFailed(from netip.Addr, status int, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if status == 0 {
		m.engine.Warn(time.Now(), "SRMP connection failed", "from", from.String(), "cause", cause.Error())
	} else {
		m.engine.Warn(time.Now(), "SRMP request refused", "from", from.String(), "status", strconv.Itoa(status), "cause", cause.Error())
	}
}

func (m *Manager) deliverPosted(from netip.Addr, p *packet.UserMessage, raw []byte) error {
	arrival, err := view(m, func(now time.Time) (engine.Arrival, error) {
		arrival, err := m.engine.ArrivePosted(now, from, p, raw)
		if m.store.Pending() >= maxUnsynced { // express senders too must wait for a disk that is behind
			arrival.Epoch = m.engine.Commit()
		}
		return arrival, err
	})
	if err == nil && arrival.Epoch != 0 {
		err = m.awaitSync(context.Background(), arrival.Epoch)
	} else if err == nil {
		err = m.awaitLease(m.network)
	}
	switch {
	case err != nil || !arrival.Refused:
		return err
	case arrival.Class.Negative():
		return &srmp.Refusal{Class: arrival.Class, Text: arrival.Class.Explain()}
	}
	return &srmp.Refusal{Text: "there is no such queue, or it takes no such message from this sender"}
}

func (m *Manager) newPoster() *srmp.Client {
	dial := func(reply bool) DialFunc {
		return func(ctx context.Context, _, address string) (net.Conn, error) {
			host, digits, _ := net.SplitHostPort(address) // as net/http joined them
			port, err := strconv.ParseUint(digits, 10, 16)
			if err != nil {
				return nil, err
			}
			return m.dialHost(ctx, host, uint16(port), reply)
		}
	}
	config := srmp.ClientConfig{TLS: m.options.SRMP.TLS, Proxy: m.options.SRMP.Proxy, Dial: dial(false), DialAllowed: dial(true)}
	allowsAll := func(family string) bool { return slices.Contains(m.options.Allow, netip.MustParsePrefix(family)) }
	if !allowsAll("0.0.0.0/0") || !allowsAll("::/0") {
		config.Allows = m.Allows
	}
	return srmp.NewClient(config)
}

// runPosts is the session of an outgoing queue with an HTTP name. It posts one message at a time, which keeps
// their order, and returns why it stopped.
func (m *Manager) runPosts(ctx context.Context, client *srmp.Client, link *engine.Link) error {
	wake := make(chan struct{}, 1)
	m.mu.Lock()
	link.Connected(netip.AddrPort{}, func() { signal(wake) })
	m.mu.Unlock()
	for {
		next := new(engine.Post) // the transport may look at one for a while after its answer
		found, err := view(m, func(now time.Time) (bool, error) { return link.NextPost(now, next), nil })
		if found {
			err = m.post(ctx, client, link, next)
		} else if err == nil {
			err = m.awaitPost(ctx, link, wake)
		}
		if err != nil {
			return err
		}
	}
}

func (m *Manager) awaitPost(ctx context.Context, link *engine.Link, wake <-chan struct{}) error {
	select {
	case <-wake:
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(postIdle):
		if idle, _ := view(m, func(time.Time) (bool, error) { return link.Idle(), nil }); idle {
			return session.ErrIdle
		}
	}
	return nil
}

func (m *Manager) post(ctx context.Context, client *srmp.Client, link *engine.Link, next *engine.Post) error {
	var p packet.UserMessage
	if err := p.Decode(next.Raw, nil); err != nil {
		return err
	}
	if p.HasTransaction {
		if m.options.SRMP.URL == "" {
			return engine.ErrNoReceipts
		}
		srmp.Receipts{Stream: strings.TrimRight(m.options.SRMP.URL, "/") + srmp.OrderQueuePath}.Attach(&p)
	}
	request, err := srmp.Encode(&p)
	if err != nil {
		err = &srmp.Refusal{Class: packet.ClassNackDeleted, Text: err.Error()}
	} else {
		err = client.Post(ctx, &request, srmp.PostOptions{
			Reply:   link.Target.Reply,
			Leaving: func() error { return m.locked(func(time.Time) error { return link.Leaving(next) }) },
		})
	}
	return m.locked(func(now time.Time) error {
		if refusal, refused := errors.AsType[*srmp.Refusal](err); refused {
			return link.Refused(now, next, refusal)
		}
		switch {
		case err == nil:
			link.Accepted(now, next)
		case errors.Is(err, engine.ErrWithdrawn): // routine: the next link starts over
			return context.Canceled
		}
		return err
	})
}
