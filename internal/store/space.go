package store

import (
	"slices"
	"sort"
)

// maxRetiredPerFlush keeps the deletion of a drained backlog from holding up a commit.
const maxRetiredPerFlush = 8

// space tracks what each segment is needed for, and how far the log may grow.
type space struct {
	segments []segment // those that the durable checkpoint or the log after it may need
	dead     []uint64  // those that wait to be retired, rising
	hints    [2]int
	live     int64
	reach    uint64      // the medium has promised room through this segment
	refused  bool        // the medium lately had less room than was asked for
	pins     []*Snapshot // in the order taken
}

type segment struct {
	number uint64
	// weight is what moving everything out would cost. A record that spans
	// segments counts whole in each.
	weight int64
	stuck  bool // it has a record that compaction could not read
}

// search returns the index of the first segment with that number or a higher one.
func (sp *space) search(number uint64) int {
	for _, i := range sp.hints {
		if i < len(sp.segments) && sp.segments[i].number == number {
			return i
		}
	}
	i := sort.Search(len(sp.segments), func(i int) bool { return sp.segments[i].number >= number })
	sp.hints = [2]int{i, sp.hints[0]}
	return i
}

// segmentsOf returns the segments that a record lies in.
func (s *Store) segmentsOf(e extent) []segment {
	first, all := s.segmentOf(e.pos), s.space.segments
	i := s.space.search(first)
	return all[i:min(len(all), i+1+int(s.lastSegmentOf(e)-first))]
}

func (s *Store) retain(e extent)  { s.weigh(e, e.size()) }
func (s *Store) release(e extent) { s.weigh(e, -e.size()) }

func (s *Store) weigh(e extent, by int64) {
	if e.pos == 0 {
		return
	}
	segments := s.segmentsOf(e)
	for i := range segments {
		segments[i].weight += by
	}
	s.space.live += by
}

// bury sets aside the segments that a checkpoint, now durable, does not need.
func (s *Store) bury(freed []uint64) {
	if len(freed) == 0 {
		return
	}
	sp := &s.space
	sp.segments = slices.DeleteFunc(sp.segments, func(g segment) bool {
		_, found := slices.BinarySearch(freed, g.number)
		return found
	})
	sp.dead = append(sp.dead, freed...)
	slices.Sort(sp.dead)
}

// pinned returns how many of the dead segments a snapshot may still read. They come first.
func (s *Store) pinned() int {
	sp := &s.space
	if len(sp.pins) == 0 {
		return 0
	}
	n, _ := slices.BinarySearch(sp.dead, s.segmentOf(sp.pins[len(sp.pins)-1].head.end-1)+1)
	return n
}

func (s *Store) canRetire() bool { return s.pinned() < len(s.space.dead) }

func (s *Store) takeRetirable() []uint64 {
	n := max(s.pinned(), len(s.space.dead)-maxRetiredPerFlush)
	taken := slices.Clone(s.space.dead[n:])
	s.space.dead = s.space.dead[:n]
	return taken
}

// Room reports whether new entries of that size may be added, and sets the
// space aside. It keeps back a reserve, so that a full disk can be drained.
func (s *Store) Room(bytes int) bool {
	return s.secure(int64(bytes) + s.fullReserve())
}

// Reserve is Room for the entries that a removal causes. It may use the upper part of the reserve.
func (s *Store) Reserve(bytes int) bool {
	return s.secure(int64(bytes) + s.lowerReserve())
}

// lowerReserve is the space that removing everything could need, in any order.
// Two segments take turns to hold removals, so do two copies of the index,
// and compaction has its round to finish.
func (s *Store) lowerReserve() int64 {
	return 2*s.segmentSize() + 4*s.blockSize() + 2*s.indexSize() + 4*s.manifestSize() + s.compaction.owed
}

// fullReserve adds the upper part. That is over a segment and another index,
// because padding and pages can take so much before any of it is recycled.
func (s *Store) fullReserve() int64 {
	return s.lowerReserve() + s.segmentSize()*7/4 + 4*s.blockSize() + s.indexSize() + s.index.dirtyEntries*slotDiskSize
}

func (s *Store) indexSize() int64 { return s.index.entries*slotDiskSize + s.values.bytes }

// manifestSize estimates the next manifest.
func (s *Store) manifestSize() int64 {
	return int64(32*s.index.pages + 16*len(s.order) + 8*len(s.values.pages) + 8*len(s.space.segments))
}

// secure reports whether the log can grow by that much.
func (s *Store) secure(bytes int64) bool {
	if s.err != nil {
		return false
	}
	need := s.segmentOf(s.log.pos + position(bytes))
	if need > s.space.reach {
		s.space.reach = s.medium.Reserve(max(need, s.reserveEnd()))
		s.space.refused = s.space.refused || need > s.space.reach
	}
	return need <= s.space.reach
}

// restateReserve lets go of what is promised but no longer needed.
func (s *Store) restateReserve() {
	s.space.reach = s.medium.Reserve(s.reserveEnd())
}

// reserveEnd counts from the end of the present segment. With less in hand, a store whose disk
// others have filled would find no room even once it is empty.
func (s *Store) reserveEnd() uint64 {
	return s.segmentOf(s.startOf(s.segmentOf(s.log.pos)+1) + position(s.fullReserve()))
}

// free returns how far the log can grow within what is promised.
func (s *Store) free() int64 { return int64(s.startOf(s.space.reach+1) - s.log.pos) }
