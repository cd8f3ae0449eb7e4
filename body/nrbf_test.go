package body

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func int32s(numbers ...int32) string {
	b, _ := binary.Append(nil, binary.LittleEndian, numbers)
	return string(b)
}

// stream wraps records whose root has the id 1.
func stream(records string) []byte { return []byte("\x00" + int32s(1, -1, 1, 0) + records + "\x0B") }

func TestClassWithoutMemberTypes(t *testing.T) {
	class := "\x02" + int32s(1) + prefixed("C") + int32s(3) + prefixed("a") + prefixed("b") + prefixed("c")
	assert.JSONEq(t, `{"$type": "C", "a": null, "b": null, "c": "x"}`,
		mustDecode(t, TypeBinary, stream(class+"\x0D\x02\x06"+int32s(2)+prefixed("x"))).Text)
	_, err := Decode(TypeBinary, stream(class+int32s(42)))
	assert.ErrorContains(t, err, `class "C" came without member types`)
}

func TestDamagedBinaryFormatterData(t *testing.T) {
	for records, want := range map[string]string{
		"": "no object has the id 1",
		"\x10" + int32s(1, 1) + "\x09" + int32s(5):            "no object has the id 5",
		"\x10" + int32s(1, 1) + "\x0D\x02":                    "2 nulls for 1 places",
		"\x10" + int32s(1, 1) + "\x10" + int32s(1, 0):         "1 is used twice",
		"\x01" + int32s(1, 1):                                 "no class has the id 1",
		"\x0F" + int32s(1, 1<<31-1) + "\x08":                  "Value at offset",
		"\x07" + int32s(1) + "\x02" + int32s(2, 1<<30, 1<<30): "more items than an array can hold",
		"\x15": "unexpected record 21",
	} {
		_, err := Decode(TypeBinary, stream(records))
		assert.ErrorContains(t, err, want)
	}
}

func TestHugeEmptyArrayStaysSmall(t *testing.T) {
	decoded := mustDecode(t, TypeBinary, stream("\x10"+int32s(1, 1<<31-1)+"\x0E"+int32s(1<<31-1)))
	assert.JSONEq(t, `[{"$nulls": 2147483647}]`, decoded.Text)
}

func TestBinaryFormatterLimits(t *testing.T) {
	nested := func(depth int32) []byte {
		var records string
		for id := range depth {
			records += "\x10" + int32s(id+1, 1)
		}
		return stream(records + "\x0A")
	}
	mustDecode(t, TypeBinary, nested(MaxDepth))
	var objects strings.Builder
	for id := range uint32(MaxObjects) {
		objects.Write(append(binary.LittleEndian.AppendUint32([]byte{nrbfObjectString}, id+2), 0))
	}
	for name, body := range map[string][]byte{
		"objects": stream("\x11" + int32s(1, MaxObjects) + objects.String()),
		"depth":   nested(MaxDepth + 1),
		"values":  stream("\x10" + int32s(1, MaxValues+1) + strings.Repeat("\x0A", MaxValues+1)),
		"repeated string": stream("\x11" + int32s(1, 10_001) + "\x06" + int32s(2) + prefixed(strings.Repeat("s", 50_000)) +
			strings.Repeat("\x09"+int32s(2), 10_000)),
	} {
		_, err := Decode(TypeBinary, body)
		assert.ErrorIs(t, err, ErrLimit, name)
	}
}
