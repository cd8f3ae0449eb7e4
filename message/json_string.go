package message

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/wire"
)

// encoding/json would turn unpaired surrogates into U+FFFD in both directions, and leaves in characters that
// steer a terminal. So strings are written and read here.

const (
	shortEscapes = "\"\\/bfnrt"
	shortEscaped = "\"\\/\b\f\n\r\t"
)

// spelling is the one or two bytes that stand for an ASCII character in a JSON string.
type spelling struct {
	text  [2]byte
	width uint16 // 0 for a byte that has no such spelling
}

var spellings = func() (table [256]spelling) {
	for i := range len(shortEscaped) {
		table[shortEscaped[i]] = spelling{[2]byte{'\\', shortEscapes[i]}, 2}
	}
	for c := byte(' '); c <= '~'; c++ {
		if c != '"' && c != '\\' {
			table[c] = spelling{[2]byte{c}, 1}
		}
	}
	return table
}()

// appendEscaped appends WTF-8 text as the inside of a JSON string. Any other byte becomes U+FFFD.
func appendEscaped(dst, text []byte) []byte {
	for len(text) > 0 {
		n := plainPrefix(text)
		dst, text = append(dst, text[:n]...), text[n:]
		dst, n = appendSpelled(dst, text[:min(len(text), 128)])
		for text = text[n:]; len(text) > 0 && spellings[text[0]].width == 0; text = text[n:] {
			var r rune
			r, n = wire.DecodeRune(string(text[:min(len(text), utf8.UTFMax)]))
			dst = appendEscapedRune(dst, r)
		}
	}
	return dst
}

// appendSpelled takes bytes while they have a spelling, and returns how many. Escapes come in crowds, as in a
// body of JSON or XML, so it does not branch on them.
func appendSpelled(dst, text []byte) ([]byte, int) {
	end := len(dst)
	dst = slices.Grow(dst, 2*len(text))[:end+2*len(text)]
	for i, c := range text {
		s := &spellings[c]
		if s.width == 0 {
			return dst[:end], i
		}
		*(*[2]byte)(dst[end : end+2]) = s.text
		end += int(s.width)
	}
	return dst[:end], len(text)
}

// plainPrefix counts leading bytes that are printable ASCII and need no escape. It looks only at whole words of eight.
func plainPrefix(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; n+8 <= len(text); n += 8 {
		w := binary.LittleEndian.Uint64(text[n : n+8])
		// Each term sets the high bit of the first byte that is below a space, above a tilde, a quote or a backslash.
		if found := ((w - ' '*ones) | (w + ones) | w | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highBits; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	return n
}

func appendEscapedRune(dst []byte, r rune) []byte {
	if !terminal.Unsafe(r) {
		return utf8.AppendRune(dst, r)
	}
	const digits = "0123456789abcdef"
	return append(dst, '\\', 'u', digits[r>>12&15], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}

// appendEscapedUTF16 converts in pieces, so that it needs no heap. A pair that a cut splits comes out as two
// escapes, which JSON reads as the same character.
func appendEscapedUTF16(dst []byte, text wire.UTF16) []byte {
	const units = 256
	buffer := make([]byte, 0, 3*units)
	for len(text) > 0 {
		n := min(len(text), 2*units)
		dst, text = appendEscaped(dst, text[:n].AppendUTF8(buffer)), text[n:]
	}
	return dst
}

// jsonString is a string whose unpaired surrogates are read as WTF-8.
type jsonString string

// UnmarshalJSON relies on encoding/json to have checked the syntax.
func (s *jsonString) UnmarshalJSON(quoted []byte) error {
	if quoted[0] != '"' {
		return errors.New("must be a string")
	}
	if !utf8.Valid(quoted) {
		return errors.New("is not valid UTF-8")
	}
	text := make([]byte, 0, len(quoted))
	for rest := string(quoted[1 : len(quoted)-1]); ; {
		plain, escape, found := strings.Cut(rest, `\`)
		if text = append(text, plain...); !found {
			*s = jsonString(text)
			return nil
		}
		if escape[0] != 'u' {
			text, rest = append(text, shortEscaped[strings.IndexByte(shortEscapes, escape[0])]), escape[1:]
			continue
		}
		r := hexRune(escape[1:5])
		if rest = escape[5:]; strings.HasPrefix(rest, `\u`) {
			if pair := utf16.DecodeRune(r, hexRune(rest[2:6])); pair != utf8.RuneError {
				r, rest = pair, rest[6:]
			}
		}
		text = wire.AppendRune(text, r)
	}
}

func hexRune(digits string) rune {
	n, _ := strconv.ParseUint(digits, 16, 16)
	return rune(n)
}
