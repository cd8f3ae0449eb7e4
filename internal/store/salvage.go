package store

import (
	"cmp"
	"fmt"
	"slices"
)

// Salvage copies what can be read of a damaged store to an empty medium, and
// lists what cannot. It never writes to the original, and leaves both media
// open. The copy is Restored, and opens only once it is complete.
//
// Where the index or a removal is lost, Salvage rebuilds from the records
// themselves, so an entry or value that was removed may come back.
func Salvage(from, to Medium) (Report, error) {
	if err := requireEmpty(to); err != nil {
		return Report{}, err
	}
	v := &salvager{retries: map[uint64]uint8{}, report: Report{Copied: map[ListID]int{}}}
	if err := v.start(from); err != nil {
		return Report{}, err
	}
	v.readCheckpoint()
	v.readLog()
	err := v.copyTo(to)
	return v.report, err
}

type salvager struct {
	scanner
	report  Report
	entries []foundEntry // in the order found; an entry may be here more than once
	removed []uint64
	retries map[uint64]uint8

	// What the checkpoint fails to tell is looked for in the log before it.
	tail       position
	lostPages  map[ListID][]Problem
	lostValues bool
	knownKeys  [][2]string // the first and last key of each readable page of values
}

type foundEntry struct {
	list ListID
	slot
}

func (v *salvager) problem(err error) {
	v.report.Problems = append(v.report.Problems, Problem{Err: err})
}

func (v *salvager) start(from Medium) (err error) {
	if v.existing, err = from.Segments(); err != nil {
		return err
	}
	h, _, err := readHead(from)
	if isDamage(err) {
		if guess, ok := guessHead(from, v.existing); ok {
			v.problem(err)
			h, err = guess, nil
		}
	}
	if err != nil {
		return err
	}
	v.Store, v.report.Clean = newStore(from, h, Options{}), h.clean
	if h.manifest.pos != 0 {
		if _, err = v.readRecord(h.manifest, &v.record, false); err != nil {
			v.problem(err)
		}
	}
	if h.serial == 0 || err != nil {
		v.head.manifest = v.findManifest()
	}
	v.tail = v.head.tail()
	var gaps []position
	v.synced, gaps = v.survey(v.tail)
	for _, pos := range gaps {
		v.problem(v.damage(pos, "a frame is missing or fails its checksum, so recent changes may be lost"))
	}
	return nil
}

// findManifest returns the newest intact manifest of a whole commit, if any.
func (v *salvager) findManifest() (newest extent) {
	end, _ := v.survey(0)
	for pos, payload := range v.intactRecords(0, end) {
		if payload[0] == kindManifest {
			newest = extent{pos, uint32(len(payload))}
		}
	}
	return newest
}

func (v *salvager) readCheckpoint() {
	if v.head.manifest.pos == 0 {
		return
	}
	valuePages, err := v.readManifest(v.head.manifest)
	if err != nil {
		v.problem(err)
		v.order, v.tail = nil, 0
	}
	for _, stored := range valuePages {
		if err := v.readValuePage(stored); err != nil {
			v.problem(err)
			v.lostValues = true
		}
	}
	for _, p := range v.values.pages {
		v.knownKeys = append(v.knownKeys, [2]string{p.items[0].key, p.items[len(p.items)-1].key})
	}
	v.lostPages = map[ListID][]Problem{}
	for _, l := range v.order {
		for n, p := range l.pages {
			if problem := l.inspectPage(n); problem != nil {
				v.report.Problems = append(v.report.Problems, *problem)
				v.lostPages[l.id] = append(v.lostPages[l.id], *problem)
				continue
			}
			for _, e := range p.slots {
				v.entries = append(v.entries, foundEntry{l.id, e})
			}
		}
	}
}

func (v *salvager) wantsEntry(pos position, list ListID, id uint64) bool {
	lost := v.lostPages[list]
	i, _ := slices.BinarySearchFunc(lost, id, func(p Problem, id uint64) int { return cmp.Compare(p.LastID, id) })
	return pos >= v.tail || i < len(lost) && lost[i].FirstID <= id
}

func (v *salvager) wantsKey(pos position, key string) bool {
	i, _ := slices.BinarySearchFunc(v.knownKeys, key, func(keys [2]string, key string) int { return cmp.Compare(keys[1], key) })
	return pos >= v.tail || v.lostValues && (i == len(v.knownKeys) || key < v.knownKeys[i][0])
}

func (v *salvager) readLog() {
	from := v.tail
	if v.lostValues || len(v.lostPages) > 0 {
		from = 0
	}
	for pos, payload := range v.intactRecords(from, v.synced) {
		v.gather(pos, payload)
	}
}

func (v *salvager) gather(pos position, payload []byte) {
	d := decoder{rest: payload[1:]}
	switch payload[0] {
	case kindAppend, kindMoved:
		if list, e, ok := parseEntryRecord(pos, payload); ok && v.wantsEntry(pos, list, e.id) {
			v.entries, v.lastID = append(v.entries, foundEntry{list, e}), max(v.lastID, e.id)
			delete(v.retries, e.id)
		}
	case kindRemove:
		for list, id := range d.removals() {
			if v.wantsEntry(pos, list, id) {
				v.removed, v.lastID = append(v.removed, id), max(v.lastID, id)
			}
		}
	case kindRetries:
		if list, id := ListID(d.uint()), d.uint(); v.wantsEntry(pos, list, id) {
			v.retries[id] = uint8(d.uint())
		}
	case kindSet:
		if key := string(d.bytes()); v.wantsKey(pos, key) {
			v.set(key, d.rest)
		}
	case kindDelete:
		if key := string(d.bytes()); v.wantsKey(pos, key) {
			v.delete(key)
		}
	case kindValues:
		for d.more() {
			if key, value := string(d.bytes()), d.bytes(); v.wantsKey(pos, key) {
				v.set(key, value)
			}
		}
	}
}

// draft holds back a new store's head, and keeps its medium open.
type draft struct{ Medium }

func (draft) WriteHead(int, []byte) error { return nil }
func (draft) Close() error                { return nil }

func (v *salvager) copyTo(to Medium) error {
	target, err := Open(draft{to}, Options{SegmentSize: int(v.segmentSize()), BlockSize: int(v.blockSize())})
	if err != nil {
		return err
	}
	for key, value := range v.Values("") {
		target.Set(key, value)
	}
	slices.Sort(v.removed)
	// Of an entry's copies, the newest comes first.
	slices.SortFunc(v.entries, func(a, b foundEntry) int { return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(b.pos, a.pos)) })
	v.entries = slices.CompactFunc(v.entries, func(a, b foundEntry) bool { return a.id == b.id })
	for _, found := range v.entries {
		if _, removed := slices.BinarySearch(v.removed, found.id); removed || target.err != nil {
			continue
		}
		e := found.entry()
		if retries, ok := v.retries[e.ID]; ok {
			e.Retries = retries
		}
		if note, body, ok := v.report.read(v.Store, found.list, e); ok {
			target.lastID = e.ID
			target.List(found.list).append(e.ID, e, note, body)
			v.report.Copied[found.list]++
		}
		if target.Pending() >= 4*copyBytes {
			target.Maintain(false)
			target.flush()
		}
	}
	v.report.Lists, v.report.Values = len(target.Lists()), target.values.count
	target.lastID, target.upkeep.checkpoint = v.lastID, true
	if err := target.Close(); err != nil {
		return fmt.Errorf("the copy is incomplete: %w", err)
	}
	h := target.head
	h.restoredAt, h.clean = h.end, false
	return h.write(to, 0)
}
