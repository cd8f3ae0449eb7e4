package wire_test

import (
	"encoding/binary"
	"flag"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/msmq/msmq/wire"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

func ExampleParseGUID() {
	id, _ := wire.ParseGUID("{00112233-4455-6677-8899-AABBCCDDEEFF}")
	fmt.Printf("%s\n%x\n", id, id[:])
	// Output:
	// 00112233-4455-6677-8899-aabbccddeeff
	// 33221100554477668899aabbccddeeff
}

func TestGUIDText(t *testing.T) {
	id := wire.NewGUID()
	require.False(t, id.IsZero())
	require.Equal(t, byte('4'), id.String()[14], "a random GUID shows version 4")
	text, err := id.MarshalText()
	require.NoError(t, err)
	var back wire.GUID
	require.NoError(t, back.UnmarshalText(text))
	require.Equal(t, id, back)
	for _, bad := range []string{"", "(" + id.String() + ")", "urn:uuid:" + id.String(), strings.ReplaceAll(id.String(), "-", ""), "g" + id.String()[1:]} {
		require.ErrorContains(t, back.UnmarshalText([]byte(bad)), "is not a GUID")
	}
}

func littleEndianUnits(units []uint16) wire.UTF16 {
	b, _ := binary.Append(nil, binary.LittleEndian, units)
	return b
}

func TestAnyUTF16SurvivesAString(t *testing.T) {
	unit := rapid.OneOf(rapid.Uint16(), rapid.Uint16Range(0xD7FF, 0xE000), rapid.Uint16Range(0xDC00, 0xDFFF))
	rapid.Check(t, func(t *rapid.T) {
		text := littleEndianUnits(rapid.SliceOf(unit).Draw(t, "units"))
		require.Equal(t, string(text), string(wire.EncodeUTF16(text.String())))
		units, valid := wire.CountUTF16(text.String())
		require.True(t, valid)
		require.Equal(t, text.Len(), units)
	})
}

func TestUTF16AgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.String().Draw(t, "text") + "😀"
		want := littleEndianUnits(utf16.Encode([]rune(s)))
		require.Equal(t, want, wire.EncodeUTF16(s))
		require.Equal(t, s, want.String())
	})
}

func TestUTF16OddInput(t *testing.T) {
	require.Equal(t, "a\ufffd", wire.UTF16("a\x00b").String())
	require.Equal(t, wire.UTF16("\xfd\xff"), wire.EncodeUTF16("\xff"))
	_, valid := wire.CountUTF16("a\xff")
	require.False(t, valid)
	require.True(t, wire.EncodeUTF16("Order$").EqualFold("oRDER$"))
	require.False(t, wire.EncodeUTF16("\u0161").EqualFold("a"))
	require.False(t, wire.EncodeUTF16("ab").EqualFold("a"))
}

func TestSID(t *testing.T) {
	for text, bytes := range map[string]string{
		"S-1-5-32-544":         "\x01\x02\x00\x00\x00\x00\x00\x05\x20\x00\x00\x00\x20\x02\x00\x00",
		"S-1-0x010000000002-7": "\x01\x01\x01\x00\x00\x00\x00\x02\x07\x00\x00\x00",
	} {
		sid, err := wire.ParseSID(strings.ToLower(text))
		require.NoError(t, err)
		require.Equal(t, wire.SID(bytes), sid)
		require.Equal(t, text, sid.String())
	}
	require.Equal(t, "0105", wire.SID{1, 5}.String())
	for _, bad := range []string{"", "S-2-5", "S-1-", "S-1-5-x", "S-1-5-4294967296", "S-1-5" + strings.Repeat("-1", 16)} {
		_, err := wire.ParseSID(bad)
		require.ErrorContains(t, err, "is not a SID")
	}
}
