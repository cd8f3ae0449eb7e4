package store

import (
	"iter"
	"slices"
	"sort"
	"strings"
)

// valuePageBytes is the size past which a page of values is split.
const valuePageBytes = 4096

// values is a sorted map, all in memory. It is paged so that a checkpoint writes only what changed.
type values struct {
	pages []*valuePage // none is empty
	dirty []*valuePage // may include pages since emptied
	count int
	bytes int64
}

type valuePage struct {
	items  []item
	bytes  int
	stored extent // zero while the page has unwritten changes
}

type item struct {
	key   string
	value []byte
}

// size estimates what the item takes in a record.
func (it item) size() int { return len(it.key) + len(it.value) + 4 }

// search returns the page and place where key is or belongs.
func (v *values) search(key string) (n, i int, found bool) {
	if len(v.pages) == 0 {
		return 0, 0, false
	}
	n = sort.Search(len(v.pages)-1, func(n int) bool { return v.pages[n+1].items[0].key > key })
	i, found = slices.BinarySearchFunc(v.pages[n].items, key, func(it item, key string) int { return strings.Compare(it.key, key) })
	return n, i, found
}

// Value returns the value of key. The caller must not change it.
func (s *Store) Value(key string) ([]byte, bool) {
	if n, i, found := s.values.search(key); found {
		return s.values.pages[n].items[i].value, true
	}
	return nil, false
}

// Values yields the keys that start with prefix, in order, with their values.
// The loop's body may call Set and Delete.
func (s *Store) Values(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		v := &s.values
		for n, i, _ := v.search(prefix); n < len(v.pages); {
			if i == len(v.pages[n].items) {
				n, i = n+1, 0
				continue
			}
			it := v.pages[n].items[i]
			if !strings.HasPrefix(it.key, prefix) || !yield(it.key, it.value) {
				return
			}
			found := n < len(v.pages) && i < len(v.pages[n].items) && v.pages[n].items[i].key == it.key
			if !found {
				n, i, found = v.search(it.key)
			}
			if found {
				i++
			}
		}
	}
}

// Set stores a copy of value under key.
func (s *Store) Set(key string, value []byte) {
	s.scratch = appendBytes(append(s.scratch[:0], kindSet), key)
	s.record(s.scratch, value)
	s.set(key, value)
}

func (s *Store) set(key string, value []byte) {
	v := &s.values
	it := item{key, append(make([]byte, 0, len(value)), value...)}
	n, i, found := v.search(key)
	if len(v.pages) == 0 {
		v.insertPage(0, &valuePage{})
	}
	p := v.pages[n]
	if found {
		s.resizeValues(p, 0, it.size()-p.items[i].size())
		p.items[i].value = it.value
	} else {
		s.resizeValues(p, 1, it.size())
		p.items = slices.Insert(p.items, i, it)
	}
	if half := len(p.items) / 2; p.bytes > valuePageBytes && half > 0 {
		upper := &valuePage{items: slices.Clone(p.items[half:])}
		for _, moved := range upper.items {
			upper.bytes += moved.size()
		}
		p.items, p.bytes = slices.Clone(p.items[:half]), p.bytes-upper.bytes
		v.insertPage(n+1, upper)
	}
}

func (v *values) insertPage(n int, p *valuePage) {
	v.pages, v.dirty = slices.Insert(v.pages, n, p), append(v.dirty, p)
}

// Delete removes key, if it is there.
func (s *Store) Delete(key string) {
	if s.delete(key) {
		s.scratch = appendBytes(append(s.scratch[:0], kindDelete), key)
		s.record(s.scratch)
	}
}

func (s *Store) delete(key string) bool {
	v := &s.values
	n, i, found := v.search(key)
	if !found {
		return false
	}
	p := v.pages[n]
	s.resizeValues(p, -1, -p.items[i].size())
	if p.items = slices.Delete(p.items, i, i+1); len(p.items) == 0 {
		v.pages = slices.Delete(v.pages, n, n+1)
	}
	return true
}

func (s *Store) resizeValues(p *valuePage, count, bytes int) {
	s.touchValues(p)
	p.bytes += bytes
	s.values.count += count
	s.values.bytes += int64(bytes)
	s.upkeep.changed()
}

func (s *Store) touchValues(p *valuePage) {
	if p.stored.pos != 0 {
		s.release(p.stored)
		p.stored = extent{}
		s.values.dirty = append(s.values.dirty, p)
	}
}

// writeValuePage logs the page that has been dirty for longest.
func (s *Store) writeValuePage() {
	p := s.values.dirty[0]
	s.values.dirty = s.values.dirty[1:]
	if len(p.items) == 0 {
		return
	}
	b := append(s.scratch[:0], kindValues)
	for _, it := range p.items {
		b = appendBytes(appendBytes(b, it.key), it.value)
	}
	s.scratch, p.stored = b, s.record(b)
	s.retain(p.stored)
}

func (s *Store) readValuePage(stored extent) error {
	payload, err := s.readRecord(stored, new([]byte), false)
	if err != nil {
		return err
	}
	p := &valuePage{stored: stored}
	d := decoder{rest: payload[1:]}
	for d.more() {
		it := item{string(d.bytes()), d.bytes()}
		p.items, p.bytes = append(p.items, it), p.bytes+it.size()
	}
	if d.bad || len(p.items) == 0 {
		return s.damage(stored.pos, "a page of values is malformed")
	}
	s.values.pages = append(s.values.pages, p)
	s.values.count += len(p.items)
	s.values.bytes += int64(p.bytes)
	return nil
}
