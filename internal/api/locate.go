package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/qm"
)

var (
	_ = newKind("directory-offline", 502, "The directory cannot be asked", directory.ErrOffline)
	_ = newKind("no-directory", 409, "No directory is set up", directory.ErrNoDirectory)
	_ = newKind("not-joined", 409, "The queue manager is not in the directory", directory.ErrNotJoined)
)

// located is a line of a locate's answer. The last has Done or Problem, so that a cut shows.
type located struct {
	Queues  []directory.Queue `json:"queues,omitempty"`
	Done    bool              `json:"done,omitempty"`
	Problem *Problem          `json:"problem,omitempty"`
}

func (s *Server) locate(c *call) error {
	var query directory.Query
	if err := decodeBody(c, maxSettingsBody, &query); err != nil {
		return err
	}
	if len(c.grant.Queues) > 0 {
		query.Visible = func(q directory.Queue) bool {
			if c.grant.covers(q.FormatName.String()) || c.grant.covers(q.Path) {
				return true
			}
			own, err := s.Manager.Queue(q.FormatName.String())
			return err == nil && c.grant.covers(own.Name)
		}
	}
	lines, begun, last := json.NewEncoder(c), false, located{Done: true}
	c.Header().Set("Content-Type", mediaLines)
	for page, err := range s.Manager.Locate(c.request.Context(), query) {
		if err != nil && !begun {
			return err
		} else if err != nil {
			last = located{Problem: problemOf(err)}
		} else if begun = true; lines.Encode(located{Queues: page}) != nil {
			return nil // the client has gone
		}
	}
	_ = lines.Encode(last) // only a client that has gone makes it fail
	return nil
}

// Locate passes each page of public queues to take, until that fails.
func (c *Client) Locate(ctx context.Context, query directory.Query, take func([]directory.Queue) error) error {
	body, err := json.Marshal(query)
	if err != nil {
		return err
	}
	var outcome error // once pages have been taken, another attempt would repeat them
	err = c.retry(ctx, true, func(l *link) error {
		response, err := l.do(ctx, request{method: http.MethodPost, path: "/v1/locate", media: mediaJSON, body: body})
		if err == nil {
			defer response.Body.Close()
			outcome = readLocated(response.Body, take)
		}
		return err
	})
	return errors.Join(err, outcome)
}

func readLocated(r io.Reader, take func([]directory.Queue) error) error {
	for lines := json.NewDecoder(r); ; {
		var line located
		switch err := lines.Decode(&line); {
		case err != nil:
			return fmt.Errorf("the list of queues was cut short: %w", err)
		case line.Problem != nil:
			return line.Problem
		case line.Done:
			return nil
		}
		if err := take(line.Queues); err != nil {
			return err
		}
	}
}

func (s *Server) publish(c *call) error {
	prune := c.query.flag("prune")
	if c.query.err != nil {
		return c.query.err
	}
	done, err := s.Manager.Publish(c.request.Context(), prune)
	return reply(c, http.StatusOK, done, err)
}

// Publish brings the directory up to date with the queue manager's public queues and key.
func (c *Client) Publish(ctx context.Context, prune bool) (qm.Publication, error) {
	return exchange[qm.Publication](ctx, c, request{method: http.MethodPost, path: fmt.Sprintf("/v1/publish?prune=%t", prune)})
}
