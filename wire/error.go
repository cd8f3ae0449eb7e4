package wire

import (
	"errors"
	"fmt"
)

// The causes of an [Error], for errors.Is.
var (
	// ErrTruncated means that the input stops early. More bytes may mend it.
	ErrTruncated = errors.New("truncated")
	// ErrOverrun means that a field passes the end that its packet declares. More bytes cannot mend it.
	ErrOverrun = errors.New("runs past the end of the packet")
	// ErrBadValue means that a field holds a value that cannot be parsed.
	ErrBadValue = errors.New("bad value")
)

// Error says which field could not be read, and why.
type Error struct {
	Header string // the innermost header around the field, if any
	Field  string
	Offset int // of the field, from the start of the input
	Err    error
}

func (e *Error) Error() string {
	name := e.Field
	if e.Header != "" {
		name = e.Header + "." + name
	}
	return fmt.Sprintf("%s at offset %d: %v", name, e.Offset, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }
