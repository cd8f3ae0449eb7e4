package sniff

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
)

// Options adjusts Decode. The zero value works.
type Options struct {
	Annotators []Annotator
	// Warn is told of frames that cannot be read at all.
	Warn func(string)
	// Idle is called several times a second during a live capture.
	Idle func() error
	// Resumed is told of each frame that has AfterBreak set.
	Resumed func(capture.Stamp)
}

// Summary describes a capture as a whole.
type Summary struct {
	// First and Last are the first frame and the last, MSMQ or not. Last has the latest time seen.
	First, Last              capture.Stamp
	Packets, Gaps, Malformed int64
}

type decoder struct {
	Options
	handle  func(*Record) error
	err     error
	summary Summary

	record Record
	packet packet.Packet

	servers     map[netip.AddrPort]bool // that speak MSMQ on another port
	lastPing    pingSeen
	buffers     list.List // of *framer, the one that has waited longest at the front
	buffered    int
	parkedCount int
}

// Decode passes each record in the source to handle, in stream order, until the source ends, handle fails or ctx is
// done. Even then it passes on what it holds, so the summary and the records so far are good whatever the error.
func Decode(ctx context.Context, source capture.Source, options Options, handle func(*Record) error) (Summary, error) {
	d := &decoder{Options: options, handle: handle, servers: map[netip.AddrPort]bool{}}
	unwrapper := capture.NewUnwrapper()
	assembler := stream.NewAssembler(d.open)
	var (
		frame   capture.Frame
		segment capture.Segment
		err     error
	)
	for err == nil && d.err == nil {
		if err = source.Next(&frame); err != nil {
			break
		}
		d.count(frame.Stamp)
		assembler.Advance(frame.Time)
		if frame.AfterBreak && d.Resumed != nil {
			d.Resumed(frame.Stamp)
		}
		switch {
		case len(frame.Data) == 0 && d.Idle != nil:
			d.err = d.Idle()
		case !unwrapper.Unwrap(&frame, &segment):
		case segment.UDP:
			d.datagram(&segment)
		default:
			assembler.Add(&segment)
		}
		err = ctx.Err()
	}
	assembler.Flush(d.summary.Last)
	for _, link := range slices.Sorted(maps.Keys(unwrapper.UnknownLinks)) {
		if d.Warn != nil {
			d.Warn(fmt.Sprintf("skipped %d frames of link type %d, which mqsniff cannot read", unwrapper.UnknownLinks[link], link))
		}
	}
	if d.err != nil || errors.Is(err, io.EOF) {
		err = d.err
	}
	return d.summary, err
}

func (d *decoder) count(at capture.Stamp) {
	s := &d.summary
	if s.First.Frame == 0 {
		s.First = at
	}
	s.Last.Frame = at.Frame
	if at.Time.After(s.Last.Time) {
		s.Last.Time = at.Time
	}
}

// emit passes on d.record.
func (d *decoder) emit() {
	switch d.record.Type {
	case TCP:
	case Gap:
		d.summary.Gaps++
	case Malformed:
		d.summary.Malformed++
	default:
		d.summary.Packets++
	}
	if d.err != nil {
		return
	}
	for _, annotate := range d.Annotators {
		annotate(&d.record)
	}
	d.err = d.handle(&d.record)
}

type pingSeen struct {
	src, dst netip.AddrPort
	ping     packet.Ping
	time     time.Time
}

func (d *decoder) datagram(s *capture.Segment) {
	if s.Src.Port() != packet.PingPort && s.Dst.Port() != packet.PingPort {
		return
	}
	r := &d.record
	*r = Record{Type: Ping, Stamp: s.Stamp, Src: s.Src, Dst: s.Dst, Raw: s.Payload}
	if r.Ping.Decode(s.Payload, nil) != nil {
		return // Other protocols use this port too, as a client's port of chance.
	}
	last := d.lastPing
	d.lastPing = pingSeen{s.Src, s.Dst, r.Ping, s.Time}
	if last.src != s.Src || last.dst != s.Dst || last.ping != r.Ping || s.Time.Sub(last.time) >= stream.CopyWindow {
		d.emit()
	}
}
