// Package terminal makes text from users or the wire safe to print.
package terminal

import (
	"fmt"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/msmq/msmq/wire"
)

// Unsafe reports whether r could steer a terminal, break a line or reorder the text around it, or is an
// unpaired surrogate.
func Unsafe(r rune) bool {
	if r < '\u061c' { // the first bidirectional control
		return unicode.IsControl(r)
	}
	return r == '\u2028' || r == '\u2029' || utf16.IsSurrogate(r) || r <= '\u2069' && unicode.Is(unicode.Bidi_Control, r)
}

// Escape writes each unsafe character and each byte that is not UTF-8 as Go would: \n, \x1b, \u202e.
// Backslashes stay single, because queue names are full of them, so the result is for people and not for parsing.
func Escape(s string) string { return string(AppendEscaped(make([]byte, 0, 128), s)) }

// AppendEscaped appends what Escape returns.
func AppendEscaped(dst []byte, s string) []byte {
	for s != "" {
		r, size := wire.DecodeRune(s)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = fmt.Appendf(dst, `\x%02x`, s[0])
		case !Unsafe(r):
			dst = append(dst, s[:size]...)
		case r < utf8.RuneSelf:
			quoted := strconv.QuoteRune(r)
			dst = append(dst, quoted[1:len(quoted)-1]...)
		default:
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		s = s[size:]
	}
	return dst
}
