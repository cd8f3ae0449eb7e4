package store

import (
	"iter"
	"slices"

	"github.com/msmq/msmq/internal/vfs"
)

// load rebuilds the state from the checkpoint and the commits after it,
// without writing. It returns the last frame of the last commit.
func (s *Store) load() (last frameHeader, err error) {
	existing, err := s.medium.Segments()
	if err != nil {
		return last, err
	}
	if err := s.loadCheckpoint(existing); err != nil {
		return last, err
	}
	frames := frameReader{store: s}
	var commit []byte
	s.synced = s.head.tail()
	pos := s.synced
	for {
		h, payload, err := frames.read(pos)
		if err != nil {
			return last, err
		}
		if payload == nil || (h.flags&frameFirst != 0) != (pos == s.synced) {
			break
		}
		commit, pos = append(commit, payload...), h.end()
		if h.flags&frameLast != 0 {
			s.extendSegments(s.segmentOf(s.synced), s.segmentOf(h.pos))
			if err := s.replay(s.synced+frameHeaderSize, commit); err != nil {
				return last, err
			}
			commit, s.synced, last = commit[:0], pos, h
		}
	}
	s.log.pos, s.syncedID = s.synced, s.lastID
	return last, frames.checkTorn(pos, existing)
}

func (s *Store) loadCheckpoint(existing []uint64) error {
	if s.head.manifest.pos == 0 {
		return nil
	}
	valuePages, err := s.readManifest(s.head.manifest)
	if err != nil {
		return err
	}
	for _, g := range s.space.segments {
		if _, found := slices.BinarySearch(existing, g.number); !found {
			return s.damage(s.startOf(g.number), "the segment is missing")
		}
	}
	for _, stored := range valuePages {
		if err := s.readValuePage(stored); err != nil {
			return err
		}
	}
	return nil
}

// records yields the payloads in a commit that starts at pos, and nil for one that overruns it.
func (l layout) records(pos position, commit []byte) iter.Seq2[position, []byte] {
	return func(yield func(position, []byte) bool) {
		for len(commit) > 0 {
			var e extent
			if len(commit) >= recordHeaderSize {
				e.length = le.Uint32(commit[4:])
			}
			if e.length == 0 || e.size() > int64(len(commit)) {
				yield(pos, nil)
				return
			}
			if !yield(pos, commit[recordHeaderSize:][:e.length]) {
				return
			}
			pos, commit = l.advance(pos, e.size()), commit[e.size():]
		}
	}
}

func (s *Store) replay(start position, commit []byte) error {
	for pos, payload := range s.records(start, commit) {
		if payload == nil || !s.apply(pos, payload) {
			s.fail(s.damage(pos, "a record does not fit the log before it"))
		}
		if s.err != nil {
			return s.err
		}
	}
	return nil
}

// apply redoes a record, and reports whether it made sense.
func (s *Store) apply(pos position, payload []byte) bool {
	d := decoder{rest: payload[1:]}
	ok := true
	switch payload[0] {
	case kindAppend:
		list, e, parsed := parseEntryRecord(pos, payload)
		if ok = parsed && e.id > s.lastID; ok {
			s.lastID = e.id
			s.List(list).add(&e)
		}
	case kindRemove:
		for list, id := range d.removals() {
			ok = s.List(list).remove(id) && ok
		}
	case kindRetries:
		ok = s.List(ListID(d.uint())).setRetries(d.uint(), uint8(d.uint()))
	case kindSet:
		key := d.bytes()
		s.set(string(key), d.rest)
	case kindDelete:
		ok = s.delete(string(d.bytes()))
	case kindClearRestored:
		s.clearedAt = pos
	case kindMoved, kindPage, kindValues, kindManifest: // The head never came to point at them.
	default:
		ok = false
	}
	return ok && !d.bad
}

