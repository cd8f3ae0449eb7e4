package session

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// maxSent keeps our counts from wrapping, which the specification does not provide for.
	maxSent = math.MaxUint16
	// maxUnreleased bounds what a peer that is slow to store can make us remember and send again.
	maxUnreleased = 1 << 14
	// flagsPerHeader is the width of RecoverableMsgAckFlags.
	flagsPerHeader = 32
)

// ledger is the OutgoingMessageTable of MS-MQQB 3.1.1.3.1: what we sent, and the peer has not released.
type ledger struct {
	sent, sentRecoverable int
	acked                 int
	window                int // the peer's

	express, recoverable []entry // in send order

	receiptSince time.Time // when the wait for the next acknowledgment began
	storageSince time.Time // when the wait to hear that recoverable[0] is stored began
	largest      int       // the largest message sent since all were last acknowledged
}

type entry struct {
	tag               Tag
	number            int32 // among all messages, from 1
	recoverableNumber int32
}

func (l *ledger) unreleased() int { return len(l.express) + len(l.recoverable) }

// room is how many more messages may be sent now.
func (l *ledger) room() int {
	return max(0, min(l.window-(l.sent-l.acked), maxUnreleased-l.unreleased(), maxSent-l.sent))
}

// setWindow reads a window of 0 as 1, since nothing could ever open it again.
func (l *ledger) setWindow(size uint16) { l.window = max(int(size), 1) }

func (l *ledger) add(now time.Time, tag Tag, size int, recoverable bool) {
	if !l.awaitsReceipt() {
		l.receiptSince, l.largest = now, 0
	}
	l.largest = max(l.largest, size)
	l.sent++
	if recoverable {
		l.sentRecoverable++
		l.recoverable = append(l.recoverable, entry{tag, int32(l.sent), int32(l.sentRecoverable)})
	} else {
		l.express = append(l.express, entry{tag: tag, number: int32(l.sent)})
	}
}

func (l *ledger) awaitsReceipt() bool { return l.acked < l.sent }

func (l *ledger) awaitsStorage() bool {
	return len(l.recoverable) > 0 && int(l.recoverable[0].number) <= l.acked
}

// acknowledge appends to released the express messages up to number (3.1.5.5.2).
func (l *ledger) acknowledge(now time.Time, number int, released []entry) []entry {
	if number <= l.acked {
		return released
	}
	if !l.awaitsStorage() {
		l.storageSince = now
	}
	l.acked, l.receiptSince = number, now
	count := 0
	for count < len(l.express) && int(l.express[count].number) <= number {
		count++
	}
	released = append(released, l.express[:count]...)
	l.express = dropFirst(l.express, count)
	return released
}

// store appends to released the recoverable messages up to base, and those that flags name (3.1.5.5.3).
func (l *ledger) store(now time.Time, base int, flags uint32, released []entry) []entry {
	var skipped [flagsPerHeader]entry
	kept, seen := skipped[:0], 0
	for _, e := range l.recoverable {
		bit := int(e.recoverableNumber) - base
		if bit >= flagsPerHeader {
			break
		}
		if bit > 0 && flags>>bit&1 == 0 {
			kept = append(kept, e)
		} else {
			released = append(released, e)
			if seen == 0 {
				l.storageSince = now
			}
		}
		seen++
	}
	copy(l.recoverable[seen-len(kept):], kept)
	l.recoverable = dropFirst(l.recoverable, seen-len(kept))
	return released
}

// dropFirst takes time in proportion to count, and keeps the list's memory in use where that is cheap.
func dropFirst(list []entry, count int) []entry {
	if len(list) <= 2*count {
		return list[:copy(list, list[count:])]
	}
	return list[count:]
}

// trim lets the memory of empty lists go.
func (l *ledger) trim() {
	if l.unreleased() == 0 {
		l.express, l.recoverable = nil, nil
	}
}

// tagsInSendOrder appends the tags of released, which it may reorder.
func tagsInSendOrder(tags []Tag, released []entry) []Tag {
	slices.SortFunc(released, func(a, b entry) int { return cmp.Compare(a.number, b.number) })
	for _, e := range released {
		tags = append(tags, e.tag)
	}
	return tags
}
