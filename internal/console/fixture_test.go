package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/console"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// site is a real queue manager with the API and the console, and a tab that shows it.
type site struct {
	*tab
	manager    *qm.Manager
	url, token string
	down       atomic.Bool // connections break
}

func newSite(t *testing.T, b *tab, options qm.Options, queues ...string) *site {
	dir := t.TempDir()
	manager, err := qm.Open(dir, options)
	require.NoError(t, err)
	s := &site{tab: &tab{t, b.pipe, b.downloads}, manager: manager}
	for _, name := range queues {
		require.NoError(t, manager.CreateQueue(t.Context(), name, queue.Options{}))
	}
	host, mux := api.NewHost(dir, api.Config{Manager: manager}), http.NewServeMux()
	require.NoError(t, host.Tokens.Enable())
	s.token, err = api.ReadToken(filepath.Join(dir, api.TokenFile))
	require.NoError(t, err)
	mux.Handle("/v1/", host.Protected())
	console.Mount(mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		mux.ServeHTTP(w, r)
	}))
	s.url = server.URL
	t.Cleanup(func() {
		s.must("Page.navigate", object{"url": "about:blank"})
		host.Close(context.Background())
		server.Close()
		problems := s.problems
		s.problems = nil
		require.NoError(t, manager.Close())
		require.Empty(t, problems)
	})
	return s
}

func (s *site) signIn(token string) {
	s.Helper()
	s.must("Page.navigate", object{"url": s.url})
	s.enter("[name=token]", token)
	s.press("Enter")
	s.sees("h1", "Queues")
}

func (s *site) visit(view, argument string) {
	s.await("new Promise(done => { addEventListener('hashchange', () => done(true), {once: true}); location.hash = " + quote("#/"+view+"/"+url.PathEscape(argument)) + " })")
}

// tokens calls /v1/tokens with the first token, and returns the token in the answer.
func (s *site) tokens(method, path, content string) string {
	request, err := http.NewRequest(method, s.url+"/v1/tokens"+path, strings.NewReader(content))
	require.NoError(s, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	require.Less(s, response.StatusCode, 300)
	var issued api.Issued
	_ = json.NewDecoder(response.Body).Decode(&issued) // a revocation has no body
	return issued.Token
}

func (s *site) send(to string, messages ...message.Message) {
	s.Helper()
	_, err := s.manager.Submit(context.Background(), qm.Submission{Sends: []qm.Send{{Destination: to, Messages: messages}}})
	require.NoError(s, err)
}

// settle receives the first n messages of a queue, and commits or rejects them.
func (s *site) settle(name string, n int, end func(*qm.Lease, context.Context) error) {
	lease, err := s.manager.Receive(s.Context(), name, queue.Read{Max: n, NoWait: true})
	require.NoError(s, err)
	require.NoError(s, end(lease, s.Context()))
}

func (s *site) messages(name string) []message.Message {
	stored, err := s.manager.PeekStored(s.Context(), name, queue.Read{Max: 1000, NoWait: true})
	if !errors.Is(err, queue.ErrNoMessage) {
		require.NoError(s, err)
	}
	messages := make([]message.Message, len(stored))
	for i := range stored {
		require.NoError(s, stored[i].Decode(&messages[i]))
	}
	return messages
}

// holds requires the labels in a queue, joined by spaces.
func (s *site) holds(name, want string) {
	s.Helper()
	var labels []string
	for _, m := range s.messages(name) {
		labels = append(labels, m.Label)
	}
	require.Equal(s, want, strings.Join(labels, " "), name)
}

func labelled(labels ...string) (messages []message.Message) {
	for _, label := range labels {
		messages = append(messages, message.Message{Label: label, Body: []byte("body of " + label), DeadLetter: true})
	}
	return messages
}

// connected returns a site with a session to the host ledger, and none to any other.
func connected(t *testing.T, b *tab, queues ...string) *site {
	peer, err := qm.Open(t.TempDir(), qm.Options{Offline: true, Aliases: []string{"127.0.0.2"}})
	require.NoError(t, err)
	require.NoError(t, peer.CreateQueue(t.Context(), "ledger", queue.Options{}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = peer.Serve(t.Context(), listener) }()
	t.Cleanup(func() { _ = peer.Close() })
	s := newSite(t, b, qm.Options{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !strings.HasPrefix(address, "127.0.0.2:") {
			return nil, fmt.Errorf("dial tcp %s: connection refused", address)
		}
		return new(net.Dialer).DialContext(ctx, network, listener.Addr().String())
	}}, queues...)
	s.send(`DIRECT=TCP:127.0.0.2\private$\ledger`, labelled("a", "b")...)
	s.send(remote, labelled("a", "b", "c")...)
	return s
}
