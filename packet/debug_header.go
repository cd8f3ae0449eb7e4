package packet

import "github.com/msmq/msmq/wire"

const debugQueueType = 3

var debugFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "QT", Meaning: "report queue type", Mask: debugQueueType, Names: map[uint64]string{0: "none", 1: "public"}},
}}

// DebugHeader names the public queue for the reports of a traced message (MS-MQMQ 2.2.20.8).
type DebugHeader struct {
	HasQueue        bool // Flags.QT
	QueueIdentifier wire.GUID
}

func (h *DebugHeader) decode(r *wire.Reader) {
	outer := r.Enter("DebugHeader")
	flags := r.Uint16As("Flags", debugFlags)
	if flags&debugQueueType > 1 {
		r.Reject("Flags", 2, uint32(flags), "the queue type QT must be 0 or 1")
	}
	r.Skip("Reserved", 2)
	if h.HasQueue = flags&debugQueueType == 1; h.HasQueue {
		h.QueueIdentifier = r.GUID("QueueIdentifier")
	}
	r.Leave(outer)
}

func (h *DebugHeader) append(dst []byte) []byte {
	if !h.HasQueue {
		return le.AppendUint32(dst, 0)
	}
	return append(le.AppendUint32(dst, 1), h.QueueIdentifier[:]...)
}

func (h *DebugHeader) size() int {
	if h.HasQueue {
		return 4 + len(h.QueueIdentifier)
	}
	return 4
}
