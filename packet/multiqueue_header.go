package packet

import "github.com/msmq/msmq/wire"

const (
	destinationListID = 0x0064
	adminListID       = 0x00C8
	responseListID    = 0x012C
	signatureID       = 0x015E
)

// MultiQueueFormatHeader lists all the queues of a message that was sent to several (MS-MQMQ 2.2.20.1).
type MultiQueueFormatHeader struct {
	Destination    AddressList
	Administration AddressList
	Response       AddressList
	Signature      []byte // of the MQFSignatureHeader (2.2.20.3)
}

// SetDestinations lists names in the MultiQueueFormatHeader. Each copy of the message still needs its own
// [UserHeader.SetDestination]. No names remove the header.
func (m *UserMessage) SetDestinations(names []FormatName) error {
	list, err := NewAddressList(names)
	if err == nil {
		m.MultiQueue.Destination, m.HasMultiQueue = list, len(names) > 0
	}
	return err
}

func (h *MultiQueueFormatHeader) decode(r *wire.Reader) {
	outer := r.Enter("MultiQueueFormatHeader")
	h.Destination.decode(r, "Destination", destinationListID)
	h.Administration.decode(r, "Administration", adminListID)
	h.Response.decode(r, "Response", responseListID)
	self := r.Enter("MQFSignatureHeader")
	expect16(r, "ID", signatureID)
	r.Skip("Reserved", 2)
	h.Signature = r.Bytes("Signature", r.Uint32As("Size", wire.Size))
	r.Align()
	r.Leave(self)
	r.Leave(outer)
}

func (h *MultiQueueFormatHeader) append(dst []byte) []byte {
	start := len(dst)
	dst = h.Destination.append(dst, destinationListID)
	dst = h.Administration.append(dst, adminListID)
	dst = h.Response.append(dst, responseListID)
	dst = le.AppendUint32(dst, signatureID)
	dst = le.AppendUint32(dst, uint32(len(h.Signature)))
	return wire.AppendPadding(append(dst, h.Signature...), start)
}

func (h *MultiQueueFormatHeader) size() int {
	return h.Destination.size() + h.Administration.size() + h.Response.size() + 8 + wire.Align4(len(h.Signature))
}
