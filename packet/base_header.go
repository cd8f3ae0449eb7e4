package packet

import "github.com/msmq/msmq/wire"

const (
	// BaseHeaderSize is the size of the header that starts every packet.
	BaseHeaderSize = 16
	// MaxPriority is the highest priority. The lowest is 0.
	MaxPriority = 7
	// DefaultPriority is what Windows gives a message unless told otherwise.
	DefaultPriority = 3

	version         = 0x10
	signature       = 0x524F494C // "LIOR"
	baseFlagsOffset = 2
	minSize         = BaseHeaderSize + internalHeaderSize

	basePriority = 7
	baseInternal = 1 << 3
	baseSession  = 1 << 4
	baseDebug    = 1 << 5
	baseTrace    = 1 << 8
)

var baseFlags = &wire.Format{Kind: wire.KindFlags, Bits: []wire.Bits{
	{Name: "PR", Meaning: "priority", Mask: basePriority},
	{Name: "IN", Meaning: "internal packet", Mask: baseInternal},
	{Name: "SH", Meaning: "session header", Mask: baseSession},
	{Name: "DH", Meaning: "debug header", Mask: baseDebug},
	{Name: "TR", Meaning: "trace", Mask: baseTrace},
}}

// BaseHeader starts every packet (MS-MQMQ 2.2.19.1).
type BaseHeader struct {
	Priority         uint8  // 0 to MaxPriority
	Trace            bool   // ask for report messages; needs a DebugHeader
	TimeToReachQueue uint32 // seconds from SentTime, or Forever
}

// decode also limits r to the packet.
func (h *BaseHeader) decode(r *wire.Reader) (flags uint16, packetSize int) {
	outer := r.Enter("BaseHeader")
	if v := r.Uint8As("VersionNumber", wire.Hex); v != version {
		r.Reject("VersionNumber", 1, uint32(v), "an MSMQ packet starts with 0x10")
	}
	r.Skip("Reserved", 1)
	flags = r.Uint16As("Flags", baseFlags)
	h.Priority, h.Trace = uint8(flags&basePriority), flags&baseTrace != 0
	if s := r.Uint32As("Signature", wire.Hex); s != signature {
		r.Reject("Signature", 4, s, `an MSMQ packet has "LIOR" here`)
	}
	size := r.Uint32As("PacketSize", wire.Size)
	if size < minSize || size > MaxSize {
		r.Reject("PacketSize", 4, size, "a packet has 20 to 4194304 bytes")
	} else {
		r.Limit(int(size))
	}
	h.TimeToReachQueue = r.Uint32As("TimeToReachQueue", wire.Seconds)
	r.Leave(outer)
	return flags, int(size)
}

func (h *BaseHeader) append(dst []byte, flags uint16, packetSize int) []byte {
	dst = append(dst, version, 0)
	dst = le.AppendUint16(dst, flags|uint16(h.Priority)|bit[uint16](h.Trace, baseTrace))
	dst = le.AppendUint32(dst, signature)
	dst = le.AppendUint32(dst, uint32(packetSize))
	return le.AppendUint32(dst, h.TimeToReachQueue)
}
