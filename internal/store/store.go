// Package store keeps a queue manager's messages and state: ordered lists of
// entries and a sorted map of small values, in one checksummed log.
//
//	head     two slots: format version, salt, checkpoint, synced end
//	segment  frame frame frame ...                  (each padded to a block)
//	frame    crc version flags sizes salt position run length | records
//	record   crc length | kind ...                  (may go on in the next segment)
//
// Changes take effect in memory at once. All changes between two calls of
// [Store.BeginFlush] form one commit, which a crash keeps or loses whole.
// docs/storage.md describes the format and recovery.
//
// A Store has no goroutines, locks or clock, and behaves the same on every
// run. Its caller holds one lock around every call except [Flush.Write] and
// [Snapshot.WriteTo].
package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Options tunes a store. The zero value works.
type Options struct {
	// SegmentSize is a power of two up to 256 MiB, fixed at creation. Default 16 MiB.
	SegmentSize int
	// BlockSize is the unit of writing, fixed at creation: a power of two
	// from 512 to half a segment. Default 4096.
	BlockSize int
	// CheckpointInterval is how many bytes are logged between checkpoints, and
	// so about the most that a start replays. Default four segments.
	CheckpointInterval int
	// ResidentPages limits the index pages kept in memory beyond those with
	// changed or held entries. A page takes up to 20 KiB. Default 2048.
	ResidentPages int
	// Salt supplies a new store's secret. Default crypto/rand.
	Salt io.Reader
}

func (o Options) newHead() (head, error) {
	segment, block := cmp.Or(o.SegmentSize, 16<<20), cmp.Or(o.BlockSize, 4096)
	l := layout{segmentShift: log2(segment), blockShift: log2(block)}
	if !l.valid() || l.segmentSize() != int64(segment) || l.blockSize() != int64(block) {
		return head{}, fmt.Errorf("segment size %d and block size %d must be powers of two with 512 <= block < segment <= 256 MiB", segment, block)
	}
	var salt [8]byte
	if _, err := io.ReadFull(cmp.Or(o.Salt, rand.Reader), salt[:]); err != nil {
		return head{}, err
	}
	l.salt = le.Uint64(salt[:])
	return head{layout: l, end: l.startOf(1), clean: true}, nil
}

// Store is an open store.
type Store struct {
	layout
	medium   Medium
	head     head // as last written
	interval int64
	err      error
	wasClean bool

	log      logWriter
	removals removals
	reader   reader
	scratch  []byte // for encoding records

	lists     map[ListID]*List
	order     []*List // those with entries, and those emptied since the last checkpoint, by ID
	index     index
	values    values
	lastID    uint64
	nextDue   uint32   // no entry that is not held has an earlier deadline
	clearedAt position // of the last kindClearRestored record

	epoch, syncedEpoch uint64
	syncedID           uint64
	synced             position
	flushing           *Flush

	space      space
	upkeep     upkeep
	compaction compaction
}

func newStore(m Medium, h head, o Options) *Store {
	m.SetSegmentSize(h.segmentSize())
	return &Store{
		layout:   h.layout,
		medium:   m,
		head:     h,
		interval: cmp.Or(int64(o.CheckpointInterval), 4*h.segmentSize()),
		wasClean: h.clean,
		lists:    map[ListID]*List{},
		index: index{
			pageSize: int(min(maxPageSize, max(8, h.segmentSize()/256))),
			limit:    cmp.Or(o.ResidentPages, 2048),
		},
		nextDue: never,
		epoch:   1,
	}
}

// Open opens the store on m, or creates one if m has never held any. It trims
// a torn tail and returns a *DamageError for any other damage that it meets.
// The store owns m; if Open fails, it closes m.
func Open(m Medium, o Options) (*Store, error) {
	s, err := open(m, o)
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return s, nil
}

