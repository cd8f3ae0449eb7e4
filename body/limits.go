package body

import (
	"fmt"
	"strings"
)

// The limits of decoding. An error past one wraps ErrLimit.
const (
	MaxDepth     = 256      // elements or objects inside each other
	MaxValues    = 1 << 21  // members and array items of a Binary body, arrays of numbers aside
	MaxObjects   = 1 << 18  // class instances, arrays and strings of a Binary body
	MaxStrings   = 1 << 18  // strings in the dictionary of a WCF session
	MaxText      = 16 << 20 // bytes of text from a Binary or WCF body
	MaxExpansion = 128      // bytes of text for each byte of such a body, beyond the first 64 KiB of text
)

var errTooDeep = fmt.Errorf("%w: nested more than %d deep", ErrLimit, MaxDepth)

// output collects text up to a limit. Both binary formats can name a long string many times over at a few bytes each.
type output struct {
	text  strings.Builder
	limit int
	err   error
}

func newOutput(bodySize int) *output {
	return &output{limit: int(min(MaxText, 64<<10+MaxExpansion*int64(bodySize)))}
}

func (o *output) write(parts ...string) {
	for _, part := range parts {
		if o.err == nil && len(part) > o.limit-o.text.Len() {
			o.err = fmt.Errorf("%w: more than %d bytes of text", ErrLimit, o.limit)
		}
		if o.err != nil {
			return
		}
		o.text.WriteString(part)
	}
}
