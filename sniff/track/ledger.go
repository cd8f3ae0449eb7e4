package track

import (
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
)

// Transmission is one sending of a message in a session.
type Transmission struct {
	// Message is nil for an OrderAck or FinalAck.
	Message *Message
	capture.Stamp
	From stream.Side
}

type entry struct {
	Transmission
	number   int64
	run      int  // which unbroken run of the stream it is in
	inferred bool // its number is a guess
}

// ledger numbers the messages of one direction as the session does, to match them with the peer's counts.
//
// Messages carry no numbers. After a gap or a late start, the ledger takes the lowest numbers that agree with the
// acknowledgments, until the sender states its own count.
type ledger struct {
	sent, released int64
	exact          bool
	anchored       bool // sent has some relation to the session's count
	run            int
	waiting        []entry
}

func (l *ledger) add(t Transmission) {
	l.sent++
	l.waiting = append(l.waiting, entry{t, l.sent, l.run, !l.exact})
}

func (l *ledger) lose() {
	l.exact = false
	l.run++
}

// shift moves the numbers since the last gap.
func (l *ledger) shift(by int64) {
	l.sent += by
	for i := len(l.waiting) - 1; i >= 0 && l.waiting[i].run == l.run; i-- {
		l.waiting[i].number += by
		l.waiting[i].inferred = !l.exact
	}
}

// state takes the sender's own count, and reports whether it could be right.
func (l *ledger) state(count uint16) bool {
	if l.exact {
		return uint16(l.sent) == count
	}
	by := int64(int16(count - uint16(l.sent)))
	if !l.anchored {
		l.released += by
	}
	l.exact, l.anchored = true, true
	l.shift(by)
	return true
}

// resolve returns the number that the peer's 16-bit count stands for, and reports whether it could be right.
func (l *ledger) resolve(count uint16) (number int64, ok bool) {
	if ahead := int64(count - uint16(l.released)); l.anchored && l.released+ahead <= l.sent {
		return l.released + ahead, true
	}
	beyond := int64(int16(count - uint16(l.sent)))
	switch {
	case !l.anchored:
		l.anchored = true
		l.released += beyond
	case beyond < 0: // An old count, from before the last.
		return l.sent + beyond, true
	case l.exact:
		return l.released, false
	}
	l.shift(beyond)
	return l.sent, true
}

// release takes out the entries up to a number.
func (l *ledger) release(number int64, each func(entry)) {
	l.released = max(l.released, number)
	for len(l.waiting) > 0 && l.waiting[0].number <= number {
		each(l.pop())
	}
}

func (l *ledger) pop() entry {
	e := l.waiting[0]
	l.waiting[0] = entry{}
	l.waiting = l.waiting[1:]
	return e
}
