package srmp

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// document is a scanned envelope. It remembers the first error in reading its values.
type document struct {
	elements []element
	err      error
}

func (d *document) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// node is an element of a document, or a missing one, which has no children and whose values are zero.
type node struct {
	*document
	index int
}

const missing = -1

func (n node) present() bool { return n.index != missing }

func (n node) child(name string) node {
	if n.present() {
		for i := n.index + 1; i < n.elements[n.index].end; i = n.elements[i].end {
			if n.elements[i].name == name {
				return node{n.document, i}
			}
		}
	}
	return node{n.document, missing}
}

// need returns a child that must be there if its parent is.
func (n node) need(name string) node {
	child := n.child(name)
	if n.present() && !child.present() {
		n.fail("<%s> lacks <%s>", n.elements[n.index].name, name)
	}
	return child
}

func (n node) has(name string) bool { return n.child(name).present() }

func (n node) text() string {
	if !n.present() {
		return ""
	}
	return strings.TrimSpace(n.elements[n.index].text)
}

// expect refuses a value unless it is valid or missing.
func (n node) expect(valid bool, what string) {
	if !valid && n.present() {
		n.fail("<%s> holds %.100q, which is not %s", n.elements[n.index].name, n.text(), what)
	}
}

func (n node) number(limit uint32) uint32 {
	if !n.present() {
		return 0
	}
	number, err := strconv.ParseUint(n.text(), 10, 32)
	if err != nil || uint32(number) > limit {
		n.expect(false, fmt.Sprint("a number from 0 to ", limit))
	}
	return uint32(number)
}

func (n node) guid() (id wire.GUID) {
	if n.present() {
		var err error
		id, err = wire.ParseGUID(n.text())
		n.expect(err == nil, "a GUID")
	}
	return id
}

// seconds returns a date as SentTime counts it.
func (n node) seconds() uint32 {
	t, err := time.Parse(timeLayout, strings.TrimSuffix(n.text(), "Z"))
	n.expect(err == nil, "a date such as 20070618T210654")
	return uint32(min(max(t.Unix(), 0), math.MaxUint32))
}

// limit returns the seconds from a time to a date.
func (n node) limit(from uint32) uint32 {
	if n.text() == "20380119T031407" {
		return packet.Forever
	}
	return max(n.seconds(), from) - from
}

func (n node) messageID() packet.MessageID {
	digits, guid, _ := strings.Cut(strings.TrimPrefix(n.text(), "uuid:"), "@")
	ordinal, err := strconv.ParseUint(digits, 10, 32)
	source, guidErr := wire.ParseGUID(guid)
	n.expect(err == nil && guidErr == nil, "uuid:ORDINAL@GUID")
	return packet.MessageID{Source: source, Ordinal: uint32(ordinal)}
}

func (n node) streamID() (sender wire.GUID, sequence uint64) {
	guid, digits, _ := strings.Cut(strings.TrimPrefix(n.text(), "uid:"), `\`)
	sender, guidErr := wire.ParseGUID(guid)
	sequence, err := strconv.ParseUint(digits, 10, 64)
	n.expect(err == nil && guidErr == nil, `uid:GUID\NUMBER`)
	return sender, sequence
}

func (n node) correlation() packet.MessageID {
	var id [packet.MessageIDSize]byte
	decoded, err := base64.StdEncoding.AppendDecode(make([]byte, 0, 24), []byte(n.text()))
	n.expect(err == nil && len(decoded) <= len(id), "20 bytes in base64")
	copy(id[:], decoded)
	return packet.MessageIDFromBytes(id)
}

func (n node) url() string {
	text := n.text()
	n.expect(isURL(text) && len(text) <= MaxURL, "an HTTP or HTTPS URL of at most 2048 bytes")
	return text
}

// queues reads a list of names. Those that are no URL may hold spaces, and end with their line.
func (n node) queues() packet.AddressList {
	var names []packet.FormatName
	for line := range strings.Lines(n.text()) {
		uris := []string{strings.TrimSpace(line)}
		if !strings.HasPrefix(uris[0], msmqPrefix) {
			uris = strings.Fields(line)
		}
		for _, uri := range uris {
			name, err := nameOf(uri)
			if n.expect(err == nil, "a list of queues"); err != nil {
				return packet.AddressList{}
			}
			names = append(names, name)
		}
	}
	list, err := packet.NewAddressList(names)
	n.expect(err == nil, "a list of queues")
	return list
}
