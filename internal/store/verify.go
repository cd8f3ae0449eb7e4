package store

import (
	"fmt"
	"slices"
)

// Report is the result of Verify or Salvage.
type Report struct {
	Lists    int
	Entries  int64 // that could be read
	Bytes    int64 // in their bodies
	Values   int
	Clean    bool // the last run ended with Close
	Problems []Problem
	Copied   map[ListID]int // how many entries Salvage put in each list
}

// Problem is something that could not be read, and what that cost.
type Problem struct {
	Err error // a *DamageError, or the medium's own
	// Entries is how many entries of List, with IDs from FirstID to LastID,
	// are affected. It is 0 where the damage hides what was there.
	Entries         int
	List            ListID
	FirstID, LastID uint64
}

func (p Problem) Unwrap() error { return p.Err }

func (p Problem) Error() string {
	switch {
	case p.Entries == 0:
		return p.Err.Error()
	case p.FirstID == p.LastID:
		return fmt.Sprintf("%v (entry %d of list %d)", p.Err, p.FirstID, p.List)
	}
	return fmt.Sprintf("%v (%d of the entries %d to %d of list %d)", p.Err, p.Entries, p.FirstID, p.LastID, p.List)
}

// Verify reads everything that a store needs and checks it, without writing.
// The store must not be open, and the medium stays open. Damage goes in the
// report; the error is for a store that could not be examined.
func Verify(m Medium) (Report, error) {
	s, err := inspect(m)
	if isDamage(err) {
		return Report{Problems: []Problem{{Err: err}}}, nil
	} else if err != nil {
		return Report{}, err
	}
	r := Report{Lists: len(s.Lists()), Values: s.values.count, Clean: s.wasClean}
	// Releasing every record must leave every segment with no weight.
	s.release(s.head.manifest)
	for _, p := range s.values.pages {
		s.release(p.stored)
	}
	for _, l := range s.order {
		for n, p := range l.pages {
			s.release(p.extent())
			if problem := l.inspectPage(n); problem != nil {
				r.Problems = append(r.Problems, *problem)
				continue
			}
			for i := p.live.next(0); i >= 0; i = p.live.next(i + 1) {
				s.release(p.slots[i].extent())
				r.read(s, l.id, p.entry(i))
			}
		}
	}
	i := slices.IndexFunc(s.space.segments, func(g segment) bool { return g.weight != 0 })
	if i >= 0 && len(r.Problems) == 0 {
		r.Problems = append(r.Problems, Problem{Err: s.damage(s.startOf(s.space.segments[i].number), "the checkpoint miscounts the segment's records")})
	}
	return r, nil
}

// inspectPage loads page n without stopping the store if it cannot.
func (l *List) inspectPage(n int) *Problem {
	p := l.pages[n]
	if p.pageBody != nil {
		return nil
	}
	err := l.store.readPage(p)
	if err == nil {
		return nil
	}
	problem := &Problem{Err: err, Entries: int(p.count), List: l.id, FirstID: 1, LastID: p.lastID}
	if n > 0 {
		problem.FirstID = l.pages[n-1].lastID + 1
	}
	return problem
}

// read reads an entry and counts it, as sound or as a problem.
func (r *Report) read(s *Store, list ListID, e Entry) (note, body []byte, ok bool) {
	note, body, err := s.Read(e)
	if err != nil {
		r.Problems = append(r.Problems, Problem{Err: err, Entries: 1, List: list, FirstID: e.ID, LastID: e.ID})
		return nil, nil, false
	}
	r.Entries++
	r.Bytes += int64(e.Size)
	return note, body, true
}
