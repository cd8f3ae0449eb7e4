package session

import (
	"fmt"
	"sync"
	"time"

	"github.com/msmq/msmq/packet"
)

const (
	largestBuffer   = packet.MaxSize + packet.SessionHeaderSize
	unchargedBuffer = 64 << 10
	readAheadBuffer = 512 << 10 // as far as a buffer grows for speed alone

	// trimInterval is how often a grown buffer is cut back to what its reads have needed.
	trimInterval = time.Second
	// hogTimeout is how long a stalled packet may hold on to a scarce Budget.
	hogTimeout = 2 * time.Second
)

var (
	bufferSizes = [...]int{2 << 10, 16 << 10, 64 << 10, 256 << 10, 512 << 10, 1 << 20, 2 << 20, largestBuffer}
	bufferPools [len(bufferSizes)]sync.Pool
)

// input holds the bytes that have come and are not yet a whole packet. It grows only when the bytes that
// came fill it, never on the word of a size field.
type input struct {
	budget *Budget
	block  *[]byte
	class  int // index into bufferSizes
	have   int

	peak   int       // the most it held since the last trim
	trimAt time.Time // zero at the smallest size
	// pace is how far in time the partial packet's bytes would have brought the slowest link.
	// It never runs ahead of the clock, so a burst buys no right to stall.
	pace time.Time
}

func newInput(budget *Budget) input {
	return input{budget: budget, block: takeBuffer(0)}
}

func takeBuffer(class int) *[]byte {
	if block, ok := bufferPools[class].Get().(*[]byte); ok {
		return block
	}
	return new(make([]byte, bufferSizes[class]))
}

func cost(class int) int {
	if bufferSizes[class] <= unchargedBuffer {
		return 0
	}
	return bufferSizes[class]
}

func (in *input) space() []byte { return (*in.block)[in.have:] }

// add accounts for n bytes read into space, and returns all that is buffered.
func (in *input) add(now time.Time, n int) []byte {
	in.have += n
	in.peak = max(in.peak, in.have)
	in.pace = earliest(now, in.pace.Add(transferTime(n)))
	if in.have == n {
		in.pace = now
	}
	return (*in.block)[:in.have]
}

// consume drops the used bytes and makes room for the next read.
func (in *input) consume(now time.Time, used int) error {
	filled := in.have == len(*in.block)
	if used > 0 {
		in.have = copy(*in.block, (*in.block)[used:in.have])
		in.pace = now
	}
	switch {
	case filled && used == 0:
		if !in.resize(now, in.class+1) {
			return fmt.Errorf("%w: it is %d bytes, and a packet needs more than %d", ErrBudget, in.budget.limit, in.have)
		}
	case used > 0 && cost(in.class) > 0 && in.budget.scarce(0):
		in.shrink(now, in.have)
	case filled && len(*in.block) < readAheadBuffer:
		if more := cost(in.class+1) - cost(in.class); more == 0 || !in.budget.scarce(more) {
			in.resize(now, in.class+1)
		}
	}
	return nil
}

// trim runs at trimAt.
func (in *input) trim(now time.Time) error {
	in.trimAt = now.Add(trimInterval)
	in.shrink(now, in.peak)
	in.peak = in.have
	if in.have >= unchargedBuffer && now.Sub(in.pace) >= hogTimeout && in.budget.scarce(0) {
		return fmt.Errorf("%w: a stalled packet held %d bytes of it", ErrBudget, cost(in.class))
	}
	return nil
}

// shrink moves to the smallest buffer that holds more than size bytes.
func (in *input) shrink(now time.Time, size int) {
	for class := range in.class {
		if bufferSizes[class] > size {
			in.resize(now, class)
			return
		}
	}
}

func (in *input) resize(now time.Time, class int) bool {
	if !in.budget.charge(cost(class) - cost(in.class)) {
		return false
	}
	block := takeBuffer(class)
	copy(*block, (*in.block)[:in.have])
	bufferPools[in.class].Put(in.block)
	in.block, in.class, in.trimAt = block, class, time.Time{}
	if class > 0 {
		in.trimAt = now.Add(trimInterval)
	}
	return true
}

// release gives the budget back. The buffer is not pooled, since a read into it may still be under way.
func (in *input) release() {
	in.budget.charge(-cost(in.class))
	*in = input{}
}
