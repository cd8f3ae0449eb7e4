package store

import (
	"slices"

	"github.com/msmq/msmq/internal/vfs"
)

// keptImages is how many segments stay in memory to serve reads.
const keptImages = 3

// logWriter builds frames in memory images of the last segments.
type logWriter struct {
	pos    position   // of the next byte
	room   []byte     // the rest of the open frame's image; empty if no frame is open
	frames []position // the starts of the current commit's frames
	images []image    // of consecutive segments
	unused [][]byte
}

type image struct {
	from position // the bytes before it are only on the medium
	data []byte
}

// record logs a record whose payload is the parts, joined.
func (s *Store) record(parts ...[]byte) extent {
	if s.err != nil {
		return extent{}
	}
	if len(s.log.room) == 0 {
		s.openFrame()
	}
	e := extent{pos: s.log.pos}
	for _, p := range parts {
		e.length += uint32(len(p))
	}
	var header, padding [recordHeaderSize]byte // Flush.Write fills in the checksum.
	le.PutUint32(header[4:], e.length)
	s.put(header[:])
	for _, p := range parts {
		s.put(p)
	}
	s.put(padding[:-e.length&7])
	return e
}

func (s *Store) put(p []byte) {
	for w := &s.log; ; s.openFrame() {
		n := copy(w.room, p)
		w.room, w.pos, p = w.room[n:], w.pos+position(n), p[n:]
		if len(p) == 0 {
			return
		}
	}
}

func (s *Store) openFrame() {
	w := &s.log
	offset := s.offsetOf(w.pos)
	if offset == 0 {
		s.space.segments = append(s.space.segments, segment{number: s.segmentOf(w.pos)})
	}
	if offset == 0 || len(w.images) == 0 {
		next := image{from: w.pos}
		if n := len(w.unused); n > 0 {
			next.data = w.unused[n-1]
			w.unused = slices.Delete(w.unused, n-1, n)
		} else {
			next.data = vfs.Aligned(int(s.segmentSize()))
		}
		w.images = append(w.images, next)
	}
	w.frames = append(w.frames, w.pos)
	w.room = w.images[len(w.images)-1].data[offset+frameHeaderSize:]
	w.pos += frameHeaderSize
}

// frame is a frame in its image, with room for the header and with its padding.
type frame struct {
	frameHeader
	data []byte
}

// closeFrames ends the current commit.
func (s *Store) closeFrames() []frame {
	w := &s.log
	if len(w.frames) == 0 {
		return nil
	}
	frames := make([]frame, len(w.frames))
	for i, start := range w.frames {
		used := min(int64(w.pos-start), s.leftAfter(start))
		h := frameHeader{layout: s.layout, pos: start, run: s.head.run, length: uint32(used - frameHeaderSize)}
		frames[i] = frame{h, s.inMemory(start)[:h.end()-start]}
		clear(frames[i].data[used:])
	}
	frames[0].flags |= frameFirst
	frames[len(frames)-1].flags |= frameLast
	w.pos, w.room, w.frames = s.padded(w.pos), nil, w.frames[:0]
	return frames
}

// inMemory returns the image from p to the end of its segment, or nil if p is not in one.
func (s *Store) inMemory(p position) []byte {
	images := s.log.images
	if len(images) == 0 || p < images[0].from {
		return nil
	}
	return images[s.segmentOf(p)-s.segmentOf(images[0].from)].data[s.offsetOf(p):]
}

// releaseImages gives up synced images until keep are left. Logging never
// does so, which lets the result of Read be passed to Append.
func (s *Store) releaseImages(keep int) {
	w := &s.log
	for len(w.images) > keep && w.images[1].from <= s.synced {
		if len(w.unused) < keep-1 {
			w.unused = append(w.unused, w.images[0].data)
		}
		w.images = slices.Delete(w.images, 0, 1)
	}
}

// logRemovals ends the open record of removals. Coming late does them no
// harm, because nothing else refers to an entry once it is removed.
func (s *Store) logRemovals() {
	if len(s.removals.record) > 0 {
		s.record(s.removals.record)
		s.removals.record = s.removals.record[:0]
	}
}
