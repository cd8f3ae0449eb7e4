package wire_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/wire"
)

type transcript []string

func (t *transcript) Enter(header string, offset int) {
	*t = append(*t, fmt.Sprint(header, "{", offset))
}
func (t *transcript) Leave(end int) { *t = append(*t, fmt.Sprint("}", end)) }
func (t *transcript) Field(f wire.Field) {
	*t = append(*t, fmt.Sprintf("%s@%d+%d %s %s", f.Name, f.Offset, f.Length, f.Kind, f))
}

func ExampleReader() {
	r := wire.NewReader([]byte{7, 0, 1, 2}, nil)
	outer := r.Enter("Header")
	count := r.Uint16("Count")
	size := r.Uint32("Size")
	r.Leave(outer)
	fmt.Println(count, size, r.Err())
	// Output: 7 0 Header.Size at offset 2: truncated
}

const sample = "\x01\xcd\xcd\xcd" + "\x02\x01" + "\x04\x03\x02\x01" + "\x01\x00\x00\x00\x00\x00\x00\x80" +
	"0123456789abcdef" + "h\x00\n\x00\x00\x00" + "i\x00\x00\x00" + "xy"

func readSample(r *wire.Reader) []any {
	outer := r.Enter("Outer")
	values := []any{r.Uint8("A")}
	r.Align()
	values = append(values, r.Uint16("B"), r.Uint32("C"), r.Uint64("D"), r.GUID("E"))
	inner := r.Enter("Inner")
	values = append(values, r.UTF16("F", 3).String(), r.UTF16("None", 0), r.TerminatedUTF16("G").String())
	r.Leave(inner)
	values = append(values, r.Bytes("H", 2))
	r.Leave(outer)
	return values
}

func TestReaderReadsTheSameWithAnObserver(t *testing.T) {
	var seen transcript
	for _, observer := range []wire.Observer{nil, &seen} {
		r := wire.NewReader([]byte(sample+"rest"), observer)
		values := readSample(r)
		require.Equal(t, []any{uint8(1), uint16(0x102), uint32(0x1020304), uint64(1<<63 + 1),
			wire.GUID([]byte("0123456789abcdef")), "h\n", wire.UTF16(nil), "i", []byte("xy")}, values)
		require.Equal(t, 2, cap(values[8].([]byte)), "an append must not reach the input")
		require.NoError(t, r.Err())
		require.Equal(t, []int{len(sample), 4}, []int{r.Offset(), r.Remaining()})
	}
	require.Equal(t, transcript{"Outer{0", "A@0+1 uint 1", "Padding@1+3 reserved cdcdcd", "B@4+2 uint 258", "C@6+4 uint 16909060",
		"D@10+8 uint 9223372036854775809", "E@18+16 guid 33323130-3534-3736-3839-616263646566",
		"Inner{34", `F@34+6 utf16 "h\n"`, `G@40+4 utf16 "i"`, "}44", "H@44+2 bytes 7879", "}46"}, seen)
}

func TestShortInputIsTruncatedAndAShortLimitIsAnOverrun(t *testing.T) {
	for n := range len(sample) {
		var seen transcript
		r := wire.NewReader([]byte(sample[:n]), &seen)
		readSample(r)
		require.ErrorIs(t, r.Err(), wire.ErrTruncated)
		all := strings.Join(seen, "")
		require.Equal(t, strings.Count(all, "{"), strings.Count(all, "}"))

		r = wire.NewReader([]byte(sample), nil)
		r.Limit(n)
		require.Equal(t, n, r.Remaining())
		readSample(r)
		require.ErrorIs(t, r.Err(), wire.ErrOverrun)
	}
}

func TestTheFirstErrorSticks(t *testing.T) {
	r := wire.NewReader([]byte(sample), nil)
	r.Reject("A", 1, uint32(r.Uint8("A")), "must be 2")
	r.Limit(len(sample))
	require.Zero(t, r.Uint16("B"))
	r.Fail("B", 1, wire.ErrOverrun)
	require.EqualError(t, r.Err(), "A at offset 0: bad value 0x1: must be 2")
}

func TestTextNeedsItsTerminator(t *testing.T) {
	r := wire.NewReader([]byte("a\x00b\x00"), nil)
	require.Nil(t, r.UTF16("Name", 2))
	require.ErrorIs(t, r.Err(), wire.ErrBadValue)
}

func TestHugeSizesDoNotWrap(t *testing.T) {
	for _, size := range []uint32{math.MaxInt32, 1 << 31, 1<<31 + 1, math.MaxUint32} {
		bytes, text := wire.NewReader(make([]byte, 8), nil), wire.NewReader(make([]byte, 8), nil)
		bytes.Bytes("Body", size)
		text.UTF16("Text", size)
		require.ErrorIs(t, bytes.Err(), wire.ErrTruncated)
		require.ErrorIs(t, text.Err(), wire.ErrTruncated)
	}
}

func TestFieldString(t *testing.T) {
	integer := func(format *wire.Format, value uint64) wire.Field {
		return wire.Field{Format: *format, Length: 2, Value: value}
	}
	bytes := func(kind wire.Kind, b string) wire.Field {
		return wire.Field{Format: wire.Format{Kind: kind}, Bytes: []byte(b)}
	}
	for want, field := range map[string]wire.Field{
		"0x001f":               integer(wire.Hex, 31),
		"five (0x0005)":        integer(&wire.Format{Kind: wire.KindHex, Names: map[uint64]string{5: "five"}}, 5),
		"1970-01-02T00:00:00Z": integer(wire.Time, 86400),
		"1m30s":                integer(wire.Seconds, 90),
		"no limit":             integer(wire.Seconds, math.MaxUint32),
		"S-1-5":                bytes(wire.KindSID, "\x01\x00\x00\x00\x00\x00\x00\x05"),

		`ffffffff-ffff-ffff-ffff-ffffffffffff\-1`:   bytes(wire.KindMessageID, strings.Repeat("\xff", 20)),
		strings.Repeat("61", 32) + "... (33 bytes)": bytes(wire.KindBytes, strings.Repeat("a", 33)),
	} {
		require.Equal(t, want, field.String())
	}
	require.EqualValues(t, 5, wire.Bits{Mask: 0x70}.Of(0xDF))
}

func TestPaddingCountsFromStart(t *testing.T) {
	require.Equal(t, "ab\x00\x00\x00", string(wire.AppendPadding([]byte("ab"), 1)))
	require.Equal(t, []int{0, 4, 4}, []int{wire.Align4(0), wire.Align4(1), wire.Align4(4)})
}
