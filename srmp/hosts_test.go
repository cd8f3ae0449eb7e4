package srmp_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/srmp"
)

const patience = 20 * time.Second

// certificate writes a self-signed certificate for some addresses, with its key, and returns the file.
func certificate(t *testing.T, addresses ...netip.Addr) string {
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "test"
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, address.AsSlice())
	}
	key, path := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), filepath.Join(t.TempDir(), "host.pem")
	require.NoError(t, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})...), 0o600))
	return path
}

// mutualTLS trusts one new certificate, in both roles.
func mutualTLS(t *testing.T) *tls.Config {
	path, pool := certificate(t, netip.MustParseAddr("127.0.0.1")), x509.NewCertPool()
	pair := must(tls.LoadX509KeyPair(path, path))
	pool.AddCert(pair.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}
}

// host is a queue manager that listens for SRMP on loopback, with the queues q, acks and the transactional tx.
type host struct {
	*qm.Manager
	t        *testing.T
	dir, log string
	options  qm.Options
}

func noProxy(*http.Request) (*url.URL, error) { return nil, nil }

func newHost(t *testing.T, options qm.Options) *host {
	h := &host{t: t, dir: t.TempDir(), log: filepath.Join(t.TempDir(), "log"), options: options}
	log := must(os.Create(h.log))
	h.options.Logger = slog.New(slog.NewTextHandler(log, nil))
	h.options.LookupHost = func(_ context.Context, name string) ([]netip.Addr, error) {
		if name != "peer.test" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	if options.SRMP.Proxy == nil {
		h.options.SRMP.Proxy = noProxy
	}
	h.start()
	t.Cleanup(func() { assert.NoError(t, errors.Join(h.Close(), log.Close())) })
	for _, name := range []string{"q", "acks", "tx"} {
		require.NoError(t, h.CreateQueue(t.Context(), name, queue.Options{Transactional: name == "tx"}))
	}
	return h
}

func (h *host) start() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	address := listener.Addr().String()
	if h.options.SRMP.URL = "http://" + address; h.options.SRMP.TLS != nil {
		h.options.SRMP.URL, listener = "https://"+address, tls.NewListener(listener, h.options.SRMP.TLS)
	}
	h.Manager = must(qm.Open(h.dir, h.options))
	go h.ServeSRMP(context.Background(), listener) //nolint:errcheck // it ends with the Manager
}

func (h *host) name(queue string) string { return nameAt(h.options.SRMP.URL, queue) }

func nameAt(url, queue string) string { return "DIRECT=" + url + "/msmq/private$/" + queue }

func (h *host) context() context.Context {
	ctx, cancel := context.WithTimeout(h.t.Context(), patience)
	h.t.Cleanup(cancel)
	return ctx
}

// take waits for a message and receives it.
func (h *host) take(name string) message.Message {
	h.t.Helper()
	lease, err := h.Receive(h.context(), name, queue.Read{})
	require.NoError(h.t, err, "waiting in %s; the log: %s", name, must(os.ReadFile(h.log)))
	require.NoError(h.t, lease.Commit(h.context()))
	return lease.Messages()[0]
}

func (h *host) depth(name string) int { return must(h.Queue(name)).Messages }

func (h *host) awaitLog(text string) {
	h.t.Helper()
	require.EventuallyWithT(h.t, func(c *assert.CollectT) {
		assert.Contains(c, string(must(os.ReadFile(h.log))), text)
	}, patience, 5*time.Millisecond)
}

// awaitDrained waits until nothing is left to send or to be confirmed.
func (h *host) awaitDrained() {
	h.t.Helper()
	require.EventuallyWithT(h.t, func(c *assert.CollectT) {
		for _, o := range must(h.Outgoing()) {
			assert.Zero(c, o.Messages+o.Unread, "%+v", o)
		}
	}, patience, 5*time.Millisecond)
}

// post plays another queue manager.
func (h *host) post(p *packet.UserMessage) error {
	r, client := must(srmp.Encode(p)), srmp.NewClient(srmp.ClientConfig{Proxy: noProxy})
	defer client.Close()
	r.URL = h.options.SRMP.URL + "/msmq/any"
	return client.Post(h.context(), &r, srmp.PostOptions{})
}

func webServer(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

// listening returns the URL of a server that passes on each message, and gives answer's verdict.
func listening(t *testing.T, answer func(*packet.UserMessage) error) (string, <-chan *packet.UserMessage) {
	heard := make(chan *packet.UserMessage, 100)
	handler := &srmp.Handler{Allows: netip.Addr.IsLoopback, Deliver: func(_ netip.Addr, _ *packet.UserMessage, raw []byte) error {
		p := new(packet.UserMessage)
		must(0, p.Decode(append([]byte(nil), raw...), nil))
		heard <- p
		return answer(p)
	}}
	return webServer(t, handler.ServeHTTP), heard
}

func accept(*packet.UserMessage) error { return nil }

func next(t *testing.T, heard <-chan *packet.UserMessage) *packet.UserMessage {
	t.Helper()
	select {
	case p := <-heard:
		return p
	case <-time.After(patience):
		t.Fatal("nothing was posted")
		return nil
	}
}
