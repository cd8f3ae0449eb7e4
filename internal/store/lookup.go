package store

import (
	"iter"
	"sort"
)

// pageOf returns the first page that could hold that ID or a higher one, or len(l.pages).
func (l *List) pageOf(id uint64) int {
	for _, n := range [...]int{l.hint, 0} {
		if n < len(l.pages) && l.pages[n].lastID >= id && (n == 0 || l.pages[n-1].lastID < id) {
			return n
		}
	}
	l.hint = sort.Search(len(l.pages), func(n int) bool { return l.pages[n].lastID >= id })
	return l.hint
}

// find returns an entry's page, now loaded, and its slot. The slot is -1 if there is none.
func (l *List) find(id uint64) (n, i int) {
	n = l.pageOf(id)
	if n < len(l.pages) && l.store.loadPage(l.pages[n]) {
		p := l.pages[n]
		if i = p.search(id); i < len(p.slots) && p.slots[i].id == id && p.live.has(i) {
			return n, i
		}
	}
	return n, -1
}

// Get returns the entry with that ID.
func (l *List) Get(id uint64) (Entry, bool) {
	if n, i := l.find(id); i >= 0 {
		return l.pages[n].entry(i), true
	}
	return Entry{}, false
}

// From yields the entries with that ID or a higher one, held ones included.
func (l *List) From(id uint64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		// Each step searches anew, because the loop's body may evict the page.
		for e, ok := l.atOrAfter(id); ok && yield(e); {
			e, ok = l.atOrAfter(e.ID + 1)
		}
	}
}

func (l *List) atOrAfter(id uint64) (Entry, bool) {
	for n := l.pageOf(id); n < len(l.pages) && l.store.loadPage(l.pages[n]); n++ {
		p := l.pages[n]
		if i := p.live.next(p.search(id)); i >= 0 {
			p.hint = i
			return p.entry(i), true
		}
	}
	return Entry{}, false
}

// Before returns the last entry with a lower ID.
func (l *List) Before(id uint64) (Entry, bool) {
	for n := min(l.pageOf(id), len(l.pages)-1); n >= 0 && l.store.loadPage(l.pages[n]); n-- {
		p := l.pages[n]
		for i := p.search(id) - 1; i >= 0; i-- {
			if p.live.has(i) {
				return p.entry(i), true
			}
		}
	}
	return Entry{}, false
}

// SearchKey returns the first entry with that Key or a higher one, in a list whose keys rise.
func (l *List) SearchKey(key uint64) (Entry, bool) {
	n := sort.Search(len(l.pages), func(n int) bool { return l.pages[n].lastKey >= key })
	for ; n < len(l.pages) && l.store.loadPage(l.pages[n]); n++ {
		p := l.pages[n]
		for i := p.live.next(0); i >= 0; i = p.live.next(i + 1) {
			if p.slots[i].key >= key {
				return p.entry(i), true
			}
		}
	}
	return Entry{}, false
}
