package store

import "slices"

// maxRemovalRecord is the size at which a record of removals is closed.
const maxRemovalRecord = 16 << 10

// ListID names a list. The caller chooses it.
type ListID uint64

// Entry describes a stored item. Key, Class and Flags are the caller's own.
type Entry struct {
	ID, Key  uint64
	Size     uint32 // of the body
	Deadline uint32 // in Unix seconds; 0 is none
	Class    uint16
	Flags    uint8
	Retries  uint8
	Held     bool

	noteSize uint8
	pos      position
}

// List is a sequence of entries in the order of their IDs.
type List struct {
	store       *Store
	id          ListID
	pages       []*page // none is empty
	count, held int
	bytes       int64
	hint        int    // the page last found
	firstFree   int    // all entries in the pages before it are held
	nextDue     uint32 // no entry that is not held has an earlier deadline
	ordered     bool   // is in store.order
}

// ID returns the list's name.
func (l *List) ID() ListID { return l.id }

// Len returns the number of entries, held ones included.
func (l *List) Len() int { return l.count }

// Bytes returns the total size of the bodies.
func (l *List) Bytes() int64 { return l.bytes }

// HeldCount returns the number of held entries.
func (l *List) HeldCount() int { return l.held }

// Append adds an entry and returns its ID, the next in the store. It sets ID
// and Size itself, ignores Held, and copies note and body. The note is at most
// 255 bytes. The caller asks Room or Reserve first.
func (l *List) Append(e Entry, note, body []byte) uint64 {
	if len(note) > maxNote {
		panic("store: a note is longer than 255 bytes")
	}
	s := l.store
	s.lastID++
	l.append(s.lastID, e, note, body)
	return s.lastID
}

func (l *List) append(id uint64, e Entry, note, body []byte) {
	added := slot{
		id: id, key: e.Key, size: uint32(len(body)), deadline: e.Deadline,
		class: e.Class, flags: e.Flags, retries: e.Retries, noteSize: uint8(len(note)),
	}
	l.logEntry(kindAppend, &added, note, body)
	l.add(&added)
}

func (l *List) logEntry(kind byte, e *slot, note, body []byte) {
	var header [entryHeaderSize]byte
	putEntryHeader(&header, kind, l.id, e)
	e.pos = l.store.record(header[:], note, body).pos
}

// add puts a logged entry into the index.
func (l *List) add(e *slot) {
	s := l.store
	if s.err != nil {
		return
	}
	p := l.lastPage()
	if p == nil {
		return
	}
	s.recount(p, 1)
	p.push(*e, false)
	p.cover(s.layout, e)
	p.lastID, p.lastKey = e.id, e.key
	l.count++
	l.bytes += int64(e.size)
	l.offer(len(l.pages)-1, e)
	s.retain(e.extent())
	s.upkeep.changed()
}

// lastPage returns the last page, loaded and with room for an entry.
func (l *List) lastPage() *page {
	s := l.store
	if n := len(l.pages); n > 0 && int(l.pages[n-1].count) < s.index.pageSize {
		p := l.pages[n-1]
		if !s.loadPage(p) {
			return nil
		}
		if len(p.slots) == s.index.pageSize && int(p.count) <= s.index.pageSize/2 {
			p.refill(nil)
		}
		if len(p.slots) < s.index.pageSize {
			return p
		}
	}
	if !l.ordered {
		if s.List(l.id).count > 0 {
			panic("store: a list was used after Drop")
		}
		s.Drop(l.id) // Any list made under this ID since l was dropped gives way.
		s.lists[l.id] = l
		s.order, l.ordered = slices.Insert(s.order, s.orderOf(l.id), l), true
	}
	p := s.index.newPage()
	l.pages = append(l.pages, p)
	return p
}

// offer notes that an entry in page n can be taken and can fall due.
func (l *List) offer(n int, e *slot) {
	l.firstFree = min(l.firstFree, n)
	if due := e.due(); due != never {
		p, s := l.pages[n], l.store
		p.nextDue, l.nextDue, s.nextDue = min(p.nextDue, due), min(l.nextDue, due), min(s.nextDue, due)
	}
}

// Remove removes an entry, held or not, and reports whether it was there.
func (l *List) Remove(id uint64) bool {
	if !l.remove(id) {
		return false
	}
	s := l.store
	if s.removals.add(l.id, id); len(s.removals.record) >= maxRemovalRecord {
		s.logRemovals()
	}
	return true
}

func (l *List) remove(id uint64) bool {
	n, i := l.find(id)
	if i < 0 {
		return false
	}
	s, p := l.store, l.pages[n]
	s.recount(p, -1)
	if !p.free.has(i) {
		p.held--
		l.held--
	}
	p.live.clear(i)
	p.free.clear(i)
	l.count--
	l.bytes -= int64(p.slots[i].size)
	s.release(p.slots[i].extent())
	s.upkeep.changed()
	if p.count == 0 {
		l.dropPage(n)
	} else if n > 0 {
		l.mergeIfSparse(n)
	}
	return true
}

// mergeIfSparse joins page n to the one before it when both are nearly empty,
// so that scattered survivors do not cost a page each.
func (l *List) mergeIfSparse(n int) {
	s, before, p := l.store, l.pages[n-1], l.pages[n]
	if int(before.count+p.count) > s.index.pageSize/4 || !s.loadPage(before) {
		return
	}
	s.recount(before, p.count)
	s.recount(p, -p.count)
	before.refill(p.pageBody)
	before.held += p.held
	before.lastID, before.lastKey = p.lastID, p.lastKey
	before.low, before.high = min(before.low, p.low), max(before.high, p.high)
	before.earliest, before.nextDue = min(before.earliest, p.earliest), min(before.nextDue, p.nextDue)
	l.firstFree = min(l.firstFree, n-1)
	l.dropPage(n)
}

func (l *List) dropPage(n int) {
	l.store.index.dropPage(l.pages[n])
	if n == 0 && len(l.pages) > 16 { // A short list slides down instead, and keeps its array.
		l.pages[0] = nil
		l.pages = l.pages[1:]
	} else {
		l.pages = slices.Delete(l.pages, n, n+1)
	}
	if l.firstFree > n {
		l.firstFree--
	}
}

// SetRetries changes an entry's Retries.
func (l *List) SetRetries(id uint64, retries uint8) {
	if s := l.store; l.setRetries(id, retries) {
		s.scratch = appendUints(append(s.scratch[:0], kindRetries), uint64(l.id), id, uint64(retries))
		s.record(s.scratch)
	}
}

func (l *List) setRetries(id uint64, retries uint8) bool {
	n, i := l.find(id)
	if i < 0 {
		return false
	}
	l.store.touch(l.pages[n])
	l.pages[n].slots[i].retries = retries
	l.store.upkeep.changed()
	return true
}
