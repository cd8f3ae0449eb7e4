package store

import (
	"errors"
	"slices"
)

// spare is a file that waits to become a segment.
type spare struct {
	number    uint64
	allocated bool // known to have its full size
	recycled  bool // known to have been written before
}

func (d *dirMedium) top() uint64 {
	if len(d.segments) == 0 {
		return 0
	}
	return d.segments[len(d.segments)-1]
}

func (d *dirMedium) Spares() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.spares)
}

func (d *dirMedium) Reserve(through uint64) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.promised = through
	reach := d.top()
	for i := 0; reach < through && d.prepareSpare(i) == nil; i++ {
		reach++
	}
	return min(reach, through)
}

// prepareSpare makes sure that spare i exists and has its space.
func (d *dirMedium) prepareSpare(i int) error {
	if i == len(d.spares) {
		d.lastSpare++
		d.spares = append(d.spares, spare{number: d.lastSpare})
	}
	if d.spares[i].allocated {
		return nil
	}
	path := d.path(d.spares[i].number, spareSuffix)
	f, err := d.fs.Create(path)
	if err == nil {
		err = errors.Join(f.Allocate(d.size), f.Close())
	}
	if err != nil {
		d.spares = slices.Delete(d.spares, i, i+1)
		_ = d.fs.Remove(path) // If it stays, the next start finds it as a spare.
		return err
	}
	d.spares[i].allocated = true
	return nil
}

// claim takes a spare for the segment, or none if the segment exists.
func (d *dirMedium) claim(segment uint64) (spare, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at, exists := slices.BinarySearch(d.segments, segment)
	if exists {
		return spare{}, nil
	}
	if err := d.prepareSpare(0); err != nil {
		return spare{}, err
	}
	s := d.spares[0]
	d.spares = d.spares[1:]
	d.segments = slices.Insert(d.segments, at, segment)
	return s, nil
}

// activate opens a segment for writing.
func (d *dirMedium) activate(segment uint64) error {
	if err := d.closeActive(); err != nil {
		return err
	}
	s, err := d.claim(segment)
	if err != nil {
		return err
	}
	if d.primed = 0; s.recycled {
		d.primed = d.size
	}
	if s.number == 0 {
		d.active.File, err = d.fs.Open(d.Name(segment))
	} else if err = d.syncSpare(s); err == nil {
		d.active.File, err = d.install(d.path(s.number, spareSuffix), d.Name(segment))
	}
	if err == nil {
		d.active.number = segment
	}
	return err
}

// syncSpare makes a spare's size durable, so that a short segment is always damage.
func (d *dirMedium) syncSpare(s spare) error {
	if s.recycled {
		return nil
	}
	f, err := d.fs.Open(d.path(s.number, spareSuffix))
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (d *dirMedium) Retire(segment uint64) (err error) {
	if d.active.number == segment {
		err = d.closeActive()
	}
	d.readMu.Lock()
	if f, ok := d.takeReader(segment); ok {
		err = errors.Join(err, f.Close())
	}
	d.readMu.Unlock()
	if err != nil {
		return err
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	at, exists := slices.BinarySearch(d.segments, segment)
	if !exists {
		return nil
	}
	d.lastSpare++
	if err := d.fs.Rename(d.Name(segment), d.path(d.lastSpare, spareSuffix)); err != nil {
		return err
	}
	d.segments = slices.Delete(d.segments, at, at+1)
	d.spares = slices.Insert(d.spares, 0, spare{number: d.lastSpare, recycled: true})
	return nil
}

func (d *dirMedium) Trim(extra int) error {
	d.mu.Lock()
	keep := min(len(d.spares), int(max(d.promised, d.top())-d.top())+extra)
	surplus := slices.Clone(d.spares[keep:])
	d.spares = d.spares[:keep]
	d.mu.Unlock()
	for _, s := range surplus {
		if err := d.fs.Remove(d.path(s.number, spareSuffix)); err != nil {
			return err
		}
	}
	return nil
}
