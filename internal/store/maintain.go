package store

// A tail past these limits gets a checkpoint: while busy (with the interval
// as the limit in bytes), and when quiet or closing.
const (
	busyTailChanges  = 1 << 20
	closeTailChanges = 4096
	closeTailBytes   = 512 << 10
)

// upkeep is the state of checkpointing, and the orders for the next flush.
type upkeep struct {
	changes int  // since the last checkpoint
	toWrite int  // pages to write ahead of the coming checkpoint
	settled bool // compaction gained nothing, and nothing has changed since

	checkpoint, writeHead, trim, closing bool

	checkpoints uint64
	written     int64
}

func (u *upkeep) changed() {
	u.changes++
	u.settled = false
}

func (s *Store) tailIsLong(bytes int64, changes int) bool {
	return int64(s.log.pos-s.head.tail()) >= bytes || s.upkeep.changes >= changes
}

// Maintain does one bounded step of checkpointing and compaction. The caller
// calls it before each BeginFlush, and with idle set about once a second when
// nothing else happens. If more is true, it should flush and call again soon.
func (s *Store) Maintain(idle bool) (more bool) {
	u, c := &s.upkeep, &s.compaction
	if s.err != nil {
		return false
	}
	if u.checkpoint || s.flushing != nil && s.flushing.head != nil || s.canRetire() {
		return true // The next flush changes the picture.
	}
	tight := !s.Room(0) || s.space.refused
	// Keeping pace with the writers bounds the garbage.
	budget := max(s.interval/32, int64(s.Pending()))
	if tight {
		budget = max(budget, 2*s.segmentSize())
	}
	if !c.active && u.toWrite == 0 && !u.settled {
		s.planCompaction(idle, tight)
	}
	finished := c.active && s.compact(budget)
	if u.toWrite == 0 && (finished || s.wantsCheckpoint(idle, tight)) {
		u.toWrite = 1 + s.index.dirty.len + len(s.values.dirty)
	}
	if u.toWrite > 0 {
		s.writeAhead(budget)
	}
	more = c.active || u.toWrite > 0 || u.checkpoint
	// A refusal is answered once the work that it set off is done.
	s.space.refused = s.space.refused && (more || !tight)
	if idle && !more {
		s.rest()
	}
	return more && s.err == nil
}

func (s *Store) wantsCheckpoint(idle, tight bool) bool {
	var reclaimable int64
	for _, g := range s.sealed() {
		if g.weight == 0 {
			reclaimable += s.segmentSize()
		}
	}
	if reclaimable > 4*s.interval || reclaimable > 0 && (idle || tight) {
		return true
	}
	// A checkpoint is mostly manifest when the backlog is deep, so it waits until it pays.
	floor := 4 * s.manifestSize()
	if idle && s.tailIsLong(max(closeTailBytes, floor), closeTailChanges) {
		return true
	}
	x := &s.index
	return s.tailIsLong(max(s.interval, floor), busyTailChanges) ||
		x.dirtyEntries > int64(x.limit)*int64(x.pageSize)
}

// sealed returns the segments that the log has moved on from.
func (s *Store) sealed() []segment {
	return s.space.segments[:max(0, len(s.space.segments)-1)]
}

// writeAhead writes dirty pages, so that the checkpoint itself has few left.
func (s *Store) writeAhead(budget int64) {
	u := &s.upkeep
	for limit := s.log.pos + position(budget); u.toWrite > 0 && s.log.pos < limit; u.toWrite-- {
		s.writeDirtyPage()
	}
	u.checkpoint = u.toWrite == 0
}

// rest gives back memory and spares, and records the synced end in the head,
// after which damage to the last commit cannot pass for a torn write.
func (s *Store) rest() {
	u := &s.upkeep
	u.writeHead = u.writeHead || s.head.end != s.log.pos
	u.trim = u.trim || s.medium.Spares() > int(s.reserveEnd()-s.segmentOf(s.log.pos-1))
	s.releaseImages(1)
	s.log.unused = nil
	if !s.reader.used {
		s.reader = reader{}
	}
	s.reader.used = false
}
