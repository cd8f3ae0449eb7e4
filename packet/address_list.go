package packet

import (
	"fmt"
	"iter"

	"github.com/msmq/msmq/wire"
)

const addressHeaderSize = 12

// The values of MQFFormatNameElement.FormatType (MS-MQMQ 2.2.18.1.4).
const (
	elementPublic  = 1
	elementPrivate = 2
	elementDirect  = 3
	elementList    = 6
)

var elementFormat = &wire.Format{Kind: wire.KindHex, Names: map[uint64]string{
	elementPublic: "public", elementPrivate: "private", elementDirect: "direct", elementList: "distribution list",
}}

// AddressList is an MQFAddressHeader (MS-MQMQ 2.2.20.2). It keeps its elements as checked wire bytes.
type AddressList struct {
	count    uint32
	elements []byte
}

// Address is an element of an AddressList.
type Address struct {
	Queue                 // of type QueueDirect, QueuePublic or QueuePrivate
	DistributionList bool // the GUID names a distribution list, not a public queue
}

// NewAddressList encodes direct, public, private and distribution list names.
func NewAddressList(names []FormatName) (AddressList, error) {
	var b []byte
	for _, name := range names {
		if name.Kind == FormatDistributionList {
			b = appendGUIDElement(b, elementList, name.GUID)
			continue
		}
		q, err := queueOf(name)
		switch {
		case err != nil:
			return AddressList{}, err
		case q.Type == QueueDirect:
			b = appendTerminated(le.AppendUint16(b, elementDirect), q.Direct)
		case q.Type == QueuePublic:
			b = appendGUIDElement(b, elementPublic, q.GUID)
		case q.Type == QueuePrivate:
			b = le.AppendUint32(appendGUIDElement(b, elementPrivate, q.GUID), q.Number)
		default:
			return AddressList{}, fmt.Errorf("a list of %d queues has an empty name", len(names))
		}
	}
	return AddressList{count: uint32(len(names)), elements: b}, nil
}

func appendGUIDElement(dst []byte, formatType uint16, id wire.GUID) []byte {
	return append(wire.AppendPadding(le.AppendUint16(dst, formatType), 0), id[:]...)
}

// Len returns the number of elements.
func (l AddressList) Len() int { return int(l.count) }

// All yields the elements, whose direct names alias the list.
func (l AddressList) All() iter.Seq[Address] {
	return func(yield func(Address) bool) {
		r := wire.NewReader(l.elements, nil)
		for range l.count {
			if !yield(decodeAddress(r)) {
				return
			}
		}
	}
}

func (l *AddressList) decode(r *wire.Reader, name string, id uint16) {
	outer := r.Enter(name)
	start := r.Offset()
	size := r.Uint32As("HeaderSize", wire.Size)
	expect16(r, "HeaderID", id)
	r.Skip("Reserved", 2)
	count := r.Uint32As("ElementCount", wire.Size)
	first := r.Offset()
	for i := uint32(0); i < count && r.Err() == nil; i++ {
		decodeAddress(r)
	}
	if count > 0 && r.Err() == nil {
		*l = AddressList{count: count, elements: r.Since(first)}
	}
	if used := uint32(r.Offset() - start); size < used {
		r.Fail("HeaderSize", start, fmt.Errorf("%w %d: the header takes %d bytes", wire.ErrBadValue, size, used))
	} else {
		r.Skip("Padding", size-used)
	}
	r.Align()
	r.Leave(outer)
}

func decodeAddress(r *wire.Reader) (a Address) {
	outer := r.Enter("MQFFormatNameElement")
	switch formatType := r.Uint16As("FormatType", elementFormat); formatType {
	case elementDirect:
		a.Type, a.Direct = QueueDirect, r.TerminatedUTF16("DirectFormatName")
	case elementPublic:
		r.Align()
		a.Type, a.GUID = QueuePublic, r.GUID("PublicQueueIdentifier")
	case elementPrivate:
		r.Align()
		a.Type, a.GUID = QueuePrivate, r.GUID("SourceQueueManager")
		a.Number = r.Uint32("PrivateQueueIdentifier")
	case elementList:
		r.Align()
		a.Type, a.DistributionList, a.GUID = QueuePublic, true, r.GUID("DistributionListIdentifier")
	default:
		r.Reject("FormatType", 2, uint32(formatType), "must be 1, 2, 3 or 6")
	}
	r.Leave(outer)
	return a
}

func (l *AddressList) append(dst []byte, id uint16) []byte {
	start := len(dst)
	dst = le.AppendUint32(dst, uint32(l.size()))
	dst = le.AppendUint32(dst, uint32(id))
	dst = le.AppendUint32(dst, l.count)
	return wire.AppendPadding(append(dst, l.elements...), start)
}

func (l *AddressList) size() int { return addressHeaderSize + wire.Align4(len(l.elements)) }

// FormatName parses the element.
func (a Address) FormatName() (FormatName, error) {
	if a.DistributionList {
		return FormatName{Kind: FormatDistributionList, GUID: a.GUID}, nil
	}
	return a.formatName()
}

// AppendFormatName appends what String returns.
func (a Address) AppendFormatName(dst []byte) []byte {
	if a.DistributionList {
		return FormatName{Kind: FormatDistributionList, GUID: a.GUID}.appendCanonical(dst)
	}
	return a.Queue.AppendFormatName(dst)
}

// String returns the format name as it came, even if it does not parse.
func (a Address) String() string { return string(a.AppendFormatName(nil)) }
