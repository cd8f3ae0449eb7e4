package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// One step of a purge or of expiry handles at most this much, so that other work gets its turn.
const (
	stepMessages = 8192
	stepBytes    = 8 << 20
)

// Purge empties boxes, a step at a time.
type Purge struct {
	Count int // messages removed so far

	engine *Engine
	boxes  []*box
	lastID uint64 // later messages stay
	why    packet.Class
}

// PurgeQueue begins to purge a local queue.
func (e *Engine) PurgeQueue(text string) (*Purge, error) {
	root, subqueue, err := e.find(text)
	if err != nil {
		return nil, err
	}
	p := &Purge{engine: e, lastID: e.store.LastID(), why: packet.ClassNackQPurged}
	if b := root.sub(subqueue); b != nil {
		p.boxes = []*box{b}
	}
	return p, nil
}

// DeleteQueue begins to delete a local queue.
func (e *Engine) DeleteQueue(text string) (*Purge, error) {
	root, subqueue, err := e.find(text)
	if err != nil {
		return nil, err
	}
	if subqueue != "" || root.Kind == kindSystem {
		return nil, invalid("%q can be purged, but not deleted", text)
	}
	return e.deletion(root), nil
}

func (e *Engine) deletion(root *box) *Purge {
	return &Purge{engine: e, boxes: append(root.family(), root), lastID: e.store.LastID(), why: packet.ClassNackQDeleted}
}

func (e *Engine) deleteTemporaryQueues(now time.Time) (err error) {
	var temporary []*box
	for _, b := range e.byPath {
		if b.Options.Temporary {
			temporary = append(temporary, b)
		}
	}
	slices.SortFunc(temporary, byFoldedName)
	for _, b := range temporary {
		for p, done := e.deletion(b), false; !done; {
			if done, err = p.Step(now); errors.Is(err, queue.ErrDiskFull) {
				break // the next start tries again
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// PurgeOutgoing begins to purge the outgoing queues of a destination.
func (e *Engine) PurgeOutgoing(text string) (*Purge, error) {
	boxes, err := e.findOutgoing(text)
	if err == nil && len(boxes) == 0 {
		err = fmt.Errorf("%w: nothing waits for %q", queue.ErrNotFound, text)
	}
	return &Purge{engine: e, boxes: boxes, lastID: e.store.LastID(), why: packet.ClassNackDeleted}, err
}

// Step removes some messages, and reports whether that was all.
func (p *Purge) Step(now time.Time) (done bool, err error) {
	for _, b := range p.boxes {
		if more, err := p.sweep(now, b, false); more || err != nil {
			return false, err
		}
	}
	if p.why != packet.ClassNackQDeleted {
		return true, nil
	}
	// What was leased or came meanwhile goes in the commit that deletes the queue.
	root := p.boxes[len(p.boxes)-1]
	if root.deleted {
		return true, nil
	}
	for _, b := range append(root.family(), root) {
		for !b.empty() { // a NACK may come to the queue itself
			if _, err = p.sweep(now, b, true); err != nil {
				return false, err
			}
		}
		p.engine.drop(b)
	}
	return true, nil
}

func (p *Purge) sweep(now time.Time, b *box, everything bool) (more bool, err error) {
	if b.deleted {
		return false, nil
	}
	e := p.engine
	picked := selection{picks: e.scratch.picks[:0], maxCount: stepMessages, maxBytes: stepBytes}
	for lane, list := range b.lanes {
		for entry := range list.From(0) {
			if !everything && entry.Held {
				continue
			}
			if !everything && entry.ID > p.lastID || !picked.add(lane, entry) {
				break
			}
		}
	}
	e.scratch.picks = picked.picks
	for i, pick := range picked.picks {
		if err := e.roomForFinalAcks(picked.picks[i : i+1]); err != nil {
			return false, err
		}
		if pick.lane == laneUnread { // it has arrived, so it has not failed
			e.erase(b, pick.lane, pick.Entry)
		} else if err := e.remove(now, b, pick.lane, pick.Entry, p.why); err != nil {
			return false, err
		}
		p.Count++
	}
	return picked.full, e.store.Err()
}
