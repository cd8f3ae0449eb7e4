package api

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(description) })

// fixture is a server with the queues orders, other and the transactional pay. Each answer that a test
// gets from it is checked against openapi.json.
type fixture struct {
	testing.TB
	host       *Host
	url, token string
	called     map[string]bool // the routes that answered with success
}

func newFixture(t testing.TB) *fixture {
	dir := t.TempDir()
	manager, err := qm.Open(dir, qm.Options{Offline: true})
	require.NoError(t, err)
	for name, transactional := range map[string]bool{"orders": false, "other": false, "pay": true} {
		require.NoError(t, manager.CreateQueue(t.Context(), name, queue.Options{Transactional: transactional}))
	}
	f := &fixture{TB: t, host: NewHost(dir, Config{Manager: manager}), called: map[string]bool{}}
	require.NoError(t, f.host.Tokens.Enable())
	f.token, err = ReadToken(filepath.Join(dir, TokenFile))
	require.NoError(t, err)
	server := httptest.NewServer(f.host.Protected())
	f.url = server.URL
	t.Cleanup(func() {
		f.host.Close(context.Background())
		server.Close()
		require.NoError(t, manager.Close())
	})
	return f
}

// as returns the fixture with another token.
func (f *fixture) as(token string) *fixture {
	other := *f
	other.token = token
	return &other
}

// answer has the fields of all answers that tests look at.
type answer struct {
	status int
	header http.Header
	raw    []byte

	Type, Detail, Lease, Next, Token, Label string
	IDs                                     []string
	Messages                                json.RawMessage
	Queues                                  []json.RawMessage
	Removed, Moved, Scanned                 int
	Done                                    bool
}

// do makes a request such as "GET /v1/queues", and requires its status. Headers are names and values in turn.
func (f *fixture) do(status int, line, content string, headers ...string) answer {
	f.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, f.url+path, strings.NewReader(content))
	require.NoError(f, err)
	if f.token != "" {
		request.Header.Set("Authorization", "Bearer "+f.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(f, err)
	defer response.Body.Close()
	a := answer{status: response.StatusCode, header: response.Header}
	a.raw, err = io.ReadAll(response.Body)
	require.NoError(f, err)
	require.Equal(f, status, a.status, "%s: %s", line, a.raw)
	if media := a.header.Get("Content-Type"); media == mediaJSON || media == mediaProblem {
		require.NoError(f, json.Unmarshal(a.raw, &a))
	}
	f.checkAgainstSpec(request, a)
	return a
}

func (f *fixture) checkAgainstSpec(request *http.Request, a answer) {
	f.Helper()
	_, pattern := f.host.mux.Handler(request)
	method, path, known := strings.Cut(pattern, " ")
	if !known {
		require.Equal(f, mediaProblem, a.header.Get("Content-Type"))
		return
	}
	spec, err := loadSpec()
	require.NoError(f, err)
	route := &routers.Route{Spec: spec, Path: path, Method: method, Operation: spec.Paths.Value(path).GetOperation(method)}
	require.NoError(f, openapi3filter.ValidateResponse(f.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 a.status, Header: a.header, Body: io.NopCloser(bytes.NewReader(a.raw)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: a.header.Get("Content-Type") == mediaBatch},
	}), pattern)
	f.called[pattern] = f.called[pattern] || a.status < 300
}

func (f *fixture) messages(a answer) (messages []message.Message) {
	require.NoError(f, json.Unmarshal(a.Messages, &messages))
	return messages
}

// texts returns the bodies of an answer, joined by spaces.
func (f *fixture) texts(a answer) string {
	var texts []string
	for _, m := range f.messages(a) {
		text, _ := m.Text()
		texts = append(texts, text)
	}
	return strings.Join(texts, " ")
}

func (f *fixture) holds(name, want string) {
	f.Helper()
	require.Equal(f, want, f.texts(f.do(200, "GET "+queuePath(name, "/messages?max=1000"), "")), name)
}

func (f *fixture) fill(name string, texts ...string) {
	f.Helper()
	f.do(201, "POST "+queuePath(name, "/messages"), `{"text":"`+strings.Join(texts, `"}`+"\n"+`{"text":"`)+`"}`)
}
