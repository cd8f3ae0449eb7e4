package packet

import (
	"fmt"

	"github.com/msmq/msmq/wire"
)

const (
	userFixedSize   = 48
	userFlagsOffset = BaseHeaderSize + userFixedSize - 4

	destinationShift = 10
	adminShift       = 13
	responseShift    = 16

	userHops        = 0x1F
	userDelivery    = 3 << 5
	userRecoverable = 1 << 5
	userDeadLetter  = 1 << 8
	userJournal     = 1 << 9
	userSecurity    = 1 << 19
	userTransaction = 1 << 20
	userProperties  = 1 << 21
	userConnector   = 1 << 22
	userMultiQueue  = 1 << 23
	userHTTP        = 1 << 25
	userSoap        = 1 << 28
)

var userFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "RC", Meaning: "routing hops", Mask: userHops},
	{Name: "DM", Meaning: "delivery mode", Mask: userDelivery, Names: map[uint64]string{0: "express", 1: "recoverable"}},
	{Name: "JN", Meaning: "dead letter", Mask: userDeadLetter},
	{Name: "JP", Meaning: "journal", Mask: userJournal},
	{Name: "DQ", Meaning: "destination queue type", Mask: 7 << destinationShift, Names: queueTypeNames},
	{Name: "AQ", Meaning: "admin queue type", Mask: 7 << adminShift, Names: queueTypeNames},
	{Name: "RQ", Meaning: "response queue type", Mask: 7 << responseShift, Names: queueTypeNames},
	{Name: "SH", Meaning: "security header", Mask: userSecurity},
	{Name: "TH", Meaning: "transaction header", Mask: userTransaction},
	{Name: "MP", Meaning: "message properties header", Mask: userProperties},
	{Name: "CQ", Meaning: "connector type", Mask: userConnector},
	{Name: "MQ", Meaning: "multi-queue header", Mask: userMultiQueue},
	{Name: "AH", Meaning: "arrived over HTTP", Mask: userHTTP},
	{Name: "HH", Meaning: "SOAP header", Mask: userSoap},
}}

// UserHeader says where a message comes from and where it goes (MS-MQMQ 2.2.19.2).
type UserHeader struct {
	SourceQueueManager  wire.GUID
	QueueManagerAddress wire.GUID // the destination's queue manager; null with a direct format name
	TimeToBeReceived    uint32    // seconds from SentTime, or Forever
	SentTime            uint32    // seconds since 1970
	MessageID           uint32    // the ordinal
	Hops                uint8     // Flags.RC
	Recoverable         bool      // Flags.DM; a transactional message is always encoded as recoverable
	DeadLetter          bool      // Flags.JN
	Journal             bool      // Flags.JP
	ViaHTTP             bool      // Flags.AH, which must be clear in a session
	HasConnectorType    bool      // Flags.CQ
	DestinationQueue    Queue
	AdminQueue          Queue
	ResponseQueue       Queue
	ConnectorType       wire.GUID
}

func (h *UserHeader) decode(r *wire.Reader) (flags uint32) {
	outer := r.Enter("UserHeader")
	h.SourceQueueManager = r.GUID("SourceQueueManager")
	h.QueueManagerAddress = r.GUID("QueueManagerAddress")
	h.TimeToBeReceived = r.Uint32As("TimeToBeReceived", wire.Seconds)
	h.SentTime = r.Uint32As("SentTime", wire.Time)
	h.MessageID = r.Uint32("MessageID")
	flags = r.Uint32As("Flags", userFlags)
	h.unpack(flags)
	if fault := h.flagFault(flags); fault != "" {
		r.Reject("Flags", 4, flags, fault)
	}
	if h.DestinationQueue.present() {
		h.DestinationQueue.decode(r, "DestinationQueue")
	}
	if h.AdminQueue.present() {
		h.AdminQueue.decode(r, "AdminQueue")
	}
	if h.ResponseQueue.present() {
		h.ResponseQueue.decode(r, "ResponseQueue")
	}
	if h.HasConnectorType {
		h.ConnectorType = r.GUID("ConnectorType")
	}
	r.Leave(outer)
	return flags
}

func (h *UserHeader) unpack(flags uint32) {
	h.Hops = uint8(flags & userHops)
	h.Recoverable = flags&userRecoverable != 0
	h.DeadLetter = flags&userDeadLetter != 0
	h.Journal = flags&userJournal != 0
	h.ViaHTTP = flags&userHTTP != 0
	h.HasConnectorType = flags&userConnector != 0
	h.DestinationQueue.Type = QueueType(flags >> destinationShift & 7)
	h.AdminQueue.Type = QueueType(flags >> adminShift & 7)
	h.ResponseQueue.Type = QueueType(flags >> responseShift & 7)
}

func (h *UserHeader) flagFault(flags uint32) string {
	switch {
	case flags&userDelivery > userRecoverable:
		return "the delivery mode DM must be 0 or 1"
	case !h.DestinationQueue.Type.in(destinationTypes):
		return "the destination queue type DQ must be 0, 3, 5 or 7"
	case !h.AdminQueue.Type.in(adminTypes):
		return "the admin queue type AQ cannot be 1 or 4"
	case flags&userProperties == 0:
		return "MP must be set: every message has a MessagePropertiesHeader"
	case flags&userTransaction != 0 && !h.Recoverable:
		return "a transactional message cannot be express"
	}
	return ""
}

func (h *UserHeader) check() error {
	if h.Hops > userHops {
		return fmt.Errorf("UserHeader.Hops is %d, and the field holds at most %d", h.Hops, userHops)
	}
	if err := h.DestinationQueue.check("DestinationQueue", destinationTypes); err != nil {
		return err
	}
	if err := h.AdminQueue.check("AdminQueue", adminTypes); err != nil {
		return err
	}
	return h.ResponseQueue.check("ResponseQueue", responseTypes)
}

// append takes the flags that tell which other headers follow.
func (h *UserHeader) append(dst []byte, flags uint32) []byte {
	flags |= uint32(h.Hops) | userProperties |
		bit[uint32](h.Recoverable, userRecoverable) |
		bit[uint32](h.DeadLetter, userDeadLetter) |
		bit[uint32](h.Journal, userJournal) |
		bit[uint32](h.ViaHTTP, userHTTP) |
		bit[uint32](h.HasConnectorType, userConnector) |
		uint32(h.DestinationQueue.Type)<<destinationShift |
		uint32(h.AdminQueue.Type)<<adminShift |
		uint32(h.ResponseQueue.Type)<<responseShift
	dst = append(dst, h.SourceQueueManager[:]...)
	dst = append(dst, h.QueueManagerAddress[:]...)
	dst = le.AppendUint32(dst, h.TimeToBeReceived)
	dst = le.AppendUint32(dst, h.SentTime)
	dst = le.AppendUint32(dst, h.MessageID)
	dst = le.AppendUint32(dst, flags)
	dst = h.DestinationQueue.append(dst)
	dst = h.AdminQueue.append(dst)
	dst = h.ResponseQueue.append(dst)
	if h.HasConnectorType {
		dst = append(dst, h.ConnectorType[:]...)
	}
	return dst
}

func (h *UserHeader) size() int {
	size := userFixedSize + h.DestinationQueue.size() + h.AdminQueue.size() + h.ResponseQueue.size()
	if h.HasConnectorType {
		size += len(h.ConnectorType)
	}
	return size
}
