package wire

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// UTF16 is little-endian UTF-16 text without a terminator.
//
// Windows allows unpaired surrogates. In a Go string each takes the three bytes that WTF-8 gives it, so any
// text survives the trip to a string and back.
type UTF16 []byte

// EncodeUTF16 converts UTF-8 or WTF-8. Any other byte becomes U+FFFD.
func EncodeUTF16(s string) UTF16 { return AppendUTF16(slices.Grow([]byte(nil), 2*len(s)), s) }

// AppendUTF16 appends what EncodeUTF16 returns.
func AppendUTF16(dst []byte, s string) []byte {
	for i := 0; i < len(s); {
		r, size := rune(s[i]), 1
		if r >= utf8.RuneSelf {
			r, size = DecodeRune(s[i:])
		}
		if r > 0xFFFF {
			var high rune
			high, r = utf16.EncodeRune(r)
			dst = binary.LittleEndian.AppendUint16(dst, uint16(high))
		}
		dst = binary.LittleEndian.AppendUint16(dst, uint16(r))
		i += size
	}
	return dst
}

// Len returns the number of 16-bit units.
func (u UTF16) Len() int { return len(u) / 2 }

// String returns the text as UTF-8, or as WTF-8 if it has unpaired surrogates.
func (u UTF16) String() string { return string(u.AppendUTF8(make([]byte, 0, 128))) }

// AppendUTF8 appends what String returns. An odd byte at the end becomes U+FFFD.
func (u UTF16) AppendUTF8(dst []byte) []byte {
	dst = slices.Grow(dst, u.Len())
	for len(u) >= 2 {
		r := rune(binary.LittleEndian.Uint16(u))
		u = u[2:]
		if r < utf8.RuneSelf {
			dst = append(dst, byte(r))
			continue
		}
		if len(u) >= 2 {
			if pair := utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(u))); pair != utf8.RuneError {
				r, u = pair, u[2:]
			}
		}
		dst = AppendRune(dst, r)
	}
	if len(u) == 1 {
		dst = utf8.AppendRune(dst, utf8.RuneError)
	}
	return dst
}

// EqualFold reports whether u is the ASCII text s, apart from letter case.
func (u UTF16) EqualFold(s string) bool {
	if len(u) != 2*len(s) {
		return false
	}
	for i := range len(s) {
		if u[2*i+1] != 0 || lower(u[2*i]) != lower(s[i]) {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// DecodeRune is utf8.DecodeRuneInString for WTF-8: it also yields surrogates.
func DecodeRune(s string) (r rune, size int) {
	if len(s) >= 3 && s[0] == 0xED && s[1]&0xE0 == 0xA0 && s[2]&0xC0 == 0x80 {
		return 0xD000 | rune(s[1]&0x3F)<<6 | rune(s[2]&0x3F), 3
	}
	return utf8.DecodeRuneInString(s)
}

// AppendRune is utf8.AppendRune for WTF-8: it also takes surrogates.
func AppendRune(dst []byte, r rune) []byte {
	if utf16.IsSurrogate(r) {
		return append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
	}
	return utf8.AppendRune(dst, r)
}

// CountUTF16 returns how many 16-bit units s takes, and whether it is WTF-8, which converts without loss.
func CountUTF16(s string) (units int, valid bool) {
	valid = true
	for i := 0; i < len(s); units++ {
		if s[i] < utf8.RuneSelf {
			i++
			continue
		}
		r, size := DecodeRune(s[i:])
		valid = valid && size > 1
		if r > 0xFFFF {
			units++
		}
		i += size
	}
	return units, valid
}
