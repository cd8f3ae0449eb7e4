package wire

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Reader is a cursor over little-endian bytes. It remembers its first error, after which every read gives
// zero, so a decoder checks Err once at its end.
type Reader struct {
	data   []byte
	offset int
	// quick is the part of data that may be read with no more work than a bounds check. It is empty after
	// an error or with an observer, which sends every read through take.
	quick    []byte
	limit    int
	header   string
	observer Observer
	err      *Error
	hidden   int // headers entered since the error, which the observer is not told of
}

// NewReader returns a Reader at the start of data. The observer may be nil.
func NewReader(data []byte, observer Observer) *Reader {
	r := &Reader{data: data, limit: math.MaxInt, observer: observer}
	if observer == nil {
		r.quick = data
	}
	return r
}

// Err returns the first error, which is an *Error, or nil.
func (r *Reader) Err() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

// Offset returns how many bytes have been read.
func (r *Reader) Offset() int { return r.offset }

// Limit declares where the packet ends, which must not be before Offset. Reading past it is ErrOverrun.
func (r *Reader) Limit(end int) {
	r.limit = end
	if r.observer == nil && r.err == nil {
		r.quick = r.data[:min(end, len(r.data))]
	}
}

// Remaining returns the bytes left before the limit, or before the end of the input if there is no limit.
func (r *Reader) Remaining() int {
	if r.limit == math.MaxInt {
		return len(r.data) - r.offset
	}
	return r.limit - r.offset
}

// Peek returns the unread bytes that are present and within the limit.
func (r *Reader) Peek() []byte { return r.data[r.offset:min(r.limit, len(r.data))] }

// Since returns the bytes read from start on.
func (r *Reader) Since(start int) []byte { return r.data[start:r.offset:r.offset] }

// Enter begins a header, and returns the name of the one around it, to be given to Leave.
func (r *Reader) Enter(header string) (outer string) {
	outer, r.header = r.header, header
	if r.observer != nil {
		r.reportEnter()
	}
	return
}

// Leave ends the header that Enter began.
func (r *Reader) Leave(outer string) {
	r.header = outer
	if r.observer != nil {
		r.reportLeave()
	}
}

func (r *Reader) reportEnter() {
	if r.err != nil {
		r.hidden++
		return
	}
	r.observer.Enter(r.header, r.offset)
}

func (r *Reader) reportLeave() {
	if r.hidden > 0 {
		r.hidden--
		return
	}
	r.observer.Leave(r.offset)
}

// Fail records an error in the field at offset, unless there is one already.
func (r *Reader) Fail(field string, offset int, cause error) {
	if r.err == nil {
		r.err, r.quick = &Error{Header: r.header, Field: field, Offset: offset, Err: cause}, nil
	}
}

// Reject fails the field of size bytes that was just read with ErrBadValue, its value and the reason.
func (r *Reader) Reject(field string, size int, value uint32, reason string) {
	if r.err == nil {
		r.Fail(field, r.offset-size, fmt.Errorf("%w %#x: %s", ErrBadValue, value, reason))
	}
}

// take is the one checked read, under all others. It returns nil on failure and for no bytes.
func (r *Reader) take(name string, size uint64, format Format) []byte {
	switch {
	case r.err != nil || size == 0:
		return nil
	case r.limit != math.MaxInt && size > uint64(r.limit-r.offset):
		r.Fail(name, r.offset, fmt.Errorf("%w: needs %d bytes, and %d are left", ErrOverrun, size, r.limit-r.offset))
		return nil
	case size > uint64(len(r.data)-r.offset):
		r.Fail(name, r.offset, ErrTruncated)
		return nil
	}
	start := r.offset
	r.offset += int(size)
	b := r.Since(start)
	if r.observer != nil {
		field := Field{Name: name, Offset: start, Length: len(b), Format: format, Bytes: b}
		if format.Kind.IsInteger() {
			field.Value = littleEndian(b)
		}
		r.observer.Field(field)
	}
	return b
}

func (r *Reader) takeInteger(name string, size uint64, format *Format) uint64 {
	if format == nil {
		format = &Format{Kind: KindUint}
	}
	return littleEndian(r.take(name, size, *format))
}

