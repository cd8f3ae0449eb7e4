package sniff

import (
	"bytes"
	"container/list"
	"errors"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/wire"
)

// binaryProtocol is MS-MQQB.
var binaryProtocol = protocol{
	starts: func(first []byte) bool { return len(first) >= signatureEnd && couldStartPacket(first) },
	open: func(c *connection, from stream.Side) reader {
		late := !c.conn.FromStart(from)
		return &framer{c: c, from: from, seeking: late, late: late, canPark: true}
	},
}

const (
	signatureStart, signatureEnd = 4, 8

	// maxBuffered bounds the incomplete packets of all connections. Past it the stalest is parked, or else given up.
	maxBuffered = 32 << 20
	// spareBuffer is the size up to which an empty buffer is kept for the next packet.
	spareBuffer = 128 << 10
	maxMarks    = 4096
)

var signature = []byte("LIOR")

func couldStartPacket(b []byte) bool {
	_, err := packet.Length(b)
	return err == nil || errors.Is(err, wire.ErrTruncated)
}

// framer cuts one direction of a session into packets, and finds the next packet after it has lost its place.
type framer struct {
	c    *connection
	from stream.Side

	pending []byte // the start of a packet, or when seeking, of what may be one
	want    int    // its whole length, once known
	skip    int    // bytes to come of a packet that has a hole

	canPark bool
	parked  *parked // instead of pending

	seeking bool
	late    bool   // the capture began in mid-stream, and no packet has been found since
	passed  int    // bytes given up since then
	marks   []mark // the frames of the pending bytes when seeking, which may turn out to hold many packets

	element *list.Element // in decoder.buffers
	charged int           // to decoder.buffered
}

// mark is the stamp of a run of pending bytes.
type mark struct {
	size int
	at   capture.Stamp
}

func (f *framer) data(b []byte, at capture.Stamp) {
	for len(b) > 0 {
		switch {
		case f.skip > 0:
			n := min(f.skip, len(b))
			f.skip, b = f.skip-n, b[n:]
		case f.parked != nil:
			b = f.addParked(b, at)
		case f.seeking:
			f.gather(b, at)
			f.seek(false)
			b = nil
		case len(f.pending) > 0:
			n := min(len(b), max(f.want, packet.BaseHeaderSize)-len(f.pending))
			f.keep(b[:n])
			if b = b[n:]; len(f.pending) >= f.want {
				f.pending = append(f.pending[:0], f.cut(f.pending, at)...)
				f.markPending(at)
			}
		default:
			f.keep(f.cut(b, at))
			f.markPending(at)
			b = nil
		}
	}
	f.account(at)
}

// cut passes on the whole packets at the start of b and returns the rest. At a malformed one it turns to seeking.
func (f *framer) cut(b []byte, at capture.Stamp) []byte {
	for f.want = 0; len(b) > 0 && !f.seeking; {
		size, err := packet.Length(b)
		switch {
		case err == nil && size > len(b):
			f.want = size
			return b
		case errors.Is(err, wire.ErrTruncated):
			return b
		case err != nil:
			f.c.emitMalformed(f.from, b, err, at)
			f.seeking, size = true, 1
		default:
			if err = f.c.packet.Decode(b[:size], nil); err == nil {
				f.c.emitPacket(f.from, b[:size], at)
			} else {
				f.c.emitMalformed(f.from, b[:size], err, at)
			}
		}
		b = b[size:]
	}
	return b
}

// markPending searches what cut left behind a malformed packet.
func (f *framer) markPending(at capture.Stamp) {
	if f.seeking {
		f.marks = append(f.marks[:0], mark{len(f.pending), at})
		f.seek(false)
	}
}

// keep appends to the pending bytes. Its room follows the bytes that came, not the size that they claim.
func (f *framer) keep(b []byte) {
	if size := len(f.pending) + len(b); size > cap(f.pending) {
		room := 2 * size
		if f.want > spareBuffer && !f.seeking {
			room = min(room, f.want)
		}
		f.pending = append(make([]byte, 0, room), f.pending...)
	}
	f.pending = append(f.pending, b...)
}

func (f *framer) gather(b []byte, at capture.Stamp) {
	f.keep(b)
	if last := len(f.marks) - 1; last >= maxMarks {
		f.marks[last] = mark{f.marks[last].size + len(b), at}
	} else {
		f.marks = append(f.marks, mark{len(b), at})
	}
}

// take removes n bytes from the front when seeking, and returns the stamp of the last.
func (f *framer) take(n int) (at capture.Stamp) {
	f.pending = f.pending[n:]
	for n > 0 {
		m := &f.marks[0]
		used := min(n, m.size)
		at, n = m.at, n-used
		if m.size -= used; m.size == 0 {
			f.marks = f.marks[1:]
		}
	}
	return at
}

