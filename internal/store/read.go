package store

import (
	"errors"
	"slices"
)

// The read cache holds up to 32 MiB.
const (
	chunkSize     = 128 << 10
	chunkSlotBits = 8
)

// reader caches aligned chunks of the medium. A chunk is loaded when a second
// record in it is wanted: so lists that drain together share large reads in
// any order, and scattered reads fetch no more than they need.
type reader struct {
	chunks []chunk
	body   []byte // holds what Read returned, if no image or chunk does
	page   []byte
	used   bool // since the last idle step
}

type chunk struct {
	start  position
	data   []byte
	wanted position // the chunk that would replace this one on its second use
}

// Read returns an entry's note and body. They may be passed to Append, and
// are valid until the next Read, Maintain or flush call. The entry must have
// been got since the last Maintain. Damage is a *DamageError, and does not
// stop the store.
func (s *Store) Read(e Entry) (note, body []byte, err error) {
	if e.pos == 0 {
		return nil, nil, errors.New("the entry did not come from a list")
	}
	payload, err := s.readRecord(entryExtent(e.pos, e.noteSize, e.Size), &s.reader.body, true)
	if err != nil {
		return nil, nil, err
	}
	split := entryHeaderSize + int(e.noteSize)
	return payload[entryHeaderSize:split:split], slices.Clip(payload[split:]), nil
}

// readRecord returns a record's payload, in buf if it has to be copied.
func (s *Store) readRecord(e extent, buf *[]byte, cached bool) ([]byte, error) {
	size := recordHeaderSize + int(e.length)
	if image := s.inMemory(e.pos); len(image) >= size {
		return image[recordHeaderSize:size], nil
	} else if image != nil {
		// The header is left out, because a flush may be writing its checksum.
		payload := resize(buf, int(e.length))
		for p, piece := range s.pieces(s.advance(e.pos, recordHeaderSize), payload) {
			copy(piece, s.inMemory(p))
		}
		return payload, nil
	}
	var record []byte
	if cached {
		record = s.fromChunk(e.pos, size)
	}
	if record == nil {
		record = resize(buf, size)
		for p, piece := range s.pieces(e.pos, record) {
			if err := s.readMedium(p, piece); err != nil {
				return nil, err
			}
		}
	}
	if !s.intact(e.pos, record) {
		return nil, s.damage(e.pos, "a record fails its checksum")
	}
	return record[recordHeaderSize:], nil
}

// fromChunk returns the bytes if they are in the cache or worth loading into it.
func (s *Store) fromChunk(p position, size int) []byte {
	r := &s.reader
	span := position(min(chunkSize, s.segmentSize()))
	start := p &^ (span - 1)
	from, to := int(p-start), int(p-start)+size
	if to > int(span) || size > int(span/8) {
		return nil
	}
	if r.used = true; r.chunks == nil {
		r.chunks = make([]chunk, 1<<chunkSlotBits)
	}
	c := &r.chunks[uint64(start/span)*0x9E3779B97F4A7C15>>(64-chunkSlotBits)]
	if c.start != start || len(c.data) < to {
		if c.wanted != start {
			c.wanted = start
			return nil
		}
		c.start, c.wanted = start, 0
		if s.readMedium(start, resize(&c.data, int(min(span, s.synced-start)))) != nil {
			c.start = 0 // The record itself may still be readable.
			return nil
		}
	}
	return c.data[from:to]
}

func (s *Store) readMedium(p position, buf []byte) error {
	err := s.medium.Read(s.segmentOf(p), s.offsetOf(p), buf)
	if err != nil && isMissing(err) {
		return s.damage(p, "the segment is missing or cut short")
	}
	return err
}

func resize(buf *[]byte, n int) []byte {
	*buf = slices.Grow((*buf)[:0], n)[:n]
	return *buf
}
