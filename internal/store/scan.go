package store

import (
	"iter"
	"slices"

	"github.com/msmq/msmq/internal/vfs"
)

// scanner finds what is intact in a damaged log, trusting nothing but checksums.
type scanner struct {
	*Store
	existing []uint64
	segment  []byte
	record   []byte
}

// guessHead makes up a head from the first frame of any segment.
func guessHead(m Medium, existing []uint64) (head, bool) {
	for _, number := range slices.Backward(existing) {
		b := make([]byte, frameHeaderSize)
		if m.Read(number, 0, b) != nil {
			continue
		}
		h := parseFrameHeader(b)
		if b[4] != FormatVersion || !h.valid() || h.pos != h.startOf(number) || int64(h.length) > h.segmentSize()-frameHeaderSize {
			continue
		}
		if m.Read(number, 0, resize(&b, frameHeaderSize+int(h.length))) == nil && le.Uint32(b) == h.checksum(b) {
			return head{layout: h.layout}, true
		}
	}
	return head{}, false
}

// segments yields the content of each segment from that of pos on, with zeros for what is unreadable.
func (sc *scanner) segments(pos position) iter.Seq2[position, []byte] {
	return func(yield func(position, []byte) bool) {
		at, _ := slices.BinarySearch(sc.existing, sc.segmentOf(pos))
		for _, number := range sc.existing[at:] {
			data := resize(&sc.segment, int(sc.segmentSize()))
			if sc.medium.Read(number, 0, data) != nil {
				for offset := 0; offset < len(data); offset += vfs.Alignment {
					block := data[offset:min(offset+vfs.Alignment, len(data))]
					clear(block)
					_ = sc.medium.Read(number, int64(offset), block) // What stays zero fails its checksum.
				}
			}
			if !yield(sc.startOf(number), data) {
				return
			}
		}
	}
}

// survey returns the end of the last whole commit, and where the gaps between intact frames begin.
func (sc *scanner) survey(from position) (end position, gaps []position) {
	end, run := sc.head.end, uint32(0)
	next := from
	for start, data := range sc.segments(from) {
		for pos := max(start, from); pos < start+position(len(data)); {
			b := data[pos-start:]
			h := parseFrameHeader(b)
			if !sc.owns(h, pos) || h.run < run || le.Uint32(b) != h.checksum(b) {
				pos += position(sc.blockSize())
				continue
			}
			if pos != next {
				gaps = append(gaps, next)
			}
			if pos, next, run = h.end(), h.end(), h.run; h.flags&frameLast != 0 {
				end = max(end, pos)
			}
		}
	}
	return end, slices.DeleteFunc(append(gaps, next), func(p position) bool { return p >= end })
}

// intactRecords yields the payloads of the intact records that start between from and to.
func (sc *scanner) intactRecords(from, to position) iter.Seq2[position, []byte] {
	return func(yield func(position, []byte) bool) {
		pos := from
		for start, data := range sc.segments(from) {
			for pos = max(pos, start); pos < min(to, start+position(len(data))); {
				payload := sc.recordAt(pos, data[pos-start:])
				if payload == nil {
					pos += recordHeaderSize
					continue
				}
				if !yield(pos, payload) {
					return
				}
				pos = sc.advance(pos, extent{length: uint32(len(payload))}.size())
			}
			if pos >= to {
				return
			}
		}
	}
}

// recordAt returns the payload of the record at pos, or nil. The rest of its segment is in b.
func (sc *scanner) recordAt(pos position, b []byte) []byte {
	e := extent{pos, le.Uint32(b[4:])}
	if e.length == 0 || len(b) > recordHeaderSize && (b[recordHeaderSize] < kindAppend || b[recordHeaderSize] > kindManifest) {
		return nil
	}
	if size := recordHeaderSize + int64(e.length); size <= int64(len(b)) {
		if sc.intact(pos, b[:size]) {
			return b[recordHeaderSize:size]
		}
		return nil
	}
	// Noise can claim any length. A record goes on only where a frame goes on with its commit.
	header := make([]byte, frameHeaderSize)
	for number := sc.segmentOf(pos) + 1; number <= sc.lastSegmentOf(e); number++ {
		if sc.medium.Read(number, 0, header) != nil || parseFrameHeader(header).flags&frameFirst != 0 {
			return nil
		}
	}
	payload, _ := sc.readRecord(e, &sc.record, false)
	return payload
}
