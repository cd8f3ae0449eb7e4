package packet

import "github.com/msmq/msmq/wire"

const parametersHeaderSize = 12

// ConnectionParameters is the second step of the handshake, in both directions (MS-MQQB 2.2.2).
type ConnectionParameters struct {
	Refused               bool   // InternalHeader.Flags.CS
	RecoverableAckTimeout uint32 // milliseconds, 500 to 120,000
	AckTimeout            uint32 // milliseconds, 20,000 to 120,000
	WindowSize            uint16
}

func (p *ConnectionParameters) decode(r *wire.Reader) {
	outer := r.Enter("ConnectionParametersHeader")
	p.RecoverableAckTimeout = r.Uint32("RecoverableAckTimeout")
	p.AckTimeout = r.Uint32("AckTimeout")
	r.Skip("Reserved", 2)
	p.WindowSize = r.Uint16("WindowSize")
	r.Leave(outer)
}

// AppendBinary appends the whole packet. It never fails.
func (p ConnectionParameters) AppendBinary(dst []byte) ([]byte, error) {
	dst = appendInternal(dst, KindParameters, p.Refused, parametersHeaderSize)
	dst = le.AppendUint32(dst, p.RecoverableAckTimeout)
	dst = le.AppendUint32(dst, p.AckTimeout)
	return le.AppendUint16(append(dst, 0, 0), p.WindowSize), nil
}
