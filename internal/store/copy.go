package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/msmq/msmq/internal/vfs"
)

// copyBytes is how much a copy reads and writes at a time.
const copyBytes = 1 << 20

// Snapshot is a store as of its last durable commit.
type Snapshot struct {
	store    *Store
	head     head
	segments []uint64
}

// Snapshot keeps the segments of the last durable commit from being recycled until Release.
func (s *Store) Snapshot() *Snapshot {
	snap := &Snapshot{store: s, head: s.head}
	snap.head.end, snap.head.restoredAt, snap.head.clean = s.synced, s.synced, false
	for _, g := range s.space.segments {
		if s.startOf(g.number) < s.synced {
			snap.segments = append(snap.segments, g.number)
		}
	}
	s.space.pins = append(s.space.pins, snap)
	return snap
}

// Release ends the snapshot. It is called with the lock.
func (snap *Snapshot) Release() {
	sp := &snap.store.space
	sp.pins = slices.DeleteFunc(sp.pins, func(p *Snapshot) bool { return p == snap })
}

// WriteTo copies the snapshot to an empty medium and verifies the copy, which
// is Restored. It is called without the lock, and leaves the medium open.
func (snap *Snapshot) WriteTo(to Medium) error {
	if err := requireEmpty(to); err != nil {
		return err
	}
	s, h := snap.store, snap.head
	to.SetSegmentSize(h.segmentSize())
	buf := vfs.Aligned(int(min(copyBytes, h.segmentSize())))
	for _, number := range snap.segments {
		end := min(h.startOf(number+1), h.end)
		for pos := h.startOf(number); pos < end; pos += position(len(buf)) {
			piece := buf[:min(position(len(buf)), end-pos)]
			if err := s.readMedium(pos, piece); err != nil {
				return err
			}
			if err := to.Write(number, h.offsetOf(pos), piece); err != nil {
				return err
			}
		}
	}
	// The head comes last, so that an interrupted copy never opens.
	if err := h.write(to, 0); err != nil {
		return err
	}
	report, err := Verify(to)
	if err == nil && len(report.Problems) > 0 {
		err = fmt.Errorf("the copy is not sound, so verify the original: %w", report.Problems[0])
	}
	return err
}

// Copy copies a store that is not open to an empty medium, for a move: the
// copy is not Restored, so the original must not be used again. It leaves both media open.
func Copy(from, to Medium) error {
	s, err := inspect(from)
	if err != nil {
		return err
	}
	snap := s.Snapshot()
	snap.head.restoredAt, snap.head.clean = s.head.restoredAt, s.head.clean
	return snap.WriteTo(to)
}

// inspect loads a store without writing to it.
func inspect(m Medium) (*Store, error) {
	h, _, err := readHead(m)
	if err != nil {
		return nil, err
	}
	s := newStore(m, h, Options{})
	_, err = s.load()
	return s, err
}

func requireEmpty(m Medium) error {
	_, _, err := readHead(m)
	switch {
	case errors.Is(err, ErrNoStore):
		return nil
	case err == nil || isDamage(err):
		return fmt.Errorf("%s: %w", m.Name(0), ErrNotEmpty)
	}
	return err
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*DamageError](err)
	return ok
}
