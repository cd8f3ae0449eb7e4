package track

import (
	"net/http"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/sniff"
)

// post is an SRMP request that awaits its answer.
type post struct {
	request int
	Transmission
}

func (t *Tracker) posted(s *Session, r *sniff.Record, sent Transmission) {
	if sent.Message == nil {
		return
	}
	if s.posts = append(s.posts, post{r.HTTP.Request, sent}); len(s.posts) > unheardLimit {
		t.unobserved(s.posts[0].Message)
		s.posts = s.posts[1:]
	}
}

// answered applies an HTTP status (MC-MQSRM 3.1.7.2.5). After any but 200 and 400 the sender tries again.
func (t *Tracker) answered(s *Session, r *sniff.Record) {
	for len(s.posts) > 0 && s.posts[0].request <= r.HTTP.Request {
		p, step := s.posts[0], Step{Kind: Acknowledged, Stamp: r.Stamp, Session: s.Number}
		switch s.posts = s.posts[1:]; {
		case p.request < r.HTTP.Request:
			t.unobserved(p.Message)
		case r.HTTP.Status == http.StatusBadRequest:
			step.Kind, step.Class = Refused, r.HTTP.Class
			t.step(p.Message, step)
		case r.HTTP.Status == http.StatusOK:
			if t.step(p.Message, step); p.Message.Delivery == message.Recoverable {
				step.Kind = Stored
				t.step(p.Message, step)
			}
			for _, hooks := range t.hooks {
				if hooks.Acknowledged != nil {
					hooks.Acknowledged(s, p.Transmission, r.Stamp)
				}
			}
		}
	}
}

func (t *Tracker) endPosts(s *Session) {
	for _, p := range s.posts {
		if !s.Seen(p.From.Other()) || s.LastGap >= p.Frame {
			t.unobserved(p.Message)
		}
	}
	s.posts = nil
}

// Reason names and explains a refusal.
func (s Step) Reason() (name, meaning string) {
	if !s.Class.Negative() {
		return "HTTP 400", "the request is malformed, or its queue is missing, is of the other kind or does not admit it"
	}
	return s.Class.String(), s.Class.Explain()
}
