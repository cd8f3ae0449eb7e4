package store

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
	"math/bits"
)

// FormatVersion is the version of the format that this package writes.
const FormatVersion = 1

const (
	frameHeaderSize  = 32
	recordHeaderSize = 8
	entryHeaderSize  = 34 // with the kind
	maxNote          = 255

	frameFirst = 1 << 0 // of its commit
	frameLast  = 1 << 1
)

// The first byte of a record says what it is.
const (
	kindAppend  = 1 + iota // a new entry
	kindMoved              // compaction's copy of an entry; only a checkpoint puts it to use
	kindRemove             // many removals
	kindRetries            // an entry's new count
	kindSet
	kindDelete
	kindClearRestored
	kindPage   // a page of a list's index
	kindValues // a page of values
	kindManifest
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// position is a place in the log: segment number times segment size, plus offset.
type position uint64

// extent is a record's position and the length of its payload. The zero value is no record.
type extent struct {
	pos    position
	length uint32
}

// size returns the bytes that the record takes in the log. Records start at
// multiples of 8, so that a record header never spans two segments.
func (e extent) size() int64 { return (recordHeaderSize + int64(e.length) + 7) &^ 7 }

// layout holds what is fixed when a store is created.
type layout struct {
	salt                     uint64
	segmentShift, blockShift uint8
}

func log2(n int) uint8 { return uint8(bits.Len(uint(n)) - 1) }

func (l layout) valid() bool {
	return l.blockShift >= 9 && l.segmentShift > l.blockShift && l.segmentShift <= 28
}

func (l layout) segmentSize() int64          { return 1 << l.segmentShift }
func (l layout) blockSize() int64            { return 1 << l.blockShift }
func (l layout) segmentOf(p position) uint64 { return uint64(p) >> l.segmentShift }
func (l layout) offsetOf(p position) int64   { return int64(p) & (l.segmentSize() - 1) }
func (l layout) startOf(seg uint64) position { return position(seg << l.segmentShift) }
func (l layout) leftAfter(p position) int64  { return l.segmentSize() - l.offsetOf(p) }
func (l layout) padded(p position) position {
	return (p + position(l.blockSize()) - 1) &^ position(l.blockSize()-1)
}
func (l layout) lastSegmentOf(e extent) uint64 { return l.segmentOf(l.advance(e.pos, e.size()-1)) }

// advance returns the position n bytes on in the same commit. A commit that
// fills a segment goes on after a frame header at the start of the next.
func (l layout) advance(p position, n int64) position {
	over := n - l.leftAfter(p)
	if over < 0 {
		return p + position(n)
	}
	crossed := 1 + over/(l.segmentSize()-frameHeaderSize)
	return p + position(n+crossed*frameHeaderSize)
}

// pieces splits buf by the segments that it covers from p on.
func (l layout) pieces(p position, buf []byte) iter.Seq2[position, []byte] {
	return func(yield func(position, []byte) bool) {
		for len(buf) > 0 {
			n := min(int64(len(buf)), l.leftAfter(p))
			if !yield(p, buf[:n]) {
				return
			}
			p, buf = l.advance(p, n), buf[n:]
		}
	}
}

// recordSeed ties a record's checksum to its store and place, so that the
// old content of a recycled segment never passes for it.
func (l layout) recordSeed(p position) uint32 {
	mixed := l.salt ^ uint64(p)>>3
	return uint32(mixed) ^ uint32(mixed>>32)
}

// intact reports whether record, with its header and no padding, was written at p.
func (l layout) intact(p position, record []byte) bool {
	return le.Uint32(record) == crc32.Update(l.recordSeed(p), castagnoli, record[4:])
}

type frameHeader struct {
	layout
	flags  uint8
	pos    position
	run    uint32 // counts the times that the store was opened
	length uint32 // of the payload
}

// seal writes the header and checksum into a frame whose payload is in place.
func (h frameHeader) seal(frame []byte) {
	frame[4], frame[5], frame[6], frame[7] = FormatVersion, h.flags, h.segmentShift, h.blockShift
	le.PutUint64(frame[8:], h.salt)
	le.PutUint64(frame[16:], uint64(h.pos))
	le.PutUint32(frame[24:], h.run)
	le.PutUint32(frame[28:], h.length)
	le.PutUint32(frame, h.checksum(frame))
}

func (h frameHeader) checksum(frame []byte) uint32 {
	return crc32.Update(uint32(h.salt), castagnoli, frame[4:frameHeaderSize+h.length])
}

func (h frameHeader) end() position { return h.padded(h.pos + frameHeaderSize + position(h.length)) }

func parseFrameHeader(b []byte) frameHeader {
	return frameHeader{
		layout: layout{salt: le.Uint64(b[8:]), segmentShift: b[6], blockShift: b[7]},
		flags:  b[5],
		pos:    position(le.Uint64(b[16:])),
		run:    le.Uint32(b[24:]),
		length: le.Uint32(b[28:]),
	}
}

// putEntryHeader writes the start of a kindAppend or kindMoved record. The note and body follow.
func putEntryHeader(b *[entryHeaderSize]byte, kind byte, list ListID, e *slot) {
	b[0], b[1], b[2], b[3] = kind, e.noteSize, e.flags, e.retries
	le.PutUint16(b[4:], e.class)
	le.PutUint32(b[6:], e.deadline)
	le.PutUint64(b[10:], uint64(list))
	le.PutUint64(b[18:], e.id)
	le.PutUint64(b[26:], e.key)
}

func parseEntryRecord(pos position, b []byte) (ListID, slot, bool) {
	if len(b) < entryHeaderSize || len(b) < entryHeaderSize+int(b[1]) {
		return 0, slot{}, false
	}
	return ListID(le.Uint64(b[10:])), slot{
		id: le.Uint64(b[18:]), key: le.Uint64(b[26:]), pos: pos,
		size: uint32(len(b) - entryHeaderSize - int(b[1])), deadline: le.Uint32(b[6:]),
		class: le.Uint16(b[4:]), noteSize: b[1], flags: b[2], retries: b[3],
	}, true
}

// decoder reads varints and strings, and remembers running out of bytes.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.rest, d.bad = nil, true
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// count reads the number of items that follow, each of a byte or more.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.rest, d.bad = nil, true
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func appendUints(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

func appendBytes[T string | []byte](b []byte, v T) []byte {
	return append(appendUints(b, uint64(len(v))), v...)
}

// removals gathers removals into one record, at a byte each when they are in order.
type removals struct {
	record []byte
	list   ListID
	id     uint64
}

func (r *removals) add(list ListID, id uint64) {
	if len(r.record) == 0 {
		r.record, r.list, r.id = append(r.record, kindRemove), 0, 0
	}
	delta := int64(id - r.id)
	step := uint64(delta<<1^delta>>63) << 1 // The low bit says that a list follows.
	if list == r.list {
		r.record = binary.AppendUvarint(r.record, step)
	} else {
		r.record = appendUints(r.record, step|1, uint64(list))
	}
	r.list, r.id = list, id
}

func (d *decoder) removals() iter.Seq2[ListID, uint64] {
	return func(yield func(ListID, uint64) bool) {
		var list ListID
		for id := uint64(0); d.more(); {
			step := d.uint()
			if step&1 != 0 {
				list = ListID(d.uint())
			}
			id += step>>2 ^ -(step >> 1 & 1)
			if d.bad || !yield(list, id) {
				return
			}
		}
	}
}
