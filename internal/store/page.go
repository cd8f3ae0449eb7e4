package store

import (
	"math"
	"math/bits"
	"sort"
)

const (
	maxPageSize  = 512
	slotDiskSize = 37
	never        = math.MaxUint32
)

// slot is an entry in the index. It has no pointers for the collector to follow.
type slot struct {
	id, key        uint64
	pos            position
	size, deadline uint32
	class          uint16
	flags, retries uint8
	noteSize       uint8
}

func entryExtent(pos position, noteSize uint8, size uint32) extent {
	return extent{pos, entryHeaderSize + uint32(noteSize) + size}
}

func (e *slot) extent() extent { return entryExtent(e.pos, e.noteSize, e.size) }

// due returns the deadline in a form that compares: no deadline is the latest.
func (e *slot) due() uint32 {
	if e.deadline == 0 {
		return never
	}
	return e.deadline
}

// page is a run of a list's entries. This part is always in memory.
type page struct {
	*pageBody                // nil until loaded
	stored          position // zero while the page has unwritten changes
	lastID, lastKey uint64   // of the last entry added, which may be gone
	low, high       uint64   // the entries' records lie in these segments
	count, held     int32
	earliest        uint32 // no entry has an earlier deadline
	nextDue         uint32 // nor has any that is not held
}

// pageBody is the part of a page that can be evicted.
type pageBody struct {
	slots      []slot
	live, free bitmap // free is live and not held
	hint       int    // the slot last found
	queue      *pageQueue
	prev, next *page
}

func (p *page) extent() extent { return extent{p.stored, 1 + uint32(p.count)*slotDiskSize} }

func (p *page) entry(i int) Entry {
	e := p.slots[i].entry()
	e.Held = !p.free.has(i)
	return e
}

func (e *slot) entry() Entry {
	return Entry{
		ID: e.id, Key: e.key, Size: e.size, Deadline: e.deadline, Class: e.class,
		Flags: e.flags, Retries: e.retries, pos: e.pos, noteSize: e.noteSize,
	}
}

// search returns the first slot, live or not, with that ID or a higher one.
func (p *page) search(id uint64) int {
	for i := p.hint; i <= p.hint+1 && i < len(p.slots); i++ {
		if p.slots[i].id >= id && (i == 0 || p.slots[i-1].id < id) {
			p.hint = i
			return i
		}
	}
	p.hint = sort.Search(len(p.slots), func(i int) bool { return p.slots[i].id >= id })
	return p.hint
}

func (p *page) push(e slot, held bool) {
	p.live.set(len(p.slots))
	if !held {
		p.free.set(len(p.slots))
	}
	p.slots = append(p.slots, e)
}

// refill drops the slots of removed entries, then adds the live ones of next, if any.
func (p *page) refill(next *pageBody) {
	old := *p.pageBody
	p.slots, p.live, p.free = p.slots[:0], bitmap{}, bitmap{}
	for _, from := range [...]*pageBody{&old, next} {
		for i := 0; from != nil && i < len(from.slots); i++ {
			if from.live.has(i) {
				p.push(from.slots[i], !from.free.has(i))
			}
		}
	}
}

// cover widens the page's bounds to take in an entry.
func (p *page) cover(l layout, e *slot) {
	p.low, p.high = min(p.low, l.segmentOf(e.pos)), max(p.high, l.lastSegmentOf(e.extent()))
	p.earliest = min(p.earliest, e.due())
}

func (p *page) resetBounds() { p.low, p.high, p.earliest = math.MaxUint64, 0, never }

// encode appends the page's record and tightens its bounds.
func (p *page) encode(b []byte, l layout) []byte {
	p.resetBounds()
	b = append(b, kindPage)
	for i := p.live.next(0); i >= 0; i = p.live.next(i + 1) {
		e := &p.slots[i]
		p.cover(l, e)
		b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, e.id), e.key), uint64(e.pos))
		b = le.AppendUint16(le.AppendUint32(le.AppendUint32(b, e.size), e.deadline), e.class)
		b = append(b, e.flags, e.retries, e.noteSize)
	}
	return b
}

func (p *page) decode(payload []byte) {
	p.pageBody = &pageBody{slots: make([]slot, 0, p.count)}
	for b := payload[1:]; len(b) >= slotDiskSize; b = b[slotDiskSize:] {
		p.push(slot{
			id: le.Uint64(b), key: le.Uint64(b[8:]), pos: position(le.Uint64(b[16:])),
			size: le.Uint32(b[24:]), deadline: le.Uint32(b[28:]), class: le.Uint16(b[32:]),
			flags: b[34], retries: b[35], noteSize: b[36],
		}, false)
	}
}

type bitmap [maxPageSize / 64]uint64

func (b *bitmap) has(i int) bool { return b[i>>6]>>(i&63)&1 != 0 }
func (b *bitmap) set(i int)      { b[i>>6] |= 1 << (i & 63) }
func (b *bitmap) clear(i int)    { b[i>>6] &^= 1 << (i & 63) }

// next returns the first set bit from i on, or -1.
func (b *bitmap) next(i int) int {
	for ; i < maxPageSize; i = i&^63 + 64 {
		if word := b[i>>6] >> (i & 63); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return -1
}

// pageQueue is a queue of loaded pages, oldest first. A page is in at most one.
type pageQueue struct {
	first, last *page
	len         int
}

func (q *pageQueue) push(p *page) {
	p.unlink()
	p.queue, p.prev = q, q.last
	if q.last != nil {
		q.last.next = p
	} else {
		q.first = p
	}
	q.last = p
	q.len++
}

func (p *page) unlink() {
	q := p.queue
	if q == nil {
		return
	}
	if p.prev != nil {
		p.prev.next = p.next
	} else {
		q.first = p.next
	}
	if p.next != nil {
		p.next.prev = p.prev
	} else {
		q.last = p.prev
	}
	p.queue, p.prev, p.next = nil, nil, nil
	q.len--
}
