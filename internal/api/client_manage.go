package api

import (
	"context"
	"net/http"

	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return exchange[T](ctx, c, request{method: http.MethodGet, path: path})
}

func (c *Client) order(ctx context.Context, method, path string) error {
	_, err := exchange[struct{}](ctx, c, request{method: method, path: path})
	return err
}

func (c *Client) purge(ctx context.Context, path string) (int, error) {
	answer, err := exchange[removal](ctx, c, request{method: http.MethodPost, path: path})
	return answer.Removed, err
}

// Queues describes the local queues, their subqueues and the system queues.
func (c *Client) Queues(ctx context.Context) ([]queue.Info, error) {
	list, err := get[queueList](ctx, c, "/v1/queues")
	return list.Queues, err
}

// Queue describes one queue.
func (c *Client) Queue(ctx context.Context, name string) (queue.Info, error) {
	return get[queue.Info](ctx, c, queuePath(name, ""))
}

// CreateQueue makes a local queue.
func (c *Client) CreateQueue(ctx context.Context, name string, options queue.Options) (queue.Info, error) {
	return exchangeJSON[queue.Info](ctx, c, http.MethodPost, "/v1/queues", newQueue{name, options})
}

// QueueChange lists the options to change. Nil leaves one as it is.
type QueueChange struct {
	Label        *string    `json:"label,omitempty"`
	Type         *wire.GUID `json:"type,omitempty"`
	Quota        *int64     `json:"quota,omitempty"`
	Journal      *bool      `json:"journal,omitempty"`
	JournalQuota *int64     `json:"journal_quota,omitempty"`
	RetryLimit   *int       `json:"retry_limit,omitempty"`

	Authenticate *bool            `json:"authenticate,omitempty"`
	Privacy      *queue.Privacy   `json:"privacy,omitempty"`
	AllowFrom    *[]queue.Network `json:"allow_from,omitempty"`
	AllowSenders *[]string        `json:"allow_senders,omitempty"`
}

// UpdateQueue changes some of a queue's options.
func (c *Client) UpdateQueue(ctx context.Context, name string, change QueueChange) (queue.Info, error) {
	return exchangeJSON[queue.Info](ctx, c, http.MethodPatch, queuePath(name, ""), change)
}

// DeleteQueue removes a queue with its messages.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.order(ctx, http.MethodDelete, queuePath(name, ""))
}

// PurgeQueue removes a queue's messages, and counts them.
func (c *Client) PurgeQueue(ctx context.Context, name string) (int, error) {
	return c.purge(ctx, queuePath(name, "/purge"))
}

// Outgoing describes the outgoing queues.
func (c *Client) Outgoing(ctx context.Context) ([]queue.Outgoing, error) {
	list, err := get[outgoingList](ctx, c, "/v1/outgoing")
	return list.Outgoing, err
}

// PauseOutgoing stops or resumes sending to a destination.
func (c *Client) PauseOutgoing(ctx context.Context, destination string, paused bool) error {
	action := "/resume"
	if paused {
		action = "/pause"
	}
	return c.order(ctx, http.MethodPost, "/v1/outgoing/"+segment(destination)+action)
}

// PurgeOutgoing removes the messages that wait for a destination, and counts them.
func (c *Client) PurgeOutgoing(ctx context.Context, destination string) (int, error) {
	return c.purge(ctx, "/v1/outgoing/"+segment(destination)+"/purge")
}

// Sessions describes the open sessions.
func (c *Client) Sessions(ctx context.Context) ([]queue.Session, error) {
	list, err := get[sessionList](ctx, c, "/v1/sessions")
	return list.Sessions, err
}

// Stats returns the queue manager's totals.
func (c *Client) Stats(ctx context.Context) (queue.Stats, error) {
	return get[queue.Stats](ctx, c, "/v1/stats")
}

// Tokens lists the tokens other than the first.
func (c *Client) Tokens(ctx context.Context) ([]Grant, error) {
	list, err := get[tokenList](ctx, c, "/v1/tokens")
	return list.Tokens, err
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, grant Grant) (Issued, error) {
	return exchangeJSON[Issued](ctx, c, http.MethodPost, "/v1/tokens", grant)
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.order(ctx, http.MethodDelete, "/v1/tokens/"+segment(name))
}

// Served reports whether msmq serve answers, as opposed to a command.
func (c *Client) Served(ctx context.Context) (served bool, err error) {
	err = c.retry(ctx, true, func(l *link) error {
		served = !l.Command
		return nil
	})
	return served, err
}
