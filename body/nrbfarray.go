package body

import (
	"encoding/base64"
	"math"
	"strings"
	"unicode/utf8"
)

// nrbfPrimitive is a PrimitiveTypeEnumeration (MS-NRBF 2.1.2.3).
type nrbfPrimitive byte

const (
	nrbfByte    nrbfPrimitive = 2
	nrbfChar    nrbfPrimitive = 3
	nrbfDecimal nrbfPrimitive = 5
)

var nrbfFixedValues = map[nrbfPrimitive]fixedValue{
	1: {1, formatBool}, 6: {8, formatFloatJSON}, 11: {4, formatFloatJSON},
	10: {1, formatSigned}, 7: {2, formatSigned}, 8: {4, formatSigned}, 9: {8, formatSigned},
	nrbfByte: {1, formatUnsigned}, 14: {2, formatUnsigned}, 15: {4, formatUnsigned}, 16: {8, formatUnsigned},
	12: {8, quoted(formatTimeSpan)}, 13: {8, quoted(formatDateTime)},
}

func quoted(format func(uint64, int) string) func(uint64, int) string {
	return func(bits uint64, size int) string { return `"` + format(bits, size) + `"` }
}

// formatFloatJSON quotes INF and NaN, which JSON lacks.
func formatFloatJSON(bits uint64, size int) string {
	text := formatFloatBits(bits, size)
	if strings.Contains(text, "N") {
		return `"` + text + `"`
	}
	return text
}

func (p *nrbfParser) primitiveType() nrbfPrimitive {
	kind := nrbfPrimitive(p.Uint8("PrimitiveTypeEnum"))
	if _, ok := nrbfFixedValues[kind]; !ok && kind != nrbfChar && kind != nrbfDecimal {
		p.failf("PrimitiveTypeEnum", "unknown type %d", kind)
		return nrbfByte
	}
	return kind
}

// primitiveValue passes over a value, and notes where it is.
func (p *nrbfParser) primitiveValue(kind nrbfPrimitive) nrbfValue {
	value := nrbfValue{n: int32(p.Offset()), primitive: kind}
	if fixed, ok := nrbfFixedValues[kind]; ok {
		p.take("Value", fixed.size)
	} else {
		p.primitive(kind)
	}
	return value
}

// primitive reads a value and returns it in JSON.
func (r reader) primitive(kind nrbfPrimitive) string {
	switch kind {
	case nrbfChar:
		return quoteJSON(string(r.char()))
	case nrbfDecimal:
		return quoteJSON(r.text("Decimal"))
	}
	return r.fixed(nrbfFixedValues[kind])
}

func (r reader) char() rune {
	c, size := utf8.DecodeRune(r.Peek())
	r.take("Char", max(size, 1))
	return c
}

// nrbfShape describes an array that has several dimensions or does not start at 0.
type nrbfShape struct{ lengths, lowerBounds []int32 }

// binaryArray reads MS-NRBF 2.4.3.1.
func (p *nrbfParser) binaryArray(object *nrbfObject) {
	const singleOffset, rectangularOffset, maxRank = 3, 5, 32
	kind, rank := p.Uint8("BinaryArrayTypeEnum"), p.count("Rank", 4)
	if kind > rectangularOffset || rank == 0 || rank > maxRank {
		p.failf("Rank", "bad array type %d or rank %d", kind, rank)
		return
	}
	var shape nrbfShape
	count := int64(1)
	for range rank {
		length := p.count("Lengths", 4)
		shape.lengths = append(shape.lengths, int32(length))
		if count *= int64(length); count > math.MaxInt32 {
			p.failf("Lengths", "more items than an array can hold")
			return
		}
	}
	for i := 0; i < rank && kind >= singleOffset; i++ {
		shape.lowerBounds = append(shape.lowerBounds, p.id("LowerBounds"))
	}
	if rank > 1 || kind >= singleOffset {
		object.shape = &shape
	}
	p.items(object, int(count), p.additionalInfo(p.Uint8("TypeEnum")))
}

// items reads the content of an array. Bytes become base64 and chars a string.
func (p *nrbfParser) items(object *nrbfObject, count int, kind nrbfPrimitive) {
	var text strings.Builder
	switch kind {
	case 0:
		p.fill(object, count)
	case nrbfByte:
		object.json = `"` + base64.StdEncoding.EncodeToString(p.take("Items", count)) + `"`
	case nrbfChar:
		for count > 0 && p.Err() == nil {
			r := p.char()
			text.WriteRune(r)
			if count--; r > math.MaxUint16 {
				count-- // .NET counts UTF-16 units
			}
		}
		object.json = quoteJSON(text.String())
	default:
		text.WriteString("[")
		for i := 0; i < count && p.Err() == nil; i++ {
			if text.Len() > MaxText {
				p.failf("Items", "%w: more than %d bytes of text", ErrLimit, MaxText)
			}
			if i > 0 {
				text.WriteString(", ")
			}
			text.WriteString(p.primitive(kind))
		}
		text.WriteString("]")
		object.json = text.String()
	}
}
