package store

import "slices"

// checkpoint logs the dirty pages and a manifest of all pages, which must end
// its commit. It returns the manifest and the segments that nothing in it needs.
func (s *Store) checkpoint() (manifest extent, freed []uint64) {
	for s.writeDirtyPage() {
	}
	s.order = slices.DeleteFunc(s.order, func(l *List) bool {
		l.ordered = l.count > 0
		return !l.ordered
	})
	s.release(s.head.manifest)
	s.scratch = s.appendManifest(s.scratch[:0])
	manifest = s.record(s.scratch)
	s.retain(manifest)
	for _, g := range s.space.segments {
		if g.weight == 0 {
			freed = append(freed, g.number)
		}
	}
	u := &s.upkeep
	u.changes, u.toWrite = 0, 0
	u.checkpoints++
	u.settled = s.compaction.checkpointed(len(s.space.segments)-len(freed)) || u.settled
	return manifest, freed
}

// writeDirtyPage reports false if there was none.
func (s *Store) writeDirtyPage() bool {
	switch {
	case len(s.values.dirty) > 0:
		s.writeValuePage()
	case s.index.dirty.len > 0:
		s.writePage(s.index.dirty.first)
	default:
		return false
	}
	return true
}

func (s *Store) appendManifest(b []byte) []byte {
	b = appendUints(append(b, kindManifest), s.lastID, uint64(s.clearedAt), uint64(s.space.live))
	needed := slices.DeleteFunc(slices.Clone(s.space.segments), func(g segment) bool { return g.weight == 0 })
	b = appendUints(b, uint64(len(needed)))
	for _, g := range needed {
		b = appendUints(b, g.number, uint64(g.weight))
	}
	b = appendUints(b, uint64(len(s.order)))
	for _, l := range s.order {
		b = appendUints(b, uint64(l.id), uint64(l.bytes), uint64(len(l.pages)))
		lastID := uint64(0)
		for _, p := range l.pages {
			// Adding 1 wraps "never" to 0, which takes one byte.
			b = appendUints(b, uint64(p.stored), uint64(p.count), p.lastID-lastID, p.lastKey, p.low, p.high-p.low, uint64(p.earliest+1))
			lastID = p.lastID
		}
	}
	b = appendUints(b, uint64(len(s.values.pages)))
	for _, p := range s.values.pages {
		b = appendUints(b, uint64(p.stored.pos), uint64(p.stored.length))
	}
	return b
}

// readManifest sets up the lists, with no page loaded, and returns where the values are.
func (s *Store) readManifest(manifest extent) (valuePages []extent, err error) {
	payload, err := s.readRecord(manifest, &s.scratch, false)
	if err != nil {
		return nil, err
	}
	d := &decoder{rest: payload[1:]}
	s.lastID, s.clearedAt, s.space.live = d.uint(), position(d.uint()), int64(d.uint())
	for range d.count() {
		s.space.segments = append(s.space.segments, segment{number: d.uint(), weight: int64(d.uint())})
	}
	for range d.count() {
		s.readListManifest(d)
	}
	for range d.count() {
		valuePages = append(valuePages, extent{position(d.uint()), uint32(d.uint())})
	}
	if d.bad || d.more() {
		return nil, s.damage(manifest.pos, "the checkpoint is malformed")
	}
	s.extendSegments(s.segmentOf(manifest.pos), s.lastSegmentOf(manifest))
	s.retain(manifest)
	return valuePages, nil
}

func (s *Store) readListManifest(d *decoder) {
	l := s.List(ListID(d.uint()))
	s.order, l.ordered = append(s.order, l), true
	l.bytes = int64(d.uint())
	pages := make([]page, d.count())
	l.pages = make([]*page, len(pages))
	lastID := uint64(0)
	for i := range pages {
		p := &pages[i]
		p.stored, p.count = position(d.uint()), int32(d.uint())
		lastID += d.uint()
		p.lastID, p.lastKey, p.low = lastID, d.uint(), d.uint()
		p.high = p.low + d.uint()
		p.earliest = uint32(d.uint()) - 1
		p.nextDue = p.earliest
		d.bad = d.bad || p.count < 1 || int(p.count) > s.index.pageSize
		l.pages[i] = p
		l.count += int(p.count)
		l.nextDue = min(l.nextDue, p.nextDue)
	}
	s.index.pages += len(pages)
	s.index.entries += int64(l.count)
	s.nextDue = min(s.nextDue, l.nextDue)
}

// extendSegments adds those of the segments first to last that lie past the table's end.
func (s *Store) extendSegments(first, last uint64) {
	sp := &s.space
	if n := len(sp.segments); n > 0 {
		first = max(first, sp.segments[n-1].number+1)
	}
	for ; first <= last; first++ {
		sp.segments = append(sp.segments, segment{number: first})
	}
}
