package wire

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// SID is a Windows security identifier in its packet form (MS-DTYP 2.4.2.2).
type SID []byte

const (
	sidHeaderSize     = 8
	maxSubAuthorities = 15
)

// ParseSID reads the form S-1-5-21-... (MS-DTYP 2.4.2.1).
func ParseSID(s string) (SID, error) {
	bad := func() (SID, error) { return nil, fmt.Errorf("%.200q is not a SID such as S-1-5-21-1-2-3-1000", s) }
	rest, ok := strings.CutPrefix(strings.ToUpper(s), "S-1-")
	count := strings.Count(rest, "-")
	if !ok || count > maxSubAuthorities {
		return bad()
	}
	parts := strings.Split(rest, "-")
	digits, isHex := strings.CutPrefix(parts[0], "0X")
	base := 10
	if isHex {
		base = 16
	}
	authority, err := strconv.ParseUint(digits, base, 48)
	if err != nil {
		return bad()
	}
	sid := binary.BigEndian.AppendUint64(make([]byte, 0, sidHeaderSize+4*count), authority)
	sid[0], sid[1] = 1, byte(count)
	for _, part := range parts[1:] {
		sub, err := strconv.ParseUint(part, 10, 32)
		if err != nil {
			return bad()
		}
		sid = binary.LittleEndian.AppendUint32(sid, uint32(sub))
	}
	return sid, nil
}

// Valid reports whether the revision and the length are right.
func (s SID) Valid() bool {
	return len(s) >= sidHeaderSize && s[0] == 1 && s[1] <= maxSubAuthorities && len(s) == sidHeaderSize+4*int(s[1])
}

// String returns the form S-1-5-21-..., or the bytes in hexadecimal if they are not a valid SID.
func (s SID) String() string {
	text, _ := s.AppendText(make([]byte, 0, 64))
	return string(text)
}

// AppendText appends what String returns. It never fails.
func (s SID) AppendText(dst []byte) ([]byte, error) {
	if !s.Valid() {
		return hex.AppendEncode(dst, s), nil
	}
	dst = append(dst, "S-1-"...)
	if s[2] == 0 && s[3] == 0 {
		dst = strconv.AppendUint(dst, uint64(binary.BigEndian.Uint32(s[4:])), 10)
	} else {
		dst = hex.AppendEncode(append(dst, "0x"...), s[2:sidHeaderSize])
	}
	for rest := s[sidHeaderSize:]; len(rest) > 0; rest = rest[4:] {
		dst = strconv.AppendUint(append(dst, '-'), uint64(binary.LittleEndian.Uint32(rest)), 10)
	}
	return dst, nil
}