func littleEndian(b []byte) uint64 {
	var wide [8]byte
	copy(wide[:], b)
	return binary.LittleEndian.Uint64(wide[:])
}

// Uint8 reads a byte.
func (r *Reader) Uint8(name string) uint8 { return r.Uint8As(name, nil) }

// Uint16 reads a 16-bit integer.
func (r *Reader) Uint16(name string) uint16 { return r.Uint16As(name, nil) }

// Uint32 reads a 32-bit integer.
func (r *Reader) Uint32(name string) uint32 { return r.Uint32As(name, nil) }

// Uint64 reads a 64-bit integer.
func (r *Reader) Uint64(name string) uint64 { return r.Uint64As(name, nil) }

// Uint8As is Uint8 with a format for the observer.
func (r *Reader) Uint8As(name string, format *Format) uint8 {
	if at := r.offset; uint(at) < uint(len(r.quick)) {
		r.offset++
		return r.quick[at]
	}
	return uint8(r.takeInteger(name, 1, format))
}

// Uint16As is Uint16 with a format for the observer.
func (r *Reader) Uint16As(name string, format *Format) uint16 {
	if at := r.offset; at+2 <= len(r.quick) {
		r.offset += 2
		return binary.LittleEndian.Uint16(r.quick[at : at+2])
	}
	return uint16(r.takeInteger(name, 2, format))
}

// Uint32As is Uint32 with a format for the observer.
func (r *Reader) Uint32As(name string, format *Format) uint32 {
	if at := r.offset; at+4 <= len(r.quick) {
		r.offset += 4
		return binary.LittleEndian.Uint32(r.quick[at : at+4])
	}
	return uint32(r.takeInteger(name, 4, format))
}

// Uint64As is Uint64 with a format for the observer.
func (r *Reader) Uint64As(name string, format *Format) uint64 {
	return r.takeInteger(name, 8, format)
}

// Bytes reads size bytes, which alias the input with their capacity clipped. No bytes give nil.
func (r *Reader) Bytes(name string, size uint32) []byte { return r.BytesAs(name, size, KindBytes) }

// Skip passes over reserved bytes.
func (r *Reader) Skip(name string, size uint32) { r.BytesAs(name, size, KindReserved) }

// BytesAs is Bytes with a kind for the observer.
func (r *Reader) BytesAs(name string, size uint32, kind Kind) []byte {
	if size == 0 {
		return nil
	}
	if at := r.offset; int64(size) <= int64(len(r.quick)-at) {
		end := at + int(size)
		r.offset = end
		return r.quick[at:end:end]
	}
	return r.take(name, uint64(size), Format{Kind: kind})
}

// GUID reads a GUID.
func (r *Reader) GUID(name string) (g GUID) {
	if b := r.BytesAs(name, 16, KindGUID); len(b) == 16 {
		g = GUID(b)
	}
	return g
}

// UTF16 reads text of so many 16-bit units, the last of which must be a null, and returns it without the
// null. No units give nil.
func (r *Reader) UTF16(name string, units uint32) UTF16 {
	b := r.BytesAs(name, 2*min(units, math.MaxInt32), KindUTF16)
	if b == nil {
		return nil
	}
	text, ok := cutTerminator(b)
	if !ok {
		r.Fail(name, r.offset-len(b), fmt.Errorf("%w: the text lacks its terminating null", ErrBadValue))
		return nil
	}
	return text
}

// TerminatedUTF16 reads text up to and including the first null, and returns it without the null.
func (r *Reader) TerminatedUTF16(name string) UTF16 {
	units := uint32(1)
	for b := r.Peek(); len(b) >= 2 && b[0]|b[1] != 0; b = b[2:] {
		units++
	}
	return r.UTF16(name, units)
}

func cutTerminator(b []byte) (UTF16, bool) {
	if end := len(b) - 2; end >= 0 && b[end]|b[end+1] == 0 {
		return b[:end:end], true
	}
	return b, false
}

// Align skips to the next multiple of four bytes from the start of the input, or to the limit if that is nearer.
func (r *Reader) Align() {
	if r.offset&3 != 0 {
		r.skipPadding()
	}
}

func (r *Reader) skipPadding() { r.Skip("Padding", uint32(min(-r.offset&3, r.limit-r.offset))) }
