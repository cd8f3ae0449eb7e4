package store

import (
	"fmt"
	"hash/crc32"
)

// HeadSize is the length of a head slot.
const HeadSize = 128

const headMagic = "MSMQSTOR"

// head is the root of a store. Every version keeps the magic, checksum and
// version where they are, so that a newer store is never taken for damage.
type head struct {
	layout
	serial     uint64   // rises with each write
	run        uint32   // of the frames after end
	manifest   extent   // the checkpoint; none in a young store
	end        position // the log is synced at least to here, the end of a commit
	restoredAt position // where the log ended when it was backed up or salvaged
	clean      bool
}

// tail returns where the commits after the checkpoint start. A manifest ends its commit.
func (h head) tail() position {
	if h.manifest.pos == 0 {
		return h.startOf(1)
	}
	return h.padded(h.advance(h.manifest.pos, h.manifest.size()-1) + 1)
}

func (h head) encode() []byte {
	b := make([]byte, HeadSize)
	copy(b, headMagic)
	le.PutUint32(b[12:], FormatVersion)
	le.PutUint64(b[16:], h.serial)
	le.PutUint64(b[24:], h.salt)
	le.PutUint64(b[32:], uint64(h.end))
	le.PutUint64(b[40:], uint64(h.restoredAt))
	le.PutUint64(b[48:], uint64(h.manifest.pos))
	le.PutUint32(b[56:], h.manifest.length)
	le.PutUint32(b[60:], h.run)
	b[64], b[65] = h.segmentShift, h.blockShift
	if h.clean {
		b[66] = 1
	}
	le.PutUint32(b[8:], crc32.Checksum(b[12:], castagnoli))
	return b
}

// parseHead returns version 0 for a slot that is not intact.
func parseHead(b []byte) (h head, version uint32) {
	if len(b) != HeadSize || string(b[:8]) != headMagic || le.Uint32(b[8:]) != crc32.Checksum(b[12:], castagnoli) {
		return head{}, 0
	}
	return head{
		layout:     layout{salt: le.Uint64(b[24:]), segmentShift: b[64], blockShift: b[65]},
		serial:     le.Uint64(b[16:]),
		end:        position(le.Uint64(b[32:])),
		restoredAt: position(le.Uint64(b[40:])),
		manifest:   extent{position(le.Uint64(b[48:])), le.Uint32(b[56:])},
		run:        le.Uint32(b[60:]),
		clean:      b[66] == 1,
	}, le.Uint32(b[12:])
}

// readHead returns the newest intact slot's content and number, or ErrNoStore.
func readHead(m Medium) (newest head, slot int, err error) {
	slots, err := m.ReadHead()
	if err != nil {
		return head{}, 0, err
	}
	for i, b := range slots {
		h, version := parseHead(b)
		if version > FormatVersion {
			return head{}, 0, fmt.Errorf("%s: %w: it has format %d, and this program reads up to %d",
				m.Name(0), ErrVersion, version, FormatVersion)
		}
		if h.valid() && h.serial > newest.serial {
			newest, slot = h, i
		}
	}
	if newest.serial > 0 {
		return newest, slot, nil
	}
	segments, err := m.Segments()
	if err != nil {
		return head{}, 0, err
	}
	if slots[0] == nil && slots[1] == nil && len(segments) == 0 {
		return head{}, 0, fmt.Errorf("%s: %w", m.Name(0), ErrNoStore)
	}
	return head{}, 0, &DamageError{File: m.Name(0), Reason: "the head is missing or unreadable"}
}

// write stores h in both slots, so that damage to one costs nothing. The slot
// known to be good goes last, so that a crash always leaves one.
func (h head) write(m Medium, good int) error {
	b := h.encode()
	if err := m.WriteHead(1-good, b); err != nil {
		return err
	}
	return m.WriteHead(good, b)
}
