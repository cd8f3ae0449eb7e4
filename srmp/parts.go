package srmp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime/quotedprintable"
	"strconv"
	"strings"
)

// parts is what a request's body holds.
type parts struct{ envelope, body, extension []byte }

// split reads MIME as MC-MQSRM 4 frames it, with a Content-Length in each part and no line break before a
// boundary, or as RFC 2046 does. The mime packages can read neither that framing nor its `type=text/xml`.
func split(contentType string, content []byte) (parts, error) {
	if !hasPrefixFold(contentType, "multipart/") {
		return parts{envelope: content}, nil
	}
	boundary := boundaryOf(contentType)
	if boundary == "" || len(boundary) > 200 {
		return parts{}, errors.New("the Content-Type names no boundary of 1 to 200 characters")
	}
	delimiter := append(append(make([]byte, 0, 80), "\n--"...), boundary...)
	rest, found := bytes.CutPrefix(content, delimiter[1:])
	if !found {
		if _, rest, found = cutAtBoundary(content, delimiter); !found {
			return parts{}, errors.New("the boundary that the Content-Type names does not occur")
		}
	}
	var p parts
	for n := 1; !bytes.HasPrefix(rest, []byte("--")); n++ {
		id, data, after, err := nextPart(rest, delimiter)
		if err == nil {
			err = p.add(n, id, data)
		}
		if err != nil {
			return parts{}, fmt.Errorf("MIME part %d: %w", n, err)
		}
		rest = after
	}
	if p.body == nil && p.extension == nil {
		return parts{}, errors.New("a MIME part is missing: there must be the envelope, and then the body")
	}
	return p, nil
}

func (p *parts) add(n int, id, data []byte) error {
	kind, _, _ := bytes.Cut(bytes.TrimPrefix(id, []byte("<")), []byte("@"))
	place := &p.body
	switch {
	case n > maxParts:
		return fmt.Errorf("there are more than %d parts", maxParts)
	case n == 1:
		place = &p.envelope
	case bytes.EqualFold(kind, []byte("extension")):
		place = &p.extension
	case bytes.EqualFold(kind, []byte("certificate")): // of a signature, which is not checked
		return nil
	}
	if *place != nil {
		return errors.New("a message has one body and one extension, and no place for further attachments")
	}
	*place = data
	return nil
}

func boundaryOf(contentType string) string {
	for rest, more := contentType, true; more; {
		_, rest, more = strings.Cut(rest, ";")
		if parameter := strings.TrimSpace(rest); hasPrefixFold(parameter, "boundary=") {
			value, end := parameter[len("boundary="):], ";"
			if strings.HasPrefix(value, `"`) {
				value, end = value[1:], `"`
			}
			value, _, _ = strings.Cut(value, end)
			return strings.TrimRight(value, " \t")
		}
	}
	return ""
}

// cutAtBoundary finds a boundary on a line of its own.
func cutAtBoundary(b, delimiter []byte) (before, after []byte, found bool) {
	for from := 0; ; {
		i := bytes.Index(b[from:], delimiter)
		if i < 0 {
			return nil, nil, false
		}
		before, from = b[:from+i], from+i+len(delimiter)
		if next := bytes.TrimLeft(b[from:], " \t\r"); bytes.HasPrefix(next, []byte("\n")) || bytes.HasPrefix(b[from:], []byte("--")) {
			return bytes.TrimSuffix(before, []byte("\r")), b[from:], true
		}
	}
}

// nextPart reads from the end of one boundary to the end of the next.
func nextPart(b, delimiter []byte) (id, data, rest []byte, err error) {
	var length, encoding []byte
	_, rest, _ = bytes.Cut(b, []byte("\n"))
	for {
		line, after, found := bytes.Cut(rest, []byte("\n"))
		if rest = after; !found {
			return nil, nil, nil, errors.New("it ends within its headers, or the last boundary lacks its two dashes")
		}
		if len(bytes.TrimSpace(line)) == 0 {
			break
		}
		switch name, value, _ := bytes.Cut(line, []byte(":")); {
		case isHeader(name, "Content-Length"):
			length = bytes.TrimSpace(value)
		case isHeader(name, "Content-Id"):
			id = bytes.TrimSpace(value)
		case isHeader(name, "Content-Transfer-Encoding"):
			encoding = bytes.TrimSpace(value)
		}
	}
	if data, rest, err = cutContent(rest, length, delimiter); err == nil {
		data, err = decodeTransfer(data[:len(data):len(data)], encoding)
	}
	return id, data, rest, err
}

func isHeader(name []byte, want string) bool {
	return len(name) == len(want) && (string(name) == want || bytes.EqualFold(name, []byte(want)))
}

func cutContent(b, length, delimiter []byte) (data, rest []byte, err error) {
	if length == nil {
		if rest, empty := bytes.CutPrefix(b, delimiter[1:]); empty {
			return b[:0], rest, nil
		}
		data, rest, found := cutAtBoundary(b, delimiter)
		if !found {
			err = errors.New("no boundary follows it")
		}
		return data, rest, err
	}
	if n, err := strconv.ParseUint(string(length), 10, 31); err == nil && int(n) <= len(b) {
		if rest, found := bytes.CutPrefix(bytes.TrimLeft(b[n:], "\r\n"), delimiter[1:]); found {
			return b[:n], rest, nil
		}
	}
	return nil, nil, fmt.Errorf("no boundary follows its Content-Length of %.20q bytes", length)
}

func decodeTransfer(data, encoding []byte) ([]byte, error) {
	switch strings.ToLower(string(encoding)) {
	case "", "binary", "8bit", "7bit":
		return data, nil
	case "base64":
		return base64.StdEncoding.AppendDecode([]byte{}, data)
	case "quoted-printable":
		return io.ReadAll(quotedprintable.NewReader(bytes.NewReader(data)))
	}
	return nil, fmt.Errorf("the Content-Transfer-Encoding %.40q is unknown", encoding)
}
