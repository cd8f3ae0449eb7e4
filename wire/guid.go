package wire

import (
	"encoding/hex"
	"fmt"

	"github.com/google/uuid"
)

// GUID is a GUID in wire order, where the first three fields are little-endian (MS-DTYP 2.3.4.2).
type GUID [16]byte

// NewGUID returns a random GUID.
func NewGUID() GUID { return swapFields(uuid.New()) }

// ParseGUID reads a GUID in either letter case, with or without braces.
func ParseGUID(s string) (GUID, error) {
	bare := s
	if len(s) == 38 && s[0] == '{' && s[37] == '}' {
		bare = s[1:37]
	}
	id, err := uuid.Parse(bare)
	if err != nil || len(bare) != 36 {
		return GUID{}, fmt.Errorf("%.60q is not a GUID such as 557358d1-9150-9595-4997-b6e611ea26c6", s)
	}
	return swapFields(id), nil
}

// swapFields converts between wire order and the order of the text.
func swapFields(g [16]byte) [16]byte {
	g[0], g[1], g[2], g[3] = g[3], g[2], g[1], g[0]
	g[4], g[5], g[6], g[7] = g[5], g[4], g[7], g[6]
	return g
}

// IsZero reports whether g is the null GUID.
func (g GUID) IsZero() bool { return g == GUID{} }

// String returns the GUID in lower case, without braces.
func (g GUID) String() string {
	text, _ := g.AppendText(make([]byte, 0, 36))
	return string(text)
}

// AppendText appends what String returns. It never fails.
func (g GUID) AppendText(dst []byte) ([]byte, error) {
	id := swapFields(g)
	text := [36]byte{8: '-', 13: '-', 18: '-', 23: '-'}
	hex.Encode(text[0:], id[:4])
	hex.Encode(text[9:], id[4:6])
	hex.Encode(text[14:], id[6:8])
	hex.Encode(text[19:], id[8:10])
	hex.Encode(text[24:], id[10:])
	return append(dst, text[:]...), nil
}

// MarshalText implements encoding.TextMarshaler.
func (g GUID) MarshalText() ([]byte, error) { return g.AppendText(nil) }

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *GUID) UnmarshalText(text []byte) (err error) {
	*g, err = ParseGUID(string(text))
	return err
}
