package fuzz

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Field is a field of an encoded packet.
type Field struct {
	wire.Field
	Path string // with the headers around it, such as UserHeader.DestinationQueue.Count
}

// Recorder is a wire.Observer that lists the fields it is told of.
type Recorder struct {
	Fields []Field
	Open   []string // the headers entered and not yet left
}

// Enter implements wire.Observer.
func (r *Recorder) Enter(header string, _ int) { r.Open = append(r.Open, header) }

// Leave implements wire.Observer.
func (r *Recorder) Leave(int) { r.Open = r.Open[:len(r.Open)-1] }

// Field implements wire.Observer.
func (r *Recorder) Field(f wire.Field) {
	r.Fields = append(r.Fields, Field{Field: f, Path: strings.Join(append(r.Open, f.Name), ".")})
}

// Fields returns the fields of a TCP packet, as far as it can be decoded.
func Fields(raw []byte) []Field {
	var (
		recorder Recorder
		p        packet.Packet
	)
	_ = p.Decode(raw, &recorder) // the fields before a fault are the result
	return recorder.Fields
}

// Alteration is a packet with one field changed. It may or may not still be valid.
type Alteration struct {
	Field Field  // as it was
	Bytes []byte // the whole packet, as long as it was, in memory of its own
}

// String says which field was changed, and to which bytes.
func (a Alteration) String() string {
	return fmt.Sprintf("%s at offset %d set to %.32x", a.Field.Path, a.Field.Offset, a.Bytes[a.Field.Offset:][:a.Field.Length])
}

// Alterations yields each way in which this package damages one field of a TCP packet: integers go to their
// extremes and neighbours, sizes also to the edges of the packet, flags flip bit by bit, and other bytes are
// cleared, filled or lose their terminator.
func Alterations(raw []byte) iter.Seq[Alteration] {
	return func(yield func(Alteration) bool) {
		for _, field := range Fields(raw) {
			for _, value := range replacements(field.Field, len(raw)) {
				if !yield(alter(raw, field, value)) {
					return
				}
			}
		}
	}
}

// Alter returns one of the [Alterations] of a TCP packet, which must not be empty.
func (g *Generator) Alter(raw []byte) Alteration {
	field := pick(g, Fields(raw)...)
	return alter(raw, field, pick(g, replacements(field.Field, len(raw))...))
}

func alter(raw []byte, field Field, value []byte) Alteration {
	altered := bytes.Clone(raw)
	copy(altered[field.Offset:], value)
	return Alteration{Field: field, Bytes: altered}
}

// replacements returns at least one value, each of the field's length and unlike what it holds.
func replacements(f wire.Field, packetSize int) [][]byte {
	values := [][]byte{make([]byte, f.Length), bytes.Repeat([]byte{0xFF}, f.Length)}
	if f.Kind.IsInteger() {
		for _, n := range edgeValues(f, uint64(packetSize)) {
			values = append(values, binary.LittleEndian.AppendUint64(nil, n)[:f.Length])
		}
	} else {
		first, last := bytes.Clone(f.Bytes), bytes.Clone(f.Bytes)
		first[0] ^= 0x5C
		last[f.Length-1] ^= 0xD8 // in text, the null becomes a surrogate
		values = append(values, first, last)
	}
	slices.SortFunc(values, bytes.Compare)
	return slices.DeleteFunc(slices.CompactFunc(values, bytes.Equal), func(v []byte) bool { return bytes.Equal(v, f.Bytes) })
}

func edgeValues(f wire.Field, packetSize uint64) []uint64 {
	width := 8 * f.Length
	top := uint64(1) << (width - 1)
	values := []uint64{1, f.Value - 1, f.Value + 1, top - 1, top}
	switch f.Kind {
	case wire.KindSize:
		values = append(values, f.Value-4, f.Value-2, f.Value+2, f.Value+4, 2*top-2, 2*top-4,
			packetSize, packetSize-uint64(f.Offset+f.Length), packet.MaxSize, packet.MaxSize+4)
	case wire.KindFlags:
		for bit := range width {
			values = append(values, f.Value^1<<bit)
		}
	}
	for named := range f.Names {
		values = append(values, named)
	}
	return values
}
