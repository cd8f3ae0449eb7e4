package packet

import (
	"strings"

	"github.com/msmq/msmq/wire"
)

const (
	establishHeaderSize  = 552
	establishPaddingSize = 512

	systemReserved = 0x10
	systemNoPing   = 1 << 8
	systemServer   = 1 << 9
	systemQoS      = 1 << 10
)

var establishPadding = strings.Repeat("\x5A", establishPaddingSize)

var systemFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "SE", Meaning: "no ping was sent", Mask: systemNoPing},
	{Name: "OS", Meaning: "server-class system", Mask: systemServer},
	{Name: "QS", Meaning: "quality of service", Mask: systemQoS},
}}

// EstablishConnection opens a session, and is also the answer (MS-MQQB 2.2.3).
type EstablishConnection struct {
	Refused    bool // InternalHeader.Flags.CS
	ClientGUID wire.GUID
	ServerGUID wire.GUID // null in a request for a direct format name
	TimeStamp  uint32    // the initiator's clock in milliseconds, which the answer echoes
	NoPing     bool      // OperatingSystem.SE, which the answer echoes
	ServerOS   bool      // OperatingSystem.OS
	QoS        bool      // OperatingSystem.QS
}

func (e *EstablishConnection) decode(r *wire.Reader) {
	outer := r.Enter("EstablishConnectionHeader")
	e.ClientGUID = r.GUID("ClientGuid")
	e.ServerGUID = r.GUID("ServerGuid")
	e.TimeStamp = r.Uint32("TimeStamp")
	system := r.Uint16As("OperatingSystem", systemFlags)
	e.NoPing, e.ServerOS, e.QoS = system&systemNoPing != 0, system&systemServer != 0, system&systemQoS != 0
	r.Skip("Reserved", 2)
	r.Skip("Padding", establishPaddingSize)
	r.Leave(outer)
}

// AppendBinary appends the whole packet. It never fails.
func (e EstablishConnection) AppendBinary(dst []byte) ([]byte, error) {
	dst = appendInternal(dst, KindEstablish, e.Refused, establishHeaderSize)
	dst = append(append(dst, e.ClientGUID[:]...), e.ServerGUID[:]...)
	dst = le.AppendUint32(dst, e.TimeStamp)
	dst = le.AppendUint16(dst, systemReserved|
		bit[uint16](e.NoPing, systemNoPing)|bit[uint16](e.ServerOS, systemServer)|bit[uint16](e.QoS, systemQoS))
	return append(append(dst, 0, 0), establishPadding...), nil
}