func open(m Medium, o Options) (*Store, error) {
	h, slot, err := readHead(m)
	if errors.Is(err, ErrNoStore) {
		h, err = o.newHead()
	}
	if err != nil {
		return nil, err
	}
	s := newStore(m, h, o)
	last, err := s.load()
	if err != nil {
		return nil, err
	}
	return s, s.resume(last, slot)
}

// Close commits what is pending, marks the store clean and closes the medium.
// No flush may be in progress. After a failure it only closes, and returns Err.
func (s *Store) Close() error {
	if errors.Is(s.err, ErrClosed) {
		return nil
	}
	if s.flushing != nil {
		s.fail(errors.New("the store was closed during a flush"))
	}
	// A short tail is quicker to replay than a large manifest is to write.
	s.upkeep.checkpoint = s.upkeep.checkpoint || s.tailIsLong(closeTailBytes, closeTailChanges)
	for s.Dirty() {
		s.flush()
	}
	s.upkeep.trim, s.upkeep.writeHead, s.upkeep.closing = true, true, true
	s.flush()
	err := errors.Join(s.err, s.medium.Close())
	s.err = ErrClosed
	return err
}

// Err returns the failure that stopped the store: a failed write or sync, or
// an index page that could not be read. From then on nothing is written, and
// lookups may miss entries.
func (s *Store) Err() error { return s.err }

func (s *Store) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *Store) damage(p position, reason string) *DamageError {
	return &DamageError{File: s.medium.Name(s.segmentOf(p)), Offset: s.offsetOf(p), Reason: reason}
}

// Clean reports whether the store is new or its last run ended with Close.
func (s *Store) Clean() bool { return s.wasClean }

// Restored reports whether the store is a backup or a salvaged copy, whose
// original may have gone on to use further identifiers.
func (s *Store) Restored() bool { return s.head.restoredAt > s.clearedAt }

// ClearRestored makes Restored false, as part of the current commit.
func (s *Store) ClearRestored() {
	if s.Restored() {
		s.clearedAt = s.record([]byte{kindClearRestored}).pos
	}
}

// LastID returns the highest entry ID assigned so far.
func (s *Store) LastID() uint64 { return s.lastID }

// List returns the list with that ID, which is empty if it was never used.
// The pointer stays valid until Drop.
func (s *Store) List(id ListID) *List {
	l := s.lists[id]
	if l == nil {
		l = &List{store: s, id: id, nextDue: never}
		s.lists[id] = l
	}
	return l
}

// Lists returns the lists that have entries, by rising ID.
func (s *Store) Lists() []*List {
	return slices.DeleteFunc(slices.Clone(s.order), func(l *List) bool { return l.count == 0 })
}

// Drop forgets a list if it is empty.
func (s *Store) Drop(id ListID) {
	l := s.lists[id]
	if l == nil || l.count > 0 {
		return
	}
	delete(s.lists, id)
	if l.ordered {
		at := s.orderOf(id)
		s.order, l.ordered = slices.Delete(s.order, at, at+1), false
	}
}

func (s *Store) orderOf(id ListID) int {
	at, _ := slices.BinarySearchFunc(s.order, id, func(l *List, id ListID) int { return cmp.Compare(l.id, id) })
	return at
}

// Stats describes a store's size.
type Stats struct {
	Segments, Spares int
	DiskBytes        int64 // of segments and spares
	LiveBytes        int64 // of the records still needed
	Entries          int64
	Values           int
	Pages            int // of the index
	ResidentPages    int
	Checkpoints      uint64 // since Open, like the next two
	MovedBytes       int64  // by compaction
	WrittenBytes     int64
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	segments, spares := len(s.space.segments)+len(s.space.dead), s.medium.Spares()
	return Stats{
		Segments: segments, Spares: spares,
		DiskBytes: int64(segments+spares) * s.segmentSize(), LiveBytes: s.space.live,
		Entries: s.index.entries, Values: s.values.count,
		Pages: s.index.pages, ResidentPages: s.index.resident,
		Checkpoints: s.upkeep.checkpoints, MovedBytes: s.compaction.moved, WrittenBytes: s.upkeep.written,
	}
}
