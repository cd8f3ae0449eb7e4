package diagnose

import (
	"cmp"
	"iter"
	"maps"
	"net/netip"
	"slices"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/sniff/track"
	"github.com/msmq/msmq/wire"
)

// traffic is what went along a route.
type traffic struct {
	captured  bool      // any MSMQ packet
	message   int64     // the frame of the first user message
	source    wire.GUID // the queue manager that sent the latest
	fruitless *attempts // the latest sessions in a row that the receiver closed with nothing stored, if any
}

type target struct {
	from    netip.Addr
	to      netip.AddrPort
	refused bool
}

// attempts are tries at one thing that failed.
type attempts struct {
	count       int
	first, last capture.Stamp
	frames      []int64
}

func (a *attempts) add(at capture.Stamp) {
	if a.count++; a.count == 1 {
		a.first = at
	}
	a.last, a.frames = at, addFrames(a.frames, at.Frame)
}

func (a *attempts) merge(more *attempts) {
	if a.count == 0 {
		a.first = more.first
	}
	a.count += more.count
	a.last, a.frames = more.last, addFrames(a.frames, more.frames...)
}

// repeated reports whether the sender tried again. Without that, it may have got an answer that the capture lacks.
func (a *attempts) repeated() bool { return a.last.Time.Sub(a.first.Time) >= stream.CopyWindow }

func (a *attempts) firstFrame() int64 { return a.first.Frame }

func inFrameOrder[K comparable, V interface{ firstFrame() int64 }](table map[K]V) iter.Seq[K] {
	return slices.Values(slices.SortedFunc(maps.Keys(table), func(a, b K) int { return cmp.Compare(table[a].firstFrame(), table[b].firstFrame()) }))
}

func (d *Doctor) noteAttempt(r *sniff.Record, s *track.Session) {
	if r.Event == stream.SYN && r.From == stream.Client {
		d.sessions[s].syns.add(r.Stamp)
	}
	if r.Event != stream.End {
		delete(d.pings, route{r.Src.Addr(), r.Dst.Addr()}) // This sender does not wait for an answer.
	}
}

func (d *Doctor) neverEstablished(s *track.Session, syns *attempts) {
	refused := s.Close != nil && s.Close.By == stream.Server
	failed := entry(d.attempts, target{s.Client().Addr(), s.Server(), refused})
	if failed.merge(syns); refused {
		failed.frames = addFrames(failed.frames, s.Close.Frame)
	}
}

func (d *Doctor) failedAttempts() {
	for t := range inFrameOrder(d.attempts) {
		a, subject := d.attempts[t], t.from.String()+" > "+t.to.String()
		tries := show.Count(a.count, "SYN")
		if t.refused {
			d.report(ConnectRefused, Certain, subject, a.frames, "%s answered %s from %s with RST.", t.to, tries, t.from)
		} else if !a.repeated() {
			continue
		}
		forward := d.routes[route{t.to.Addr(), t.from}]
		switch wayBack := forward != nil && forward.message != 0 && forward.message < a.last.Frame; {
		case wayBack && d.moved(forward.source, t.to.Addr(), t.from, a.last, a.frames):
		case t.refused:
		case wayBack:
			d.report(ReturnPathBlocked, Likely, subject, append([]int64{forward.message}, a.frames...),
				"%s sends messages to %s, but %s the other way, to %s, got no answer.", t.to.Addr(), t.from, tries, t.to)
		default:
			d.report(ConnectUnanswered, Likely, subject, a.frames, "%s from %s to %s got no answer.", tries, t.from, t.to)
		}
	}
}

func (d *Doctor) ping(r *sniff.Record) {
	if r.IsPingRequest() {
		entry(d.pings, route{r.Src.Addr(), r.Dst.Addr()}).add(r.Stamp)
	}
	// An answer can come from the ping port to the ping port, where it looks like a request.
	if back := (route{r.Dst.Addr(), r.Src.Addr()}); !r.IsPingRequest() || r.Src.Port() == r.Dst.Port() && d.pings[back] != nil {
		delete(d.pings, back)
		delete(d.pings, route{back.to, back.from})
	}
}

func (d *Doctor) unansweredPings() {
	for way := range inFrameOrder(d.pings) {
		a := d.pings[way]
		if a.repeated() {
			d.report(PingUnanswered, Likely, way.from.String()+" > "+way.to.String(), a.frames,
				"%s from %s to %s got no answer, and no connection followed.", show.Count(a.count, "ping"), way.from, way.to)
		}
	}
}
