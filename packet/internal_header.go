package packet

import "github.com/msmq/msmq/wire"

// The InternalHeader (MS-MQQB 2.2.1) follows the BaseHeader in every packet but a user message.
const (
	internalHeaderSize = 4

	internalType    = 0xF
	internalRefused = 1 << 4
)

var internalFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "PT", Meaning: "packet type", Mask: internalType, Names: map[uint64]string{
		uint64(KindSessionAck): KindSessionAck.String(),
		uint64(KindEstablish):  KindEstablish.String(),
		uint64(KindParameters): KindParameters.String(),
	}},
	{Name: "CS", Meaning: "connection refused", Mask: internalRefused},
}}

func (p *Packet) decodeInternal(r *wire.Reader) {
	outer := r.Enter("InternalHeader")
	r.Skip("Reserved", 2)
	flags := r.Uint16As("Flags", internalFlags)
	if kind := Kind(flags & internalType); kind >= KindSessionAck && kind <= KindParameters {
		p.Kind = kind
	} else {
		r.Reject("Flags", 2, uint32(flags), "the packet type PT must be 1, 2 or 3")
	}
	r.Leave(outer)

	switch refused := flags&internalRefused != 0; p.Kind {
	case KindSessionAck:
		p.Ack.decode(r)
	case KindEstablish:
		p.Establish.Refused = refused
		p.Establish.decode(r)
	case KindParameters:
		p.Parameters.Refused = refused
		p.Parameters.decode(r)
	}
	r.Skip("Unparsed", uint32(r.Remaining()))
}

// appendInternal appends the two headers that come before size more bytes.
func appendInternal(dst []byte, kind Kind, refused bool, size int) []byte {
	base := BaseHeader{Priority: DefaultPriority, TimeToReachQueue: Forever}
	dst = base.append(dst, baseInternal|bit[uint16](kind == KindSessionAck, baseSession), minSize+size)
	return append(dst, 0, 0, byte(kind)|bit[uint8](refused, internalRefused), 0)
}
