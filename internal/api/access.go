package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
)

// access is what a route does.
type access uint8

const (
	look    access = iota // reads the queues that it names
	use                   // changes their messages
	monitor               // reads about the whole queue manager
	measure               // reads the metrics
	manage                // changes queues, outgoing queues or tokens
)

// Grant is what a token may do. With no limit it may do everything, as the socket may.
type Grant struct {
	Name     string `json:"name"`
	ReadOnly bool   `json:"read_only,omitempty"`
	// MetricsOnly allows /metrics, and no route of the API.
	MetricsOnly bool `json:"metrics_only,omitempty"`
	// Queues, unless empty, are the only local queues and remote destinations that it may use, with their
	// subqueues and journals.
	Queues  []string  `json:"queues,omitempty"`
	Created time.Time `json:"created,omitzero"`
}

type grantKey struct{}

func grantOf(ctx context.Context) Grant {
	grant, _ := ctx.Value(grantKey{}).(Grant) // only the socket's requests have none
	return grant
}

// Protected serves the API to requests that bear a token, after Tokens.Enable. It answers no CORS
// preflight, so a browser lets no other site's page send the header.
func (s *Server) Protected() http.Handler { return s.RequireToken(s.mux) }

// ProtectMetrics lets through the requests whose token may read the metrics.
func (s *Server) ProtectMetrics(metrics http.Handler) http.Handler {
	return s.RequireToken(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := grantOf(r.Context()).permit(measure, ""); err != nil {
			writeProblem(w, err)
			return
		}
		metrics.ServeHTTP(w, r)
	}))
}

// RequireToken lets through the requests that bear any valid token, and refuses the others.
func (s *Server) RequireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		stored, known := s.Tokens.grant(strings.TrimSpace(token))
		if known && strings.EqualFold(scheme, "Bearer") {
			ctx, cancel := context.WithCancel(context.WithValue(r.Context(), grantKey{}, stored.Grant))
			defer cancel()
			cancelOn(ctx, stored.revoked, cancel) // which ends its long polls and attachments
			next.ServeHTTP(w, r.WithContext(ctx))
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="msmq"`)
		if strings.EqualFold(scheme, "Bearer") {
			writeProblem(w, errUnauthorized.because("the token is unknown or was revoked"))
			return
		}
		writeProblem(w, errUnauthorized.because(`send "Authorization: Bearer TOKEN"; the first token is in the file %q in the server's data directory`, TokenFile))
	})
}

// permit checks an access and, unless it is empty, the name of a queue or destination.
func (g Grant) permit(a access, name string) error {
	switch {
	case g.MetricsOnly && a != measure:
		return errForbidden.because("token %q is limited to /metrics", g.Name)
	case g.ReadOnly && (a == use || a == manage):
		return errForbidden.because("token %q is read-only", g.Name)
	case len(g.Queues) > 0 && (a == monitor || a == measure || a == manage):
		return errForbidden.because("token %q is limited to the messages of %s", g.Name, strings.Join(g.Queues, ", "))
	case name != "" && !g.covers(name):
		return errForbidden.because("token %q is limited to %s, and cannot use %s", g.Name, strings.Join(g.Queues, ", "), name)
	}
	return nil
}

// covers goes by spelling, so a queue's other names, such as its PRIVATE= one, need grants of their own.
func (g Grant) covers(names string) bool {
	if len(g.Queues) == 0 {
		return true
	}
	for name := range strings.SplitSeq(names, ",") {
		own, parent, err := queueKeys(name)
		if err != nil || !slices.ContainsFunc(g.Queues, func(granted string) bool {
			key, _, _ := queueKeys(granted) // checked when the token was made
			return key == own || key == parent
		}) {
			return false
		}
	}
	return true
}

func (g Grant) checkQueues() error {
	if g.Queues != nil && len(g.Queues) == 0 {
		return errInvalid.because("queues is an empty list; leave it out for a token that may use every queue")
	}
	if g.MetricsOnly && g.Queues != nil {
		return errInvalid.because("the metrics are about all queues, so a token for them cannot be limited to some")
	}
	for _, name := range g.Queues {
		if _, _, err := queueKeys(name); err != nil {
			return errInvalid.because("%v", err)
		}
	}
	return nil
}

// queueKeys returns comparable forms of a name, with and without its subqueue.
func queueKeys(name string) (own, parent string, err error) {
	if packet.IsFormatName(name) {
		f, err := packet.ParseFormatName(name)
		own, f.Path.Subqueue = f.Key(), ""
		return own, f.Key(), err
	}
	p, err := packet.ParsePathName(name)
	own, p.Path.Subqueue = p.Key(), ""
	return own, p.Key(), err
}

func (s *Server) showGrant(c *call) error { return reply(c, http.StatusOK, c.grant, nil) }
