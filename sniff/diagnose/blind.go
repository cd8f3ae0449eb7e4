package diagnose

import (
	"net/netip"
	"slices"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/track"
)

// blindSpots are the frames before which something sent to a host was not captured.
type blindSpots struct {
	frames []int64 // sorted
	// beyond is the first spot that there was no room for. From it on the host counts as unwatched.
	beyond int64
}

const maxBlindSpots = 4096

func (b *blindSpots) add(frame int64) {
	if i, found := slices.BinarySearch(b.frames, frame); !found && len(b.frames) < maxBlindSpots {
		b.frames = slices.Insert(b.frames, i, frame)
	} else if !found && b.beyond == 0 {
		b.beyond = frame
	}
}

func (d *Doctor) noteBlindSpot(r *sniff.Record, s *track.Session) {
	switch {
	case r.Type == sniff.Gap, r.Type == sniff.Malformed:
		entry(d.blind, r.Dst.Addr()).add(r.Frame)
		entry(d.blind, r.Dst.Addr()).add(s.Last.Frame)
	case r.HTTP != nil && s.FromStart(r.From):
	case r.Packet != nil && s.Packets == 1 && r.Type != sniff.Establish: // The start of the connection is missing.
		entry(d.blind, s.Client().Addr()).add(s.First.Frame - 1)
		entry(d.blind, s.Server().Addr()).add(s.First.Frame - 1)
	}
	if r.Packet != nil {
		entry(d.routes, route{r.Src.Addr(), r.Dst.Addr()}).captured = true
	}
}

func (d *Doctor) resumed(at capture.Stamp) { d.breaks = append(d.breaks, at.Frame) }

// blindTo reports whether something sent to the host between two frames may be missing from the capture.
func (d *Doctor) blindTo(host netip.Addr, first, last int64) bool {
	b := d.blind[host]
	if b == nil {
		return false
	}
	i, _ := slices.BinarySearch(b.frames, first)
	return i < len(b.frames) && b.frames[i] <= last || b.beyond != 0 && b.beyond <= last
}

// wouldShowAnswer reports whether an answer to the message, up to a frame, would be in the capture.
func (d *Doctor) wouldShowAnswer(m *track.Message, until int64) bool {
	back := d.routes[route{m.Dst.Addr(), m.Src.Addr()}]
	i, _ := slices.BinarySearch(d.breaks, m.Steps[0].Frame+1)
	unbroken := i == len(d.breaks) || d.breaks[i] > until
	return back != nil && back.captured && unbroken && !d.blindTo(m.Src.Addr(), m.Steps[0].Frame, until)
}
