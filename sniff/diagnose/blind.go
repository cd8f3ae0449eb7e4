package diagnose

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/track"
)

// blindSpot is a frame before which something was not captured.
type blindSpot struct {
	frame int64
	// since is the earliest time at which this or any later spot can have begun.
	since time.Time
}

// blindSpots are where something sent to a host was not captured.
type blindSpots struct {
	spots []blindSpot // by frame
	// beyond is the first spot that there was no room for. From it on the host counts as unwatched.
	beyond int64
}

// maxBlindSpots bounds the spots of one host, and maxAllBlindSpots those of all.
const maxBlindSpots, maxAllBlindSpots = 4096, 1 << 17

func (b *blindSpots) search(frame int64) (int, bool) {
	return slices.BinarySearchFunc(b.spots, frame, func(s blindSpot, frame int64) int { return cmp.Compare(s.frame, frame) })
}

func (b *blindSpots) add(frame int64, since time.Time, room bool) {
	i, found := b.search(frame)
	if !found && len(b.spots) < maxBlindSpots && room {
		b.spots = slices.Insert(b.spots, i, blindSpot{frame, since})
		if i+1 < len(b.spots) && b.spots[i+1].since.Before(since) {
			b.spots[i].since = b.spots[i+1].since
		}
		i--
	} else if !found && (b.beyond == 0 || frame < b.beyond) {
		b.beyond = frame
	}
	for i = min(i, len(b.spots)-1); i >= 0 && b.spots[i].since.After(since); i-- {
		b.spots[i].since = since
	}
}

// between reports whether there is a spot between two frames.
func (b *blindSpots) between(first, last int64) bool {
	i, _ := b.search(first)
	return i < len(b.spots) && b.spots[i].frame <= last || b.beyond != 0 && b.beyond <= last
}

// clearFor returns for how long after a frame there is surely no spot.
func (b *blindSpots) clearFor(at capture.Stamp) time.Duration {
	if !b.between(at.Frame, captureEnd) {
		return math.MaxInt64
	}
	if i, _ := b.search(at.Frame); i < len(b.spots) {
		return b.spots[i].since.Sub(at.Time)
	}
	return 0
}

func (d *Doctor) noteBlindSpot(r *sniff.Record, s *track.Session) {
	heard := &d.sessions[s].heard[r.From]
	switch {
	case r.Type == sniff.Gap, r.Type == sniff.Malformed:
		d.blindFrom(r.Dst.Addr(), r.Frame, *heard)
		d.blindFrom(r.Dst.Addr(), s.Last.Frame, *heard)
	case r.HTTP != nil && s.FromStart(r.From):
	case r.Packet != nil && s.Packets == 1 && r.Type != sniff.Establish: // The start of the connection is missing.
		d.blindFrom(s.Client().Addr(), s.First.Frame-1, time.Time{})
		d.blindFrom(s.Server().Addr(), s.First.Frame-1, time.Time{})
	}
	if r.Packet != nil {
		*heard = r.Time
		entry(d.routes, route{r.Src.Addr(), r.Dst.Addr()}).captured = true
	}
}

func (d *Doctor) resumed(at capture.Stamp) { d.breaks.add(at.Frame-1, d.now, true) }

func (d *Doctor) blindFrom(host netip.Addr, frame int64, since time.Time) {
	if d.blind[host] == nil && len(d.blind) < maxRemembered {
		d.blind[host] = &blindSpots{}
	}
	b := d.spotsOf(host)
	before := len(b.spots)
	b.add(frame, since, d.spotCount < maxAllBlindSpots)
	d.spotCount += len(b.spots) - before
}

// spotsOf returns a host's spots. The hosts that the table has no room for share theirs, so that no gap is forgotten.
func (d *Doctor) spotsOf(host netip.Addr) *blindSpots { return cmp.Or(d.blind[host], &d.otherSpots) }

// blindTo reports whether something sent to the host between two frames may be missing from the capture.
func (d *Doctor) blindTo(host netip.Addr, first, last int64) bool {
	return d.spotsOf(host).between(first, last)
}

func (d *Doctor) showsWayBack(m *track.Message) bool {
	back := d.routes[route{m.Dst.Addr(), m.Src.Addr()}]
	return back != nil && back.captured
}

// wouldShowAnswer reports whether an answer to the message, up to a frame, would be in the capture.
func (d *Doctor) wouldShowAnswer(m *track.Message, until int64) bool {
	sent := m.Steps[0].Frame
	return d.showsWayBack(m) && !d.breaks.between(sent, until-1) && !d.blindTo(m.Src.Addr(), sent, until)
}

// watchedFor returns for how long after the message an answer would surely be in the capture.
func (d *Doctor) watchedFor(m *track.Message) time.Duration {
	if !d.showsWayBack(m) {
		return 0
	}
	return min(d.breaks.clearFor(m.Steps[0].Stamp), d.spotsOf(m.Src.Addr()).clearFor(m.Steps[0].Stamp))
}
