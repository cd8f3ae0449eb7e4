package body

import (
	"fmt"
	"math"

	"github.com/msmq/msmq/wire"
)

// reader adds to the cursor what .NET's binary formats share. After an error every read gives zero.
type reader struct{ *wire.Reader }

func newReader(name string, data []byte) reader {
	r := wire.NewReader(data, nil)
	r.Enter(name)
	return reader{r}
}

// peek returns the next byte, or 0 at the end.
func (r reader) peek() byte {
	if rest := r.Peek(); len(rest) > 0 {
		return rest[0]
	}
	return 0
}

func (r reader) take(field string, size int) []byte { return r.Bytes(field, uint32(size)) }

func (r reader) fail(field string, cause error) { r.Fail(field, r.Offset(), cause) }

func (r reader) failf(field, format string, args ...any) { r.fail(field, fmt.Errorf(format, args...)) }

// varint reads 31 bits in groups of seven (MC-NBFX 2.1.2, MS-NRBF 2.1.1.6, MC-NMF 2.2.2).
func (r reader) varint(field string) int {
	var n uint64
	for shift := 0; shift < 35; shift += 7 {
		c := r.Uint8(field)
		n |= uint64(c&0x7F) << shift
		if c < 0x80 && n <= math.MaxInt32 {
			return int(n)
		}
	}
	r.failf(field, "more than 31 bits")
	return 0
}

// count reads a signed number that must not be negative, of 4 bytes, or an unsigned one of fewer.
func (r reader) count(field string, size int) int {
	n := r.number(field, size)
	if n > math.MaxInt32 {
		r.failf(field, "negative")
		return 0
	}
	return int(n)
}

func (r reader) number(field string, size int) uint64 { return littleEndian(r.take(field, size)) }

// text reads UTF-8 after its length.
func (r reader) text(field string) string { return validUTF8(string(r.take(field, r.varint(field)))) }

// fixedValue is a value of up to eight bytes.
type fixedValue struct {
	size   int
	format func(bits uint64, size int) string
}

func (r reader) fixed(v fixedValue) string { return v.format(r.number("Value", v.size), v.size) }
