package store

// maxUnusedPages bounds the emptied pages kept for reuse.
const maxUnusedPages = 64

// index decides which pages are in memory. A loaded page is dirty, clean, or
// (when written but with held entries) in neither queue.
type index struct {
	pageSize, limit int
	dirty, clean    pageQueue
	unused          []*page
	pages, resident int
	entries         int64
	dirtyEntries    int64
}

// loadPage reports whether p is in memory, reading it if need be. It may evict any other clean page.
func (s *Store) loadPage(p *page) bool {
	if p.pageBody != nil {
		return true
	}
	if s.err == nil {
		s.fail(s.readPage(p))
	}
	return s.err == nil
}

func (s *Store) readPage(p *page) error {
	payload, err := s.readRecord(p.extent(), &s.reader.page, false)
	if err != nil {
		return err
	}
	s.index.evict(s.index.limit - 1)
	p.decode(payload)
	s.index.resident++
	s.index.clean.push(p)
	return nil
}

func (x *index) evict(keep int) {
	for x.clean.len > max(keep, 0) {
		p := x.clean.first
		p.unlink()
		p.pageBody = nil
		x.resident--
	}
}

// touch marks a loaded page as changed. It comes before any change to its count.
func (s *Store) touch(p *page) {
	if p.stored != 0 {
		s.release(p.extent())
		p.stored = 0
		s.index.dirty.push(p)
		s.index.dirtyEntries += int64(p.count)
	}
}

// recount changes the number of entries in a loaded page.
func (s *Store) recount(p *page, by int32) {
	s.touch(p)
	p.count += by
	s.index.entries += int64(by)
	s.index.dirtyEntries += int64(by)
}

// writePage logs a dirty page. Only the next manifest makes it part of a checkpoint.
func (s *Store) writePage(p *page) {
	s.scratch = p.encode(s.scratch[:0], s.layout)
	p.stored = s.record(s.scratch).pos
	s.retain(p.extent())
	s.index.dirtyEntries -= int64(p.count)
	if p.unlink(); p.held == 0 {
		s.index.clean.push(p)
		s.index.evict(s.index.limit)
	}
}

func (x *index) newPage() *page {
	var p *page
	if n := len(x.unused); n > 0 {
		p, x.unused = x.unused[n-1], x.unused[:n-1]
		*p.pageBody = pageBody{slots: p.slots[:0]}
		*p = page{pageBody: p.pageBody}
	} else {
		p = &page{pageBody: &pageBody{}}
	}
	p.resetBounds()
	p.nextDue = never
	x.pages++
	x.resident++
	x.dirty.push(p)
	return p
}

func (x *index) dropPage(p *page) {
	p.unlink()
	x.pages--
	x.resident--
	if len(x.unused) < maxUnusedPages {
		x.unused = append(x.unused, p)
	}
}
