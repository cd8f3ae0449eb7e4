package fuzz

import (
	"encoding"
	"fmt"
	"math/rand/v2"
	"net/netip"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Generator builds valid packets. The same seed and calls give the same packets. It serves one goroutine.
type Generator struct{ random *rand.Rand }

// NewGenerator returns the Generator of a seed.
func NewGenerator(seed uint64) *Generator { return &Generator{rand.New(rand.NewPCG(seed, 0))} }

// Encode returns the bytes of a packet. It panics if the packet cannot be encoded, as none from a Generator is.
func Encode(p encoding.BinaryAppender) []byte {
	b, err := p.AppendBinary(nil)
	must(err)
	return b
}

func must(err error) {
	if err != nil {
		panic(fmt.Errorf("fuzz: not a valid packet: %w", err))
	}
}

func (g *Generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

func (g *Generator) flip() bool { return g.oneIn(2) }

func pick[T any](g *Generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

// bytes returns up to most bytes, and nil for none, as the decoder does.
func (g *Generator) bytes(most int) []byte {
	var b []byte
	for range g.random.IntN(most + 1) {
		b = append(b, byte(g.random.Uint32()))
	}
	return b
}

// GUID returns a GUID.
func (g *Generator) GUID() (id wire.GUID) {
	for i := range id {
		id[i] = byte(g.random.Uint32())
	}
	return id
}

// text returns least to most UTF-16 units of the alphabet, as WTF-8.
func (g *Generator) text(least, most int, alphabet []rune) string {
	var s []byte
	for range least + g.random.IntN(most-least+1) {
		s = wire.AppendRune(s, pick(g, alphabet...))
	}
	return wire.EncodeUTF16(string(s)).String() // joins surrogates that happen to pair
}

var (
	nameAlphabet  = []rune("abcXYZ019_-.éЖ注")
	labelAlphabet = append([]rune("abc XYZ\"\\\n\x1b\u0085é注\u202e"), 0xD83D, 0xDE00)
)

// FormatName returns a direct, public or private format name: the kinds that a message can be sent to.
func (g *Generator) FormatName() packet.FormatName {
	name := packet.FormatName{Kind: packet.FormatDirect, Protocol: packet.ProtocolOS, Host: "h" + g.text(0, 12, nameAlphabet)}
	switch g.random.IntN(6) {
	case 0:
		return packet.FormatName{Kind: packet.FormatPublic, GUID: g.GUID()}
	case 1:
		return packet.FormatName{Kind: packet.FormatPrivate, GUID: g.GUID(), Number: g.random.Uint32()}
	case 2, 3:
		name.Protocol, name.Host = packet.ProtocolTCP, g.address().String()
	}
	name.Path = packet.QueuePath{Kind: pick(g, packet.PathPrivate, packet.PathPublic), Name: g.text(1, 20, nameAlphabet)}
	return name
}

// address is always a loopback address, so that a peer which answers a generated name stays on its machine.
func (g *Generator) address() netip.Addr {
	if g.oneIn(4) {
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + g.random.IntN(250))})
}

// Packet returns a packet of any kind.
func (g *Generator) Packet() *packet.Packet {
	switch g.random.IntN(10) {
	case 0:
		return &packet.Packet{Kind: packet.KindEstablish, Establish: packet.EstablishConnection{
			Refused: g.oneIn(4), ClientGUID: g.GUID(), ServerGUID: g.GUID(), TimeStamp: g.random.Uint32(),
			NoPing: g.flip(), ServerOS: g.flip(), QoS: g.flip(),
		}}
	case 1:
		return &packet.Packet{Kind: packet.KindParameters, Parameters: g.parameters()}
	case 2:
		return &packet.Packet{Kind: packet.KindSessionAck, Ack: g.sessionHeader()}
	case 3:
		return &packet.Packet{Kind: packet.KindUserMessage, Message: g.TxAck()}
	}
	return &packet.Packet{Kind: packet.KindUserMessage, Message: g.UserMessage()}
}

// Ping returns a ping request or answer.
func (g *Generator) Ping() packet.Ping {
	return packet.Ping{ClientOS: g.flip(), Refused: g.flip(), Cookie: g.random.Uint32(), QMGUID: g.GUID()}
}

func (g *Generator) parameters() packet.ConnectionParameters {
	return packet.ConnectionParameters{
		RecoverableAckTimeout: 500 + g.random.Uint32N(119_501), AckTimeout: 20_000 + g.random.Uint32N(100_001),
		WindowSize: pick[uint16](g, 1, 64, 64, 65535),
	}
}

func (g *Generator) sessionHeader() packet.SessionHeader {
	count := func() uint16 { return uint16(g.random.Uint32()) }
	return packet.SessionHeader{
		AckSequenceNumber: count(), RecoverableMsgAckSeqNumber: count(), RecoverableMsgAckFlags: g.random.Uint32(),
		UserMsgSequenceNumber: count(), RecoverableMsgSeqNumber: count(), WindowSize: max(1, count()),
	}
}
