package packet

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/msmq/msmq/wire"
)

// Destination returns the destination queue, or the zero FormatName if there is none.
func (h *UserHeader) Destination() (FormatName, error) {
	return h.absolute(&h.DestinationQueue).formatName()
}

// Admin returns the queue for acknowledgments, or the zero FormatName if there is none.
func (h *UserHeader) Admin() (FormatName, error) { return h.absolute(&h.AdminQueue).formatName() }

// Response returns the queue for replies, or the zero FormatName if there is none.
func (h *UserHeader) Response() (FormatName, error) { return h.absolute(&h.ResponseQueue).formatName() }

// DestinationText returns the destination's format name as it came, even if it does not parse.
func (h *UserHeader) DestinationText() string { return h.queueText(&h.DestinationQueue) }

// AdminText is DestinationText for the admin queue.
func (h *UserHeader) AdminText() string { return h.queueText(&h.AdminQueue) }

// ResponseText is DestinationText for the response queue.
func (h *UserHeader) ResponseText() string { return h.queueText(&h.ResponseQueue) }

func (h *UserHeader) queueText(q *Queue) string {
	return string(h.AppendQueueText(make([]byte, 0, 128), q))
}

// AppendQueueText appends the format name of q, one of h's three queues, as DestinationText gives it.
func (h *UserHeader) AppendQueueText(dst []byte, q *Queue) []byte {
	if q.Type == QueueNone {
		return dst
	}
	return h.absolute(q).AppendFormatName(dst)
}

// absolute returns q in a form that does not depend on the other fields, where there is one.
func (h *UserHeader) absolute(q *Queue) Queue {
	switch q.Type {
	case QueueSameAsAdmin:
		if h.AdminQueue.Type.in(adminTypes) {
			return h.absolute(&h.AdminQueue)
		}
	case QueuePrivateSource:
		return Queue{Type: QueuePrivate, GUID: h.SourceQueueManager, Number: q.Number}
	case QueuePrivateDestination:
		return Queue{Type: QueuePrivate, GUID: h.QueueManagerAddress, Number: q.Number}
	case QueuePrivateAdmin:
		if admin := h.absolute(&Queue{Type: QueueSameAsAdmin}); admin.Type == QueuePrivate {
			return Queue{Type: QueuePrivate, GUID: admin.GUID, Number: q.Number}
		}
	}
	return *q
}

// AppendFormatName appends the format name of a direct, public or QueuePrivate queue. A private queue of
// another type gets the null GUID for its host, which only the UserHeader knows.
func (q Queue) AppendFormatName(dst []byte) []byte {
	switch q.Type {
	case QueueNone, QueueSameAsAdmin:
		return dst
	case QueueDirect:
		return q.Direct.AppendUTF8(append(dst, directPrefix...))
	case QueuePublic:
		return FormatName{Kind: FormatPublic, GUID: q.GUID}.appendCanonical(dst)
	}
	return FormatName{Kind: FormatPrivate, GUID: q.GUID, Number: q.Number}.appendCanonical(dst)
}

func (q Queue) formatName() (FormatName, error) {
	switch q.Type {
	case QueueNone:
		return FormatName{}, nil
	case QueueDirect:
		return parseSpelled(string(q.AppendFormatName(make([]byte, 0, 128))))
	case QueuePublic:
		return FormatName{Kind: FormatPublic, GUID: q.GUID}, nil
	case QueuePrivate:
		return FormatName{Kind: FormatPrivate, GUID: q.GUID, Number: q.Number}, nil
	}
	return FormatName{}, errors.New("the queue is on the admin queue's host, but the admin queue has no private format name")
}

// queueOf returns the absolute form of name.
func queueOf(name FormatName) (Queue, error) {
	switch {
	case name.IsZero():
		return Queue{}, nil
	case name.Kind == FormatDirect:
		return Queue{Type: QueueDirect, Direct: wire.EncodeUTF16(name.wireText())}, nil
	case name.Path.Subqueue != "":
		return Queue{}, fmt.Errorf("%s: a message can name a journal or subqueue only by a DIRECT= format name", quote(name.String()))
	case name.Kind == FormatPublic:
		return Queue{Type: QueuePublic, GUID: name.GUID}, nil
	case name.Kind == FormatPrivate:
		return Queue{Type: QueuePrivate, GUID: name.GUID, Number: name.Number}, nil
	}
	return Queue{}, fmt.Errorf("%s: a message can name only a DIRECT=, PUBLIC= or PRIVATE= queue", quote(name.String()))
}

// SetDestination sets DestinationQueue and QueueManagerAddress. A public format name does not tell its queue
// manager, so the caller sets QueueManagerAddress first.
//
// The three setters choose the shortest queue types, and may be called in any order once SourceQueueManager is set.
func (h *UserHeader) SetDestination(name FormatName) error {
	q, err := queueOf(name)
	if err != nil {
		return err
	}
	admin, response := h.absolute(&h.AdminQueue), h.absolute(&h.ResponseQueue)
	if q.Type != QueuePublic {
		h.QueueManagerAddress = q.GUID
	}
	if q.Type == QueuePrivate {
		q = Queue{Type: QueuePrivateDestination, Number: q.Number}
	}
	h.DestinationQueue = q
	h.setReplyQueues(admin, response)
	return nil
}

// SetAdmin sets AdminQueue. The zero FormatName clears it.
func (h *UserHeader) SetAdmin(name FormatName) error {
	q, err := queueOf(name)
	if err == nil {
		h.setReplyQueues(q, h.absolute(&h.ResponseQueue))
	}
	return err
}

// SetResponse sets ResponseQueue. The zero FormatName clears it.
func (h *UserHeader) SetResponse(name FormatName) error {
	q, err := queueOf(name)
	if err == nil {
		h.setReplyQueues(h.absolute(&h.AdminQueue), q)
	}
	return err
}

// setReplyQueues stores two absolute queues in their shortest forms.
func (h *UserHeader) setReplyQueues(admin, response Queue) {
	h.AdminQueue, h.ResponseQueue = h.relative(admin), h.relative(response)
	sameHost := admin.present() && admin.Type == response.Type && admin.GUID == response.GUID
	switch {
	case sameHost && admin.Number == response.Number && bytes.Equal(admin.Direct, response.Direct):
		h.ResponseQueue = Queue{Type: QueueSameAsAdmin}
	case sameHost && h.ResponseQueue.Type == QueuePrivate:
		h.ResponseQueue = Queue{Type: QueuePrivateAdmin, Number: response.Number}
	}
}

func (h *UserHeader) relative(q Queue) Queue {
	switch {
	case q.Type != QueuePrivate:
	case q.GUID == h.SourceQueueManager:
		return Queue{Type: QueuePrivateSource, Number: q.Number}
	case q.GUID == h.QueueManagerAddress:
		return Queue{Type: QueuePrivateDestination, Number: q.Number}
	}
	return q
}
