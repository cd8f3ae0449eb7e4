package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/load"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm/queue"
)

func init() {
	for _, r := range []struct {
		name, title string
		client      func(base, token string) httpClient
	}{
		{"http-json", "HTTP API, JSON batches", newJSONClient},
		{"http-binary", "HTTP API, binary batches", newBinaryClient},
	} {
		mainTable.add(45, row{
			name: r.name, title: r.title, unit: perSecond, against: jetFile, target: target{atLeast: 1},
			ours: single(r.name, func(l *lab) (float64, error) { return overHTTP(l, r.client) }),
		})
	}
}

// httpBatch messages go in a request, and httpSenders requests are in flight: half of what JetStream's client may have.
const httpBatch, httpSenders = 1024, 2

// httpReadBytes has room for a whole batch.
const httpReadBytes = 2 << 20

// httpClient moves recoverable messages through the queue "q".
type httpClient interface {
	send(ctx context.Context, n int) error
	// receive commits up to n messages, and counts them.
	receive(ctx context.Context, n int) (int, error)
	Close(ctx context.Context) error
}

func overHTTP(l *lab, newClient func(base, token string) httpClient) (float64, error) {
	free, err := freeAddresses(2)
	if err != nil {
		return 0, err
	}
	s, err := l.serveAt(free[0].String(), "--queue", "q", "--http", free[1].String())
	if err != nil {
		return 0, err
	}
	token, err := api.ReadToken(filepath.Join(s.data, api.TokenFile))
	if err != nil {
		return 0, err
	}
	each := l.count(300_000 / httpSenders)
	repeat := func(total int, step func(context.Context, httpClient, int) (int, error)) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			client := newClient("http://"+free[1].String(), token)
			defer client.Close(ctx)
			for left, done := total, 0; left > 0 && err == nil; left -= done {
				done, err = step(ctx, client, min(left, httpBatch))
			}
			return err
		}
	}
	send := repeat(each, func(ctx context.Context, c httpClient, n int) (int, error) { return n, c.send(ctx, n) })
	receive := repeat(each, func(ctx context.Context, c httpClient, n int) (int, error) { return c.receive(ctx, n) })
	found, err := rate(l, each*httpSenders, slices.Repeat([]func(context.Context) error{send, receive}, httpSenders)...)
	if err != nil {
		return 0, err
	}
	return found, s.verify(each*httpSenders, 0)
}

// binaryClient is the one that msmq --server uses.
type binaryClient struct {
	*api.Client
	body  []byte
	batch api.Outbound
}

func newBinaryClient(base, token string) httpClient {
	return &binaryClient{Client: api.Remote(base, token, nil), body: load.Body(kib)}
}

func (c *binaryClient) send(ctx context.Context, n int) error {
	c.batch.Reset()
	c.batch.SetProperties(message.Message{Delivery: message.Recoverable})
	for range n {
		c.batch.Add(c.body)
	}
	_, err := c.Send(ctx, "q", &c.batch, api.SendOptions{})
	return err
}

func (c *binaryClient) receive(ctx context.Context, n int) (int, error) {
	batch, err := c.Receive(ctx, "q", queue.Read{Max: n, MaxBytes: httpReadBytes}, time.Minute)
	if err != nil {
		return 0, err
	}
	defer batch.Free()
	got := len(batch.Stored)
	return got, batch.Settle(ctx, got, false)
}

// jsonClient makes the requests of the examples. It counts the messages of an answer, and does not decode them.
type jsonClient struct {
	base, token string
	line, batch []byte
	answer      bytes.Buffer
}

func newJSONClient(base, token string) httpClient {
	line := fmt.Appendf(nil, "{\"text\":%q}\n", load.Body(kib))
	return &jsonClient{base: base, token: token, line: line, batch: bytes.Repeat(line, httpBatch)}
}

func (c *jsonClient) post(ctx context.Context, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	c.answer.Reset()
	if _, err = c.answer.ReadFrom(answer.Body); err == nil && answer.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", path, c.answer.Bytes())
	}
	return err
}

func (c *jsonClient) send(ctx context.Context, n int) error {
	return c.post(ctx, "queues/q/messages", c.batch[:n*len(c.line)])
}

var leaseField = regexp.MustCompile(`"lease":"([^"]+)"`)

func (c *jsonClient) receive(ctx context.Context, n int) (int, error) {
	if err := c.post(ctx, fmt.Sprintf("queues/q/receive?wait=1m&max=%d&max_bytes=%d", n, httpReadBytes), nil); err != nil {
		return 0, err
	}
	lease, got := leaseField.FindSubmatch(c.answer.Bytes()), bytes.Count(c.answer.Bytes(), []byte(`{"id":`))
	if lease == nil {
		return 0, queue.ErrNoMessage
	}
	return got, c.post(ctx, fmt.Sprintf("leases/%s/commit", lease[1]), nil)
}

// Close has nothing to end: the connections are net/http's own.
func (*jsonClient) Close(context.Context) error { return nil }