// resume makes what load found durable, and starts a new run.
func (s *Store) resume(last frameHeader, goodSlot int) error {
	if s.synced > s.head.end {
		// Only the last frame can be unsynced. It is written again, because
		// after a failed sync the system may hold it in memory as if stored.
		f := frame{last, vfs.Aligned(int(last.end() - last.pos))}
		if err := s.readMedium(f.pos, f.data); err != nil {
			return err
		}
		if le.Uint32(f.data) != f.checksum(f.data) {
			return s.damage(f.pos, "a frame changed while it was being read")
		}
		if err := f.write(s.medium); err != nil {
			return err
		}
	}
	// The new run number disowns the frames of an unfinished commit.
	h := &s.head
	h.serial, h.run, h.end, h.clean = h.serial+1, h.run+1, s.synced, false
	if err := h.write(s.medium, goodSlot); err != nil {
		return err
	}
	existing, err := s.medium.Segments()
	if err != nil {
		return err
	}
	for _, number := range existing {
		if i := s.space.search(number); i == len(s.space.segments) || s.space.segments[i].number != number {
			if err := s.medium.Retire(number); err != nil {
				return err
			}
		}
	}
	return nil
}

// frameReader reads frames through a window, so that small ones share a read.
type frameReader struct {
	store  *Store
	start  position
	window []byte
}

// bytes returns n bytes of one segment.
func (r *frameReader) bytes(pos position, n int64) ([]byte, error) {
	if pos < r.start || pos+position(n) > r.start+position(len(r.window)) {
		r.start = pos
		size := min(max(n, 64<<10), r.store.leftAfter(pos))
		if err := r.store.readMedium(pos, resize(&r.window, int(size))); err != nil {
			r.window = r.window[:0]
			return nil, err
		}
	}
	return r.window[pos-r.start:][:n], nil
}

// header reports whether the bytes at pos look like the start of a frame of this log.
func (r *frameReader) header(pos position) (frameHeader, bool, error) {
	s := r.store
	b, err := r.bytes(pos, frameHeaderSize)
	if err != nil {
		return frameHeader{}, false, err
	}
	h := parseFrameHeader(b)
	return h, s.owns(h, pos), nil
}

// owns reports whether a header found at pos belongs there. Past the head's
// end, a frame of an earlier run is from a commit that was discarded.
func (s *Store) owns(h frameHeader, pos position) bool {
	return h.layout == s.layout && h.pos == pos && (pos < s.head.end || h.run >= s.head.run) &&
		int64(h.length) <= s.leftAfter(pos)-frameHeaderSize
}

// read returns the frame at pos, with a nil payload if there is no intact one.
func (r *frameReader) read(pos position) (frameHeader, []byte, error) {
	s := r.store
	if s.offsetOf(pos) == 0 && pos >= s.head.end {
		existing, err := s.medium.Segments()
		if err != nil || !slices.Contains(existing, s.segmentOf(pos)) {
			return frameHeader{}, nil, err
		}
	}
	h, ok, err := r.header(pos)
	if !ok {
		return h, nil, err
	}
	b, err := r.bytes(pos, frameHeaderSize+int64(h.length))
	if err != nil || le.Uint32(b) != h.checksum(b) {
		return h, nil, err
	}
	return h, b[frameHeaderSize:], nil
}

// checkTorn makes sure that the log may end at bad, where no intact frame is.
// One frame is written at a time, so a later one proves that this one was synced.
func (r *frameReader) checkTorn(bad position, existing []uint64) error {
	s := r.store
	if s.synced < s.head.end {
		return s.damage(bad, "a synced frame fails its checksum")
	}
	if s.head.clean {
		return nil
	}
	for _, number := range existing {
		for pos := max(s.startOf(number), bad+position(s.blockSize())); s.segmentOf(pos) == number; pos += position(s.blockSize()) {
			if _, later, err := r.header(pos); err != nil {
				return err
			} else if later {
				return s.damage(bad, "a frame is missing or fails its checksum, and later ones exist")
			}
		}
	}
	return nil
}
