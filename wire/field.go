package wire

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/bits"
	"strconv"
	"time"
)

// Observer is told each header and field as a [Reader] passes it. Fields come in order, with no gaps and none
// empty. They stop at the first error, and every Enter still gets its Leave.
type Observer interface {
	Enter(header string, offset int)
	Field(Field)
	Leave(end int)
}

// Kind says how to read a field's value.
type Kind uint8

// The kinds up to KindSeconds are little-endian integers, found in Field.Value.
const (
	KindUint      Kind = iota
	KindHex            // a constant, a code or a mask; Field.Names may name it
	KindFlags          // Field.Bits lists the parts
	KindSize           // a length or a count that steers the parser
	KindTime           // seconds since 1970
	KindSeconds        // a duration, where 0xFFFFFFFF is no limit
	KindBytes          // opaque
	KindGUID           // a GUID
	KindUTF16          // text, with its terminating null
	KindSID            // a SID, or what a sender claims is one
	KindMessageID      // a GUID and a 32-bit ordinal
	KindReserved       // reserved bytes or padding, which may hold anything
)

var kindNames = [...]string{"uint", "hex", "flags", "size", "time", "seconds", "bytes", "guid", "utf16", "sid", "message_id", "reserved"}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return "kind " + strconv.Itoa(int(k))
}

// IsInteger reports whether fields of this kind have a Value.
func (k Kind) IsInteger() bool { return k <= KindSeconds }

// Format describes an integer field to an observer.
type Format struct {
	Kind  Kind
	Bits  []Bits            // the parts of a KindFlags field; bits outside them are reserved
	Names map[uint64]string // the values that have a name
}

// Formats that need no more than a kind.
var (
	Hex     = &Format{Kind: KindHex}
	Size    = &Format{Kind: KindSize}
	Time    = &Format{Kind: KindTime}
	Seconds = &Format{Kind: KindSeconds}
)

// Bits is a named part of a flags field.
type Bits struct {
	Name    string // as the specification has it, such as "DM"
	Meaning string // in plain words, such as "delivery mode"
	Mask    uint64
	Names   map[uint64]string // the values of this part that have a name
}

// Of returns this part of flags, shifted down to bit 0.
func (b Bits) Of(flags uint64) uint64 { return flags & b.Mask >> bits.TrailingZeros64(b.Mask) }

// Field is a field that was read. Its Bytes alias the input, and its Format must not be changed.
type Field struct {
	Name   string
	Offset int
	Length int
	Format
	Value uint64 // for integer kinds
	Bytes []byte // for all kinds
}

// String returns the value for people to read. Text is quoted, with control characters escaped, and long
// runs of bytes are cut short.
func (f Field) String() string {
	if name, ok := f.Names[f.Value]; ok {
		return fmt.Sprintf("%s (0x%0*x)", name, 2*f.Length, f.Value)
	}
	switch f.Kind {
	case KindUint, KindSize:
		return strconv.FormatUint(f.Value, 10)
	case KindHex, KindFlags:
		return fmt.Sprintf("0x%0*x", 2*f.Length, f.Value)
	case KindTime:
		return time.Unix(int64(f.Value), 0).UTC().Format(time.RFC3339)
	case KindSeconds:
		if f.Value == math.MaxUint32 {
			return "no limit"
		}
		return (time.Duration(f.Value) * time.Second).String()
	case KindGUID:
		return GUID(f.Bytes).String()
	case KindUTF16:
		text, _ := cutTerminator(f.Bytes)
		return strconv.Quote(text.String())
	case KindSID:
		return SID(f.Bytes).String()
	case KindMessageID:
		return fmt.Sprintf(`%s\%d`, GUID(f.Bytes), int32(binary.LittleEndian.Uint32(f.Bytes[16:])))
	}
	const shown = 32
	if len(f.Bytes) > shown {
		return fmt.Sprintf("%x... (%d bytes)", f.Bytes[:shown], len(f.Bytes))
	}
	return hex.EncodeToString(f.Bytes)
}
