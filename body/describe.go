package body

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	xmlDescription  = "XML"
	nrbfDescription = "BinaryFormatter data"
	wcfDescription  = "a WCF message"
)

// describe says what unreadable content seems to be, and which body type would fit it.
func describe(content []byte, expected string) string {
	text, err := utf8Text(content)
	isText := err == nil && !hasBinaryControls(text)
	var name string
	fits := TypeNone
	switch {
	case len(content) == 0:
		return "an empty body"
	case isNRBF(content):
		name, fits = nrbfDescription, TypeBinary
	case isWCF(content):
		name, fits = wcfDescription, TypeBytes
	case isUTF16(content):
		name, fits = "UTF-16 text", TypeString
	case isText && startsLikeXML(text):
		name = xmlDescription
	case isText && strings.ContainsAny(text, "{[") && json.Valid([]byte(text)):
		name = "JSON"
	case isText:
		name = "plain text"
	case bytes.HasPrefix(content, []byte{0x1F, 0x8B, 8}):
		return "gzip data"
	default:
		return fmt.Sprintf("%d bytes of binary data", len(content))
	}
	if name == expected {
		return "a damaged or incomplete one"
	}
	return fmt.Sprintf("%s (body type %d)", name, fits)
}

// utf8Text returns content without its byte order mark, converted from UTF-16 if the mark says so.
func utf8Text(content []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.TrimPrefix(content, []byte("\uFEFF")))
	if err != nil || !utf8.Valid(text) {
		return "", errors.New("the text is not UTF-8")
	}
	return string(text), nil
}

func hasBinaryControls(text string) bool {
	return strings.ContainsFunc(strings.TrimRight(text, "\x00"), func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' && r != '\f' && r != '\v'
	}) || strings.HasPrefix(text, "\x00")
}

// isUTF16 recognises Latin text in UTF-16LE with no byte order mark. Fewer than four letters may well be a number.
func isUTF16(content []byte) bool {
	if len(content) < 8 || len(content)%2 != 0 {
		return false
	}
	for i := 0; i < len(content); i += 2 {
		if c := content[i]; content[i+1] != 0 || c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			return false
		}
	}
	return true
}

// isASCIIProse recognises 8-bit text under a UTF-16 type. Both bytes of a Chinese character are often
// printable ASCII too, so it takes a long and varied run.
func isASCIIProse(content []byte) bool {
	var seen [utf8.RuneSelf]bool
	distinct := 0
	for _, c := range content {
		if c >= utf8.RuneSelf || c < ' ' && c != '\t' && c != '\n' && c != '\r' {
			return false
		}
		if !seen[c] {
			seen[c] = true
			distinct++
		}
	}
	// Hiragana and katakana are wholly of such bytes, but every second one is 0x30.
	return len(content) >= 16 && distinct >= 8 && bytes.Count(content, []byte{0x30}) < len(content)/8
}
