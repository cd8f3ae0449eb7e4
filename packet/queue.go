package packet

import (
	"fmt"
	"math"

	"github.com/msmq/msmq/wire"
)

// QueueType is the form in which a UserHeader names a queue: Flags.DQ, AQ or RQ (MS-MQMQ 2.2.19.2).
type QueueType uint8

// Each type uses the fields of [Queue] that its comment names.
const (
	QueueNone               QueueType = iota
	QueueSameAsAdmin                  // response queue only
	QueuePrivateSource                // Number, on the source host; not for a destination
	QueuePrivateDestination           // Number, on the destination host
	QueuePrivateAdmin                 // Number, on the admin queue's host; response queue only
	QueuePublic                       // GUID
	QueuePrivate                      // Number, on the host GUID; not for a destination
	QueueDirect                       // Direct
)

var queueTypeNames = map[uint64]string{
	0: "none", 1: "same as admin queue", 2: "private on source host", 3: "private on destination host",
	4: "private on admin queue's host", 5: "public", 6: "private on another host", 7: "direct",
}

func (t QueueType) String() string { return nameOf(queueTypeNames, uint64(t)) }

// The types that each queue may have, a bit for each.
const (
	destinationTypes = 1<<QueueNone | 1<<QueuePrivateDestination | 1<<QueuePublic | 1<<QueueDirect
	adminTypes       = destinationTypes | 1<<QueuePrivateSource | 1<<QueuePrivate
	responseTypes    = adminTypes | 1<<QueueSameAsAdmin | 1<<QueuePrivateAdmin
)

func (t QueueType) in(types uint8) bool { return types>>t&1 != 0 }

// Queue is a queue as a UserHeader names it (MS-MQMQ 2.2.18.1.5 and 2.2.18.1.7).
type Queue struct {
	Type   QueueType
	Direct wire.UTF16 // a direct format name without its "DIRECT="
	GUID   wire.GUID
	Number uint32
}

func (q *Queue) decode(r *wire.Reader, name string) {
	outer := r.Enter(name)
	switch q.Type {
	case QueueDirect:
		count := r.Uint16As("Count", wire.Size)
		if count == 0 || count%2 != 0 {
			r.Reject("Count", 2, uint32(count), "UTF-16 text with a terminating null has an even size of 2 or more")
		}
		q.Direct = r.UTF16("DirectFormatName", uint32(count/2))
		r.Align()
	case QueuePublic:
		q.GUID = r.GUID("PublicQueueIdentifier")
	case QueuePrivate:
		q.GUID = r.GUID("SourceQueueManager")
		fallthrough
	default:
		q.Number = r.Uint32("PrivateQueueIdentifier")
	}
	r.Leave(outer)
}

// present reports whether the queue takes any bytes.
func (q *Queue) present() bool { return q.Type > QueueSameAsAdmin }

func (q *Queue) check(name string, types uint8) error {
	if !q.Type.in(types) {
		return fmt.Errorf("UserHeader.%s cannot have the type %q", name, q.Type)
	}
	if len(q.Direct)%2 != 0 || len(q.Direct)+2 > math.MaxUint16 {
		return fmt.Errorf("UserHeader.%s has %d bytes: it needs an even number, at most 65532", name, len(q.Direct))
	}
	return nil
}

func (q *Queue) append(dst []byte) []byte {
	switch q.Type {
	case QueueNone, QueueSameAsAdmin:
		return dst
	case QueueDirect:
		start := len(dst)
		dst = le.AppendUint16(dst, uint16(len(q.Direct)+2))
		return wire.AppendPadding(appendTerminated(dst, q.Direct), start)
	case QueuePublic:
		return append(dst, q.GUID[:]...)
	case QueuePrivate:
		dst = append(dst, q.GUID[:]...)
	}
	return le.AppendUint32(dst, q.Number)
}

var fixedQueueSizes = [8]int{QueuePrivateSource: 4, QueuePrivateDestination: 4, QueuePrivateAdmin: 4, QueuePublic: 16, QueuePrivate: 20}

func (q *Queue) size() int {
	if q.Type == QueueDirect {
		return wire.Align4(2 + len(q.Direct) + 2)
	}
	return fixedQueueSizes[q.Type&7]
}