// seek looks for packets in the pending bytes. The signature occurs inside packets too, so only a full parse counts.
// If no more bytes will follow, it passes over a candidate that is incomplete.
func (f *framer) seek(final bool) {
	for len(f.pending) > signatureStart && (final || len(f.pending) >= f.want) {
		f.want = 0
		start := bytes.Index(f.pending[signatureStart:], signature)
		if start < 0 {
			f.pass(max(0, len(f.pending)-signatureEnd+1))
			return
		}
		f.pass(start)
		size, _ := packet.Length(f.pending)
		err := f.c.packet.Decode(f.pending, nil)
		switch {
		case errors.Is(err, wire.ErrTruncated) && !final:
			f.want = min(size, 2*len(f.pending)) // A false start mostly shows before its claimed size has come.
			return
		case err != nil || !fills(&f.c.packet, size) || !couldStartPacket(f.pending[size:]):
			f.pass(1)
		default:
			raw := f.pending[:size]
			at := f.take(size)
			f.c.recognized()
			f.reportLateStart(at)
			f.c.emitPacket(f.from, raw, at)
			if len(f.marks) <= 1 && f.resume(at) {
				return
			}
		}
	}
}

// fills reports whether a packet's fields take up all of its size. The parser allows spare bytes, but they mark a false start.
func fills(p *packet.Packet, size int) bool {
	if p.Kind == packet.KindUserMessage {
		return len(p.Message.Unparsed) == 0
	}
	encoded, err := p.AppendBinary(nil)
	return err == nil && len(encoded) == size
}

// resume goes back to plain cutting at a packet's start, and reports whether that lasted.
func (f *framer) resume(at capture.Stamp) bool {
	if len(f.marks) > 0 {
		at = f.marks[0].at
	}
	f.seeking = false
	f.pending, f.marks = f.cut(f.pending, at), nil
	if f.seeking {
		f.marks = []mark{{len(f.pending), at}}
	}
	return !f.seeking
}

func (f *framer) pass(n int) {
	f.take(n)
	f.passed += n
}

func (f *framer) reportLateStart(at capture.Stamp) {
	if f.late && f.passed > 0 {
		f.c.emitGap(f.from, LateStart, f.passed, at)
	}
	f.late = f.late && !f.c.known
}

func (f *framer) gap(missing int, at capture.Stamp) {
	f.abandon(missing, at)
	f.c.emitGap(f.from, Lost, missing, at)
}

// abandon gives up the pending bytes, which missing bytes follow, and returns how many were the start of a packet.
// If the hole ends inside a packet of known length, the next packet's place is known too.
func (f *framer) abandon(missing int, at capture.Stamp) (begun int) {
	if f.seeking {
		f.seek(true)
	}
	if f.seeking {
		f.passed += len(f.pending)
		f.reportLateStart(at)
	} else {
		begun = len(f.pending) + f.unpark()
		f.skip += f.want - begun - missing
		f.seeking = f.skip < 0
	}
	f.pending, f.marks, f.want, f.skip = nil, nil, 0, max(f.skip, 0)
	f.release()
	return begun
}

func (f *framer) end(at capture.Stamp) {
	if begun := f.abandon(0, at); begun > 0 {
		f.c.emitGap(f.from, Unfinished, begun, at)
	}
}

// account keeps the buffers of all connections within maxBuffered.
func (f *framer) account(at capture.Stamp) {
	d := f.c.decoder
	if len(f.pending) == 0 && cap(f.pending) > spareBuffer {
		f.pending = nil
	}
	if f.seeking && len(f.pending) < signatureEnd { // The short tail would pin the buffer that it was cut from.
		f.pending = bytes.Clone(f.pending)
	}
	if f.element == nil {
		f.element = d.buffers.PushBack(f)
	}
	d.buffers.MoveToBack(f.element)
	d.buffered += cap(f.pending) - f.charged
	f.charged = cap(f.pending)
	for d.buffered > maxBuffered {
		if stalest := d.buffers.Front().Value.(*framer); stalest.park() {
			stalest.release()
		} else {
			stalest.giveUp(at)
		}
	}
}

func (f *framer) giveUp(at capture.Stamp) {
	if begun := f.abandon(0, at); begun > 0 {
		f.c.emitGap(f.from, NoRoom, begun, at)
	}
}

func (f *framer) release() {
	if f.element != nil {
		f.c.buffers.Remove(f.element)
		f.c.buffered -= f.charged
		f.element, f.charged = nil, 0
	}
}
