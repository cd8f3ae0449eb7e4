package store

import (
	"cmp"
	"slices"
)

// compaction empties sparse segments in rounds. A round picks its victims,
// walks the index and logs anew whatever lies in them; the checkpoint that
// follows frees them. Until then recovery uses the old records.
type compaction struct {
	active  bool
	victims []uint64 // rising
	owed    int64    // bytes still to move
	list    ListID   // the walk is at this list
	id      uint64   // and entry

	before  int      // segments in use when the round began; 0 once it is judged
	planned position // where the log stood at the last busy planning
	moved   int64
}

// checkpointed judges a finished round by the segments now in use.
func (c *compaction) checkpointed(inUse int) (fruitless bool) {
	if c.active || c.before == 0 {
		return false
	}
	fruitless, c.before = inUse >= c.before, 0
	return fruitless
}

// planCompaction starts a round if one would pay.
func (s *Store) planCompaction(idle, tight bool) {
	c, size := &s.compaction, s.segmentSize()
	if !idle && !tight && s.segmentOf(c.planned) == s.segmentOf(s.log.pos) {
		return
	}
	c.planned = s.log.pos
	threshold, allowance := size/2, 2*size
	if tight {
		threshold, allowance = size*7/8, s.tightAllowance(idle)
	}
	var sparse []segment
	inUse := 1
	for _, g := range s.sealed() {
		if g.weight > 0 {
			if inUse++; g.weight <= threshold && !g.stuck {
				sparse = append(sparse, g)
			}
		}
	}
	// While entries are flowing, most sparse segments are about to empty by themselves.
	if !idle && !tight && int64(len(sparse))*size-weightOf(sparse) < s.interval+s.space.live/4 {
		return
	}
	slices.SortStableFunc(sparse, func(a, b segment) int { return cmp.Compare(a.weight, b.weight) })
	n := 0
	for left := allowance; n < len(sparse) && sparse[n].weight <= left; n++ {
		left -= sparse[n].weight
	}
	for ; n > 0; n /= 2 {
		round := compaction{active: true, owed: weightOf(sparse[:n]), before: inUse, planned: c.planned, moved: c.moved}
		for _, g := range sparse[:n] {
			round.victims = append(round.victims, g.number)
		}
		slices.Sort(round.victims)
		cost := round.owed
		if tight { // Otherwise there is room for the old pages to wait for a later round.
			cost += s.pagesPointingAt(&round)
		}
		pays := int64(n)*size > cost+s.manifestSize()+s.blockSize()
		if pays && cost <= allowance && (tight || s.Room(int(cost))) {
			*c = round
			return
		}
	}
}

// tightAllowance returns what a round may write when the disk is full.
func (s *Store) tightAllowance(idle bool) int64 {
	usable := s.free()
	if upper := usable - s.lowerReserve(); !idle && upper > s.segmentSize()/8 {
		usable = upper // A round must not make Reserve refuse while entries are leaving.
	}
	return usable - s.checkpointCost() - s.segmentSize()/2
}

func weightOf(segments []segment) (total int64) {
	for _, g := range segments {
		total += g.weight
	}
	return total
}

// pagesPointingAt returns the size of the stored pages that a round may have to write anew.
func (s *Store) pagesPointingAt(round *compaction) (total int64) {
	for _, l := range s.order {
		for _, p := range l.pages {
			if p.stored != 0 && round.overlaps(p.low, p.high) {
				total += p.extent().size()
			}
		}
	}
	return total
}

// checkpointCost estimates what a checkpoint would write now.
func (s *Store) checkpointCost() int64 {
	return s.index.dirtyEntries*slotDiskSize + min(s.values.bytes, int64(len(s.values.dirty))*valuePageBytes) +
		s.manifestSize() + s.blockSize()
}

// overlaps reports whether a victim is among the segments low to high.
func (c *compaction) overlaps(low, high uint64) bool {
	i, _ := slices.BinarySearch(c.victims, low)
	return i < len(c.victims) && c.victims[i] <= high
}

func (s *Store) inVictim(e extent) bool {
	return e.pos != 0 && s.compaction.overlaps(s.segmentOf(e.pos), s.lastSegmentOf(e))
}

// compact goes on with the round until the budget is spent, and reports whether it is over.
func (s *Store) compact(budget int64) bool {
	c := &s.compaction
	for _, l := range s.order[s.orderOf(c.list):] {
		if l.id != c.list {
			c.list, c.id = l.id, 0
		}
		for _, p := range l.pages[l.pageOf(c.id):] {
			if c.overlaps(p.low, p.high) || s.inVictim(p.extent()) {
				if budget = l.compactPage(p, budget); budget <= 0 {
					return false
				}
			}
		}
	}
	for _, p := range s.values.pages {
		if s.inVictim(p.stored) {
			s.touchValues(p)
		}
	}
	c.active, c.victims, c.owed = false, nil, 0
	return true
}

// compactPage moves a page's records out of the victims, and returns what is left of the budget.
func (l *List) compactPage(p *page, budget int64) int64 {
	s, c := l.store, &l.store.compaction
	if !s.loadPage(p) {
		return 0
	}
	if s.inVictim(p.extent()) {
		s.touch(p)
	}
	for i := p.live.next(p.search(c.id)); i >= 0; i = p.live.next(i + 1) {
		if budget <= 0 {
			return 0
		}
		if e := &p.slots[i]; s.inVictim(e.extent()) {
			budget -= e.extent().size()
			l.move(p, i)
		}
		c.id = p.slots[i].id + 1
	}
	c.id = p.lastID + 1
	return budget - int64(p.extent().length)
}

func (l *List) move(p *page, i int) {
	s, e := l.store, &p.slots[i]
	old := e.extent()
	if !s.secure(old.size() + int64(p.extent().length) + s.checkpointCost()) {
		return
	}
	note, body, err := s.Read(p.entry(i))
	if err != nil {
		// A copy would hide the damage under a new checksum. The entry's reader gets the error.
		segments := s.segmentsOf(old)
		for i := range segments {
			segments[i].stuck = true
		}
		return
	}
	s.touch(p)
	l.logEntry(kindMoved, e, note, body)
	s.release(old)
	s.retain(e.extent())
	p.cover(s.layout, e)
	s.compaction.owed = max(0, s.compaction.owed-old.size())
	s.compaction.moved += old.size()
}
