package session

import "sync/atomic"

// Budget bounds the memory that many sessions hold for packets that are still arriving.
//
// A buffer of up to 64 KiB is not charged, so ordinary messages pass whatever other sessions hold. A session
// whose larger packet finds no room ends with [ErrBudget]. Once half the budget is used, so does one that
// holds a part of it and has stalled for two seconds.
type Budget struct {
	limit int64
	used  atomic.Int64
}

// NewBudget returns a budget of so many bytes, or of the largest packet if that is more.
func NewBudget(bytes int64) *Budget {
	return &Budget{limit: max(bytes, largestBuffer)}
}

// Used returns the bytes charged now.
func (b *Budget) Used() int64 {
	if b == nil {
		return 0
	}
	return b.used.Load()
}

// charge takes bytes if there is room, or gives them back if negative.
func (b *Budget) charge(bytes int) bool {
	for b != nil && bytes != 0 {
		used := b.used.Load()
		if used+int64(bytes) > b.limit {
			return false
		}
		if b.used.CompareAndSwap(used, used+int64(bytes)) {
			break
		}
	}
	return true
}

// scarce reports whether, with more bytes taken, the rest should be kept for packets that need it.
func (b *Budget) scarce(more int) bool {
	return b != nil && b.used.Load()+int64(more) > min(b.limit/2, b.limit-largestBuffer)
}
