package engine

import (
	"cmp"
	"container/list"
	"encoding/binary"
	"math/bits"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const (
	blockWords    = 16
	blockOrdinals = 64 * blockWords
	// streamMemory is how many of a stream's latest messages are remembered: four times what the 16-bit
	// counts let a session have unacknowledged.
	streamMemory = 1 << 18
	maxBlocks    = 1 << 17 // over all streams
	historyAge   = 7 * 24 * time.Hour
	// After idMemory, as long as Windows remembers an id, a message with a later SentTime is a new one:
	// its sender was restored from a backup, or its ordinals have wrapped.
	idMemory = 30 * time.Minute
)

// streamKey names the messages from one queue manager to one destination.
type streamKey struct {
	Source      wire.GUID
	Destination destinationHash
}

type blockKey struct {
	streamKey
	Index uint32 // ordinal / blockOrdinals
}

// blockHead is stored before the words of a block that are neither all zero, at its ends, nor all ones.
type blockHead struct {
	Use        uint64 // orders the blocks by their last use
	Touched    uint32
	NewestSent uint32
	FirstWord  uint8
	Words      uint8
}

// block remembers which of a run of ordinals have come.
type block struct {
	key blockKey
	blockHead
	seen  [blockWords]uint64
	count int
	dirty bool

	stream          *stream
	inStream, inAll *list.Element
}

type stream struct {
	count  int
	blocks list.List // least recently used first
}

// history finds the duplicates among messages that are not transactional (MS-MQQB 3.1.5.8.1).
type history struct {
	blocks  map[blockKey]*block
	streams map[streamKey]*stream
	all     list.List
	latest  *block
	uses    uint64
	dirty   []*block
}

// seen records a message, and reports whether it had come before.
func (h *history) seen(s *store.Store, now uint32, m *packet.UserMessage, destination destinationHash) bool {
	ordinal := m.User.MessageID
	key := blockKey{streamKey{m.User.SourceQueueManager, destination}, ordinal / blockOrdinals}
	b := h.latest
	if b == nil || b.key != key {
		b = h.use(s, key)
	}
	if m.User.SentTime > b.NewestSent && olderThan(now, b.Touched, idMemory) && b.count > 0 {
		if word, bit := b.slot(ordinal); *word&bit != 0 {
			b.stream.count -= b.count
			b.seen, b.count = [blockWords]uint64{}, 0
		}
	}
	word, bit := b.slot(ordinal)
	if *word&bit != 0 {
		return true
	}
	*word |= bit
	b.count++
	b.stream.count++
	b.Touched, b.NewestSent = now, max(b.NewestSent, m.User.SentTime)
	if !b.dirty {
		b.dirty, h.dirty = true, append(h.dirty, b)
	}
	return false
}

func (b *block) slot(ordinal uint32) (word *uint64, bit uint64) {
	return &b.seen[ordinal%blockOrdinals/64], 1 << (ordinal % 64)
}

// use returns a block, new or not, and makes it the last to be forgotten.
func (h *history) use(s *store.Store, key blockKey) *block {
	b := h.blocks[key]
	if b == nil {
		b = &block{key: key}
		h.add(b)
		for oldest := front(&b.stream.blocks); b.stream.count-oldest.count >= streamMemory; oldest = front(&b.stream.blocks) {
			h.evict(s, oldest)
		}
		if len(h.blocks) > maxBlocks {
			h.evict(s, front(&h.all))
		}
	}
	b.stream.blocks.MoveToBack(b.inStream)
	h.all.MoveToBack(b.inAll)
	h.uses++
	b.Use, h.latest = h.uses, b
	return b
}

func front(blocks *list.List) *block { return blocks.Front().Value.(*block) }

func (h *history) add(b *block) {
	if b.stream = h.streams[b.key.streamKey]; b.stream == nil {
		b.stream = new(stream)
		h.streams[b.key.streamKey] = b.stream
	}
	b.stream.count += b.count
	b.inStream, b.inAll = b.stream.blocks.PushBack(b), h.all.PushBack(b)
	h.blocks[b.key] = b
}

func (h *history) evict(s *store.Store, b *block) {
	b.stream.count -= b.count
	b.stream.blocks.Remove(b.inStream)
	if b.stream.blocks.Len() == 0 {
		delete(h.streams, b.key.streamKey)
	}
	h.all.Remove(b.inAll)
	delete(h.blocks, b.key)
	if h.latest == b {
		h.latest = nil
	}
	b.dirty = false
	s.Delete(b.key.String())
}

// forget drops old blocks, but only from a large history: the clock may have jumped.
func (h *history) forget(s *store.Store, now uint32) {
	for h.all.Len() > maxBlocks/8 && olderThan(now, front(&h.all).Touched, historyAge) {
		h.evict(s, front(&h.all))
	}
}

func (k streamKey) append(dst []byte) []byte {
	return append(append(dst, k.Source[:]...), k.Destination[:]...)
}

func parseStreamKey(key string) (k streamKey, rest string, ok bool) {
	if len(key) < 1+len(k.Source)+len(k.Destination) {
		return k, "", false
	}
	rest = key[1:]
	rest = rest[copy(k.Source[:], rest):]
	return k, rest[copy(k.Destination[:], rest):], true
}

func (k blockKey) String() string {
	return string(binary.BigEndian.AppendUint32(k.append(append(make([]byte, 0, 40), prefixHistory...)), k.Index))
}

func (h *history) save(s *store.Store) {
	var value []byte
	for _, b := range h.dirty {
		if !b.dirty {
			continue
		}
		b.dirty = false
		words := b.seen[:0]
		if b.count < blockOrdinals {
			from, to := 0, blockWords
			for ; b.seen[from] == 0; from++ {
			}
			for ; b.seen[to-1] == 0; to-- {
			}
			b.FirstWord, words = uint8(from), b.seen[from:to]
		}
		value = binary.LittleEndian.AppendUint64(value[:0], b.Use)
		value = binary.LittleEndian.AppendUint32(value, b.Touched)
		value = binary.LittleEndian.AppendUint32(value, b.NewestSent)
		value = append(value, b.FirstWord, uint8(len(words)))
		for _, word := range words {
			value = binary.LittleEndian.AppendUint64(value, word)
		}
		s.Set(b.key.String(), value)
	}
	clear(h.dirty)
	h.dirty = h.dirty[:0]
}

func (e *Engine) loadHistory(time.Time) error {
	h := &e.history
	h.blocks, h.streams = map[blockKey]*block{}, map[streamKey]*stream{}
	headSize := binary.Size(blockHead{})
	var blocks []*block
	for key, value := range e.store.Values(prefixHistory) {
		b := new(block)
		stream, index, ok := parseStreamKey(key)
		if !ok || len(index) != 4 || decodeFixed(value, &b.blockHead) != nil ||
			int(b.FirstWord)+int(b.Words) > blockWords || len(value) != headSize+8*int(b.Words) {
			return damagedValue(key)
		}
		b.key = blockKey{stream, binary.BigEndian.Uint32([]byte(index))}
		for i := range b.seen {
			if at := i - int(b.FirstWord); b.Words == 0 {
				b.seen[i] = ^uint64(0)
			} else if at >= 0 && at < int(b.Words) {
				b.seen[i] = binary.LittleEndian.Uint64(value[headSize+8*at:])
			}
			b.count += bits.OnesCount64(b.seen[i])
		}
		blocks = append(blocks, b)
	}
	slices.SortStableFunc(blocks, func(a, b *block) int { return cmp.Compare(a.Use, b.Use) })
	for _, b := range blocks {
		h.add(b)
		h.uses = b.Use
	}
	return nil
}
