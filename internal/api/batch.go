package api

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// The binary batches spare the commands JSON for each message. docs/http-api.md has their layouts.

var le = binary.LittleEndian

var errBatch = errors.New("the batch ends inside a record")

// propertiesFlag marks the length of a record that holds a message's JSON, for the bodies after it.
const propertiesFlag = 1 << 31

// Outbound is a batch of messages to send. The zero value is empty.
type Outbound struct {
	records []byte
	count   int

	described, describedEnd int // where the latest properties are
}

// SetProperties gives the bodies that follow all of m but its body.
func (o *Outbound) SetProperties(m message.Message) {
	// Without what a send ignores, the messages of an export mostly share one record.
	m.Body, m.ID, m.SentTime, m.ArrivedTime, m.LookupID, m.SequenceNumber = nil, packet.MessageID{}, time.Time{}, time.Time{}, 0, 0
	start := len(o.records)
	o.records = m.AppendJSON(append(o.records, 0, 0, 0, 0))
	le.PutUint32(o.records[start:], uint32(len(o.records)-start-4)|propertiesFlag)
	if bytes.Equal(o.records[start:], o.records[o.described:o.describedEnd]) {
		o.records = o.records[:start]
	} else {
		o.described, o.describedEnd = start, len(o.records)
	}
}

// Add appends a message.
func (o *Outbound) Add(body []byte) {
	o.records = append(le.AppendUint32(o.records, uint32(len(body))), body...)
	o.count++
}

// Count returns the number of messages.
func (o *Outbound) Count() int { return o.count }

// Size returns the number of bytes, which MaxBody bounds.
func (o *Outbound) Size() int { return len(o.records) }

// Reset empties the batch and keeps its memory.
func (o *Outbound) Reset() { *o = Outbound{records: o.records[:0]} }

// parseOutbound appends the messages of a batch, whose bodies alias it.
func parseOutbound(messages []message.Message, records []byte) ([]message.Message, error) {
	var m message.Message
	var reader JSONReader
	for described := false; len(records) > 0; {
		if len(records) < 4 {
			return nil, errInvalid.because("%v", errBatch)
		}
		head, rest := le.Uint32(records), records[4:]
		size := int(head &^ propertiesFlag)
		if size > len(rest) {
			return nil, errInvalid.because("%v", errBatch)
		}
		record := rest[:size:size]
		records = rest[size:]
		switch {
		case head&propertiesFlag != 0:
			if err := reader.Read(&m, record); err != nil {
				return nil, errInvalid.because("message %d: %v", len(messages)+1, err)
			}
			described = true
		case !described:
			return nil, errInvalid.because("the batch must start with a record of properties")
		case len(messages) == MaxMessages:
			return nil, tooManyMessages()
		default:
			m.Body = record
			messages = append(messages, m)
		}
	}
	return messages, nil
}

func tooManyMessages() error {
	return errLimit.because("the request holds more than %d messages, which is the limit", MaxMessages)
}

const (
	storedHeaderSize = 44

	storedAuthenticated = 1
	storedOrigin        = 2
)

func storedSize(stored []queue.Stored) (size int) {
	for i := range stored {
		size += storedHeaderSize + len(stored[i].Packet)
	}
	return size
}

// stages are small enough to stay in the processor's cache, and many answers at once cost little memory.
var stages = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 256<<10) }}

func writeStored(w io.Writer, stored []queue.Stored) error {
	stage := stages.Get().(*bufio.Writer)
	defer stages.Put(stage)
	stage.Reset(w)
	defer stage.Reset(nil)
	for i := range stored { // Flush reports a failure
		_, _ = stage.Write(appendStoredHeader(stage.AvailableBuffer(), &stored[i]))
		_, _ = stage.Write(stored[i].Packet)
	}
	return stage.Flush()
}

func appendStoredHeader(dst []byte, s *queue.Stored) []byte {
	var flags uint16
	if s.Authenticated {
		flags |= storedAuthenticated
	}
	if s.Origin.IsValid() {
		flags |= storedOrigin
	}
	origin := s.Origin.As16()
	dst = le.AppendUint32(dst, uint32(len(s.Packet)))
	dst = le.AppendUint64(dst, s.LookupID)
	dst = le.AppendUint64(dst, uint64(s.Arrived.UnixNano()))
	dst = le.AppendUint16(dst, uint16(s.Class))
	dst = le.AppendUint16(dst, flags)
	dst = le.AppendUint32(dst, uint32(s.Retries))
	return append(dst, origin[:]...)
}

// parseStored appends the messages of a batch, whose packets alias it.
func parseStored(stored []queue.Stored, records []byte) ([]queue.Stored, error) {
	for len(records) > 0 {
		if len(records) < storedHeaderSize || uint64(le.Uint32(records)) > uint64(len(records)-storedHeaderSize) {
			return nil, errBatch
		}
		end, flags := storedHeaderSize+int(le.Uint32(records)), le.Uint16(records[22:])
		s := queue.Stored{
			LookupID: le.Uint64(records[4:]), Arrived: time.Unix(0, int64(le.Uint64(records[12:]))).UTC(),
			Class: packet.Class(le.Uint16(records[20:])), Retries: int(le.Uint32(records[24:])),
			Authenticated: flags&storedAuthenticated != 0, Packet: records[storedHeaderSize:end:end],
		}
		if flags&storedOrigin != 0 {
			s.Origin = netip.AddrFrom16([16]byte(records[28:])).Unmap()
		}
		stored, records = append(stored, s), records[end:]
	}
	return stored, nil
}

func appendIDs(dst []byte, ids []packet.MessageID) []byte {
	for _, id := range ids {
		dst = le.AppendUint32(append(dst, id.Source[:]...), id.Ordinal)
	}
	return dst
}

func parseIDs(records []byte) []packet.MessageID {
	ids := make([]packet.MessageID, len(records)/packet.MessageIDSize)
	for i := range ids {
		ids[i] = packet.MessageIDFromBytes([packet.MessageIDSize]byte(records[i*packet.MessageIDSize:]))
	}
	return ids
}
