package show

import (
	"io"
	"iter"
	"unicode/utf8"
)

// spillSize is how much of a record is formatted at a time. The text of a 4 MB body can be ten times its size.
const spillSize = 64 << 10

// spill writes a long buffer to w, if there is one, and returns what to append to next.
func spill(w io.Writer, dst []byte) []byte {
	if w == nil || len(dst) < spillSize {
		return dst
	}
	_, _ = w.Write(dst) // The caller meets the error when it writes the rest.
	return dst[:0]
}

// pieces cuts text between characters.
func pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			n := min(len(text), spillSize)
			for n < len(text) && !utf8.RuneStart(text[n]) {
				n++
			}
			if !yield(text[:n]) {
				return
			}
			text = text[n:]
		}
	}
}

// indenter appends lines with a margin.
type indenter struct {
	out     []byte
	spill   io.Writer
	midLine bool
}

func (i *indenter) Write(b []byte) (int, error) {
	for _, c := range b {
		if !i.midLine {
			i.out = append(spill(i.spill, i.out), "  "...)
		}
		i.out, i.midLine = append(i.out, c), c != '\n'
	}
	return len(b), nil
}
