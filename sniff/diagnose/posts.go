package diagnose

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
)

// post is the latest SRMP request of a session.
type post struct {
	request int
	queue   string
	message *track.Message // nil for a stream receipt
}

// postTarget is where a host posts to: a queue, or the server's address if the answer came before the request's end.
type postTarget struct {
	from netip.Addr
	to   string
}

// failedPosts are the answers since a target last took or refused a post.
type failedPosts struct {
	attempts
	status int // the latest
}

func (d *Doctor) notePost(r *sniff.Record, s *track.Session) {
	if r.HTTP == nil || r.HTTP.Request == 0 {
		return
	}
	latest := &d.sessions[s].post
	if m := r.Message(); m != nil {
		latest.request, latest.queue = r.HTTP.Request, string(m.User.AppendQueueText(nil, &m.User.DestinationQueue))
		if r.Type != sniff.UserMessage {
			latest.message = nil
		}
	}
	if r.Type != sniff.HTTPAnswer {
		return
	}
	var p post
	if latest.request == r.HTTP.Request {
		p = *latest
	}
	server := postTarget{r.Dst.Addr(), r.Src.String()}
	target := postTarget{server.from, cmp.Or(p.queue, server.to)}
	if r.HTTP.Status <= http.StatusBadRequest { // 400 is a refusal, after which the sender goes on
		delete(d.posts, target)
		delete(d.posts, server)
		return
	}
	failed := entry(d.posts, target)
	failed.add(r.Stamp)
	if failed.status = r.HTTP.Status; p.message != nil {
		p.message.Marks |= markPostFailed
	}
}

func (d *Doctor) failingPosts() {
	for t := range inFrameOrder(d.posts) {
		f, certainty := d.posts[t], Certain
		lasted := f.last.Time.Sub(f.first.Time)
		if lasted < patience {
			if !f.repeated() || d.blindTo(t.from, f.first.Frame, captureEnd) || d.breaks.between(f.first.Frame, captureEnd) {
				continue // The post that passed may be what the capture lacks.
			}
			certainty = Likely
		}
		d.report(PostsFailing, certainty, t.from.String()+" > "+t.to, f.frames, "%d posts in a row from %s to %s failed over %s, the last with HTTP %s.",
			f.count, t.from, t.to, show.Duration(lasted), strings.TrimSpace(fmt.Sprint(f.status, " ", http.StatusText(f.status))))
	}
}

// sinceTaken returns a message's history without the posts that failed before one passed, and nil if none did.
// No OrderAck is due for those.
func sinceTaken(m *track.Message) *track.Message {
	if m.Marks&markPostFailed == 0 {
		return m
	}
	rest := *m
	for i, step := range m.Steps {
		if step.Kind > track.Resent {
			return &rest
		}
		rest.Steps = slices.Clone(m.Steps[i:])
		rest.Steps[0].Kind = track.Sent
	}
	return nil
}
