package packet

import "github.com/msmq/msmq/wire"

const (
	// PingSize is the size of a Ping.
	PingSize = 24

	pingSignature = 0x5548
	pingClientOS  = 1 << 0
	pingRefused   = 1 << 1
)

var pingFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "RC", Meaning: "initiator is not a server", Mask: pingClientOS},
	{Name: "RF", Meaning: "a session would be refused", Mask: pingRefused},
}}

// Ping is the UDP request that asks whether a queue manager would accept a session, and its answer (MS-MQQB 2.2.7).
type Ping struct {
	ClientOS bool      // Flags.RC, which the answer echoes
	Refused  bool      // Flags.RF, in an answer
	Cookie   uint32    // which the answer echoes
	QMGUID   wire.GUID // of whoever sent this packet
}

// Decode overwrites p with the ping at the start of b. The observer may be nil.
func (p *Ping) Decode(b []byte, observer wire.Observer) error {
	r := wire.NewReader(b, observer)
	outer := r.Enter("Ping")
	flags := r.Uint16As("Flags", pingFlags)
	p.ClientOS, p.Refused = flags&pingClientOS != 0, flags&pingRefused != 0
	expect16(r, "Signature", pingSignature)
	p.Cookie = r.Uint32("Cookie")
	p.QMGUID = r.GUID("QMGuid")
	r.Leave(outer)
	return r.Err()
}

// AppendBinary appends the packet. It never fails.
func (p Ping) AppendBinary(dst []byte) ([]byte, error) {
	dst = le.AppendUint16(dst, bit[uint16](p.ClientOS, pingClientOS)|bit[uint16](p.Refused, pingRefused))
	dst = le.AppendUint16(dst, pingSignature)
	return append(le.AppendUint32(dst, p.Cookie), p.QMGUID[:]...), nil
}
