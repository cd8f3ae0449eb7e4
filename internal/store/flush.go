package store

import (
	"fmt"
	"hash/crc32"
)

// Flush is one commit on its way to the medium.
type Flush struct {
	medium Medium
	epoch  uint64
	lastID uint64
	end    position
	frames []frame
	head   *head    // to write after the frames
	retire []uint64 // segments that the durable checkpoint does not need
	freed  []uint64 // segments that this commit's checkpoint does not need
	extra  int      // spares to keep beyond the reserve
	trim   bool
}

// Epoch returns the epoch that changes now belong to. The first is 1.
func (s *Store) Epoch() uint64 { return s.epoch }

// Synced returns the last durable epoch.
func (s *Store) Synced() uint64 { return s.syncedEpoch }

// SyncedID returns the highest durable entry ID.
func (s *Store) SyncedID() uint64 { return s.syncedID }

// Pending returns the bytes logged but not yet synced.
func (s *Store) Pending() int { return int(s.log.pos-s.synced) + len(s.removals.record) }

// Dirty reports whether a flush has anything to do.
func (s *Store) Dirty() bool {
	u := &s.upkeep
	return s.err == nil && (len(s.log.frames) > 0 || len(s.removals.record) > 0 ||
		u.checkpoint || u.writeHead || u.trim || s.canRetire())
}

// BeginFlush ends the current epoch. The caller then calls Write without the
// lock, and EndFlush with it. The result is nil if there is nothing to do, if
// the store has failed, or if a flush is in progress.
func (s *Store) BeginFlush() *Flush {
	if s.flushing != nil || !s.Dirty() {
		return nil
	}
	u := &s.upkeep
	f := &Flush{medium: s.medium, epoch: s.epoch, lastID: s.lastID, retire: s.takeRetirable()}
	h := s.head
	s.logRemovals()
	if u.checkpoint {
		h.manifest, f.freed = s.checkpoint()
	}
	f.frames = s.closeFrames()
	f.end = s.log.pos
	// The head names the newest segment, so that its loss cannot pass for a shorter log.
	if u.checkpoint || u.writeHead || s.segmentOf(f.end-1) != s.segmentOf(h.end-1) {
		h.serial, h.end, h.clean = h.serial+1, f.end, u.closing
		f.head = &h
	}
	if f.trim = u.trim || len(f.retire) > 0; f.trim {
		s.restateReserve()
	}
	if !u.trim {
		f.extra = int(s.interval/s.segmentSize()) + 2 // The next interval will want them.
	}
	u.checkpoint, u.writeHead, u.trim = false, false, false
	s.epoch++
	s.flushing = f
	return f
}

// Write makes the commit durable. It is called without the lock.
func (f *Flush) Write() error {
	for _, number := range f.retire {
		if err := f.medium.Retire(number); err != nil {
			return fmt.Errorf("recycle %s: %w", f.medium.Name(number), err)
		}
	}
	sealRecords(f.frames)
	for _, fr := range f.frames {
		fr.seal(fr.data)
		if err := fr.write(f.medium); err != nil {
			return err
		}
	}
	if f.head != nil {
		if err := f.head.write(f.medium, 0); err != nil {
			return fmt.Errorf("write %s: %w", f.medium.Name(0), err)
		}
	}
	if f.trim {
		_ = f.medium.Trim(f.extra) // The commit is safe, and the next start finds any spare left behind.
	}
	return nil
}

func (f frame) write(m Medium) error {
	if err := m.Write(f.segmentOf(f.pos), f.offsetOf(f.pos), f.data); err != nil {
		return fmt.Errorf("write %s: %w", m.Name(f.segmentOf(f.pos)), err)
	}
	return nil
}

// sealRecords fills in the checksums of one commit's records.
func sealRecords(frames []frame) {
	var (
		field []byte // where the current record's checksum goes
		sum   uint32
		left  int // of the bytes that it covers
	)
	for _, f := range frames {
		data := f.data[:frameHeaderSize+f.length]
		for at := frameHeaderSize; at < len(data); {
			if left == 0 {
				field, sum = data[at:], f.recordSeed(f.pos+position(at))
				at += 4
				left = 4 + int(le.Uint32(data[at:]))
			}
			n := min(left, len(data)-at)
			sum = crc32.Update(sum, castagnoli, data[at:at+n])
			if left -= n; left == 0 {
				le.PutUint32(field, sum)
			}
			at = (at + n + 7) &^ 7
		}
	}
}

// EndFlush takes the result of Write. A failure stops the store for good,
// because a second sync may report success for data that the first one lost.
func (s *Store) EndFlush(f *Flush, err error) {
	s.flushing = nil
	if err != nil {
		s.fail(err)
		return
	}
	s.upkeep.written += int64(f.end - s.synced)
	s.syncedEpoch, s.syncedID, s.synced = f.epoch, f.lastID, f.end
	if f.head != nil {
		s.head = *f.head
	}
	s.bury(f.freed)
	s.releaseImages(keptImages)
}

// flush commits without leaving the caller's lock.
func (s *Store) flush() {
	if f := s.BeginFlush(); f != nil {
		s.EndFlush(f, f.Write())
	}
}
