package terminal_test

import (
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/terminal"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`host\private$\Aufträge 注文 😀`: `host\private$\Aufträge 注文 😀`,
		"a\x1b[2J\r\n\t\x00\x7f":      `a\x1b[2J\r\n\t\x00\x7f`,
		"\u009b\u2028\u202e\u2066":    `\u009b\u2028\u202e\u2066`,
		"\xed\xa0\xbd\xff\ufffd":      `\ud83d\xff` + "\ufffd",
	} {
		require.Equal(t, want, terminal.Escape(text))
	}
}

func TestUnsafeAgreesWithUnicode(t *testing.T) {
	for r := range unicode.MaxRune {
		if unicode.In(r, unicode.Cc, unicode.Cs, unicode.Zl, unicode.Zp, unicode.Bidi_Control) != terminal.Unsafe(r) {
			t.Fatalf("%U", r)
		}
	}
}
