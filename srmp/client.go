package srmp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
)

const (
	maxRedirects = 5
	maxAnswer    = 4096
)

// ClientConfig configures a Client. The zero value works, and limits nothing.
type ClientConfig struct {
	// TLS has the roots and any client certificate. Nil verifies servers against the system's roots.
	TLS *tls.Config
	// Proxy picks a proxy. The default reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
	Proxy func(*http.Request) (*url.URL, error)
	// Dial connects to a "host:port". The default is TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Allows says where a post may go if a stranger chose its target. Nil allows all.
	Allows func(netip.Addr) bool
	// DialAllowed is Dial for such a target's name, and must connect to an allowed address or fail.
	DialAllowed func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client posts messages, and keeps its connections alive.
type Client struct {
	allows        func(netip.Addr) bool
	free, limited *http.Transport
}

// NewClient returns a Client. Close it.
func NewClient(config ClientConfig) *Client {
	c := &Client{allows: config.Allows, free: &http.Transport{
		Proxy: config.Proxy, DialContext: config.Dial, TLSClientConfig: config.TLS, Protocols: new(http.Protocols),
		TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: 64,
		MaxResponseHeaderBytes: 64 << 10, DisableCompression: true,
	}}
	c.free.Protocols.SetHTTP1(true)
	c.limited = c.free.Clone()
	// A proxy resolves names by itself, perhaps to other addresses, so a limited name does not go through one.
	c.limited.Proxy, c.limited.DialContext = nil, config.DialAllowed
	if config.Proxy == nil {
		c.free.Proxy = http.ProxyFromEnvironment
	}
	return c
}

// Close closes the idle connections.
func (c *Client) Close() {
	c.free.CloseIdleConnections()
	c.limited.CloseIdleConnections()
}

// PostOptions adjust one post.
type PostOptions struct {
	// Reply says that an incoming message chose the URL. A redirect to another host counts as such a choice too.
	Reply bool
	// Leaving is called before the body's first byte goes out, and an error holds the body back. It may be nil.
	Leaving func() error
}

// Post returns nil for an answer of 200 and a *Refusal for 400. After any other error the message may or
// may not have arrived, and should be posted again.
func (c *Client) Post(ctx context.Context, r *Request, options PostOptions) error {
	target, err := url.Parse(r.URL)
	if err != nil {
		return err
	}
	for range maxRedirects + 1 {
		next, err := c.post(ctx, target, r, options)
		switch {
		case next == nil:
			return err
		case target.Scheme == "https" && next.Scheme != "https":
			return fmt.Errorf("a redirect to %.200q would send the message unencrypted", next.Redacted())
		}
		options.Reply = options.Reply || !strings.EqualFold(next.Hostname(), target.Hostname())
		target = next
	}
	return fmt.Errorf("more than %d redirects", maxRedirects)
}

func (c *Client) transport(host string, reply bool) (*http.Transport, error) {
	if !reply || c.allows == nil {
		return c.free, nil
	}
	address, err := netip.ParseAddr(host)
	switch {
	case err != nil && c.limited.DialContext != nil:
		return c.limited, nil
	case err == nil && c.allows(address):
		return c.free, nil
	}
	return nil, fmt.Errorf("%.200q is not in the allow list", host)
}

// post returns where a redirect leads, or else the outcome.
func (c *Client) post(ctx context.Context, to *url.URL, r *Request, options PostOptions) (*url.URL, error) {
	transport, err := c.transport(to.Hostname(), options.Reply)
	if err != nil {
		return nil, err
	}
	size := int64(len(r.Body))
	ctx, cancel := context.WithTimeoutCause(ctx, ReadTimeout+transferTime(size), errors.New("no answer came in time"))
	defer cancel()
	request := &http.Request{
		Method: http.MethodPost, URL: to, Header: r.Header(), ContentLength: size,
		Body: io.NopCloser(&departure{bytes.NewReader(r.Body), options.Leaving}),
	}
	request.Header["User-Agent"] = nil
	answer, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	explanation, _ := io.ReadAll(io.LimitReader(answer.Body, maxAnswer)) // the status alone decides
	if answer.StatusCode == http.StatusOK {
		return nil, nil
	}
	text := fmt.Sprintf("the answer is %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	if line, _, _ := bytes.Cut(explanation, []byte("\n")); len(line) > 0 && line[0] != '<' {
		text += fmt.Sprintf(": %.200q", bytes.TrimSpace(line))
	}
	switch answer.StatusCode {
	case http.StatusBadRequest:
		class, _ := packet.ParseClass(answer.Header.Get(ClassHeader)) // others do not send it
		return nil, &Refusal{class, text}
	case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		if next, err := answer.Location(); err == nil {
			return next, nil
		}
	}
	return nil, errors.New(text)
}

// departure is a body that asks before it leaves.
type departure struct {
	body    io.Reader
	leaving func() error
}

func (d *departure) Read(p []byte) (int, error) {
	if d.leaving != nil {
		if err := d.leaving(); err != nil {
			return 0, err
		}
		d.leaving = nil
	}
	return d.body.Read(p)
}
