package capture

import (
	"net/netip"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// Segment is the innermost TCP segment or UDP datagram of a frame.
type Segment struct {
	Stamp
	Interface          int
	Src, Dst           netip.AddrPort
	UDP                bool
	Seq, Ack           uint32
	SYN, ACK, FIN, RST bool
	Payload            []byte
	// Missing counts the payload bytes after Payload that a snap length cut off.
	Missing int
}

const (
	// maxLayers bounds tunnels within tunnels.
	maxLayers = 24
	// linuxVXLANPort is what Linux, and so Flannel, uses in place of the registered port.
	linuxVXLANPort                     = 8472
	erspan3        layers.EthernetType = 0x22eb
)

// Unwrapper takes the link, tunnel and IP layers off frames.
type Unwrapper struct {
	known     gopacket.DecodingLayerContainer
	ip4       layers.IPv4
	ip6       layers.IPv6
	fragment6 layers.IPv6Fragment
	gre       layers.GRE
	tcp       layers.TCP
	udp       layers.UDP
	fragments fragments

	// UnknownLinks counts the frames of each link type that cannot be unwrapped.
	UnknownLinks map[layers.LinkType]int
}

// NewUnwrapper returns an Unwrapper that holds no fragments yet.
func NewUnwrapper() *Unwrapper {
	u := &Unwrapper{known: gopacket.DecodingLayerSparse(nil), UnknownLinks: map[layers.LinkType]int{}}
	for _, layer := range []gopacket.DecodingLayer{
		&layers.Ethernet{}, &layers.Dot1Q{}, &layers.Loopback{}, &layers.LinuxSLL{}, &layers.LinuxSLL2{},
		&layers.LLC{}, &layers.SNAP{}, &layers.VXLAN{}, &layers.ERSPANII{}, &layers.IPv6ExtensionSkipper{},
		&u.ip4, &u.ip6, &u.fragment6, &u.gre, &u.tcp, &u.udp,
	} {
		u.known = u.known.Put(layer)
	}
	return u
}

// Unwrap fills in s, and reports whether the frame held or completed a TCP segment or UDP datagram.
func (u *Unwrapper) Unwrap(f *Frame, s *Segment) bool {
	var src, dst netip.Addr
	data, kind, missing := f.Data, u.firstLayer(f), 0
	for range maxLayers {
		layer, ok := u.known.Decoder(kind)
		if !ok {
			return false
		}
		if err := layer.DecodeFromBytes(data, gopacket.NilDecodeFeedback); err != nil && !offloadedIPv6(kind, data) {
			return false
		}
		next, payload := layer.NextLayerType(), layer.LayerPayload()
		switch kind {
		case layers.LayerTypeIPv4:
			src, dst = netip.AddrFrom4([4]byte(u.ip4.SrcIP)), netip.AddrFrom4([4]byte(u.ip4.DstIP))
			missing = cutOff(f, int(data[2])<<8|int(data[3]), len(data))
			if next == gopacket.LayerTypeFragment {
				next, payload = u.fragments.add4(&u.ip4, f.Time)
			}
		case layers.LayerTypeIPv6:
			src, dst = netip.AddrFrom16([16]byte(u.ip6.SrcIP)), netip.AddrFrom16([16]byte(u.ip6.DstIP))
			missing = cutOff(f, int(u.ip6.Length), len(data)-40)
		case layers.LayerTypeIPv6Fragment:
			if next == gopacket.LayerTypeFragment {
				next, payload = u.fragments.add6(&u.ip6, &u.fragment6, f.Time)
			}
		case layers.LayerTypeGRE:
			if u.gre.Protocol == erspan3 {
				next, payload = layers.LayerTypeEthernet, afterERSPAN3(payload)
			}
		case layers.LayerTypeTCP:
			t := &u.tcp
			*s = Segment{
				Stamp: f.Stamp, Interface: f.Interface, Payload: payload, Missing: missing,
				Src: netip.AddrPortFrom(src, uint16(t.SrcPort)), Dst: netip.AddrPortFrom(dst, uint16(t.DstPort)),
				Seq: t.Seq, Ack: t.Ack, SYN: t.SYN, ACK: t.ACK, FIN: t.FIN, RST: t.RST,
			}
			return true
		case layers.LayerTypeUDP:
			if u.udp.DstPort == linuxVXLANPort {
				next = layers.LayerTypeVXLAN
			}
			if next != layers.LayerTypeVXLAN {
				*s = Segment{
					Stamp: f.Stamp, Interface: f.Interface, Payload: payload, Missing: missing, UDP: true,
					Src: netip.AddrPortFrom(src, uint16(u.udp.SrcPort)), Dst: netip.AddrPortFrom(dst, uint16(u.udp.DstPort)),
				}
				return true
			}
		}
		kind, data = next, payload
	}
	return false
}

func (u *Unwrapper) firstLayer(f *Frame) gopacket.LayerType {
	switch f.Link {
	case layers.LinkTypeEthernet:
		return layers.LayerTypeEthernet
	case layers.LinkTypeNull, layers.LinkTypeLoop:
		return layers.LayerTypeLoopback
	case layers.LinkTypeLinuxSLL:
		return layers.LayerTypeLinuxSLL
	case layers.LinkTypeLinuxSLL2:
		return layers.LayerTypeLinuxSLL2
	case layers.LinkTypeRaw, layers.LinkTypeIPv4, layers.LinkTypeIPv6, 12, 14: // 12 and 14 are the BSDs' raw IP.
		if len(f.Data) > 0 && f.Data[0]>>4 == 6 {
			return layers.LayerTypeIPv6
		}
		return layers.LayerTypeIPv4
	}
	u.UnknownLinks[f.Link]++
	return gopacket.LayerTypeZero
}

// cutOff returns how many of an IP packet's declared bytes were not captured. Segmentation offload declares none.
func cutOff(f *Frame, declared, captured int) int {
	if declared == 0 {
		return min(max(f.Length-len(f.Data), 0), maxFrame)
	}
	return max(declared-captured, 0)
}

// offloadedIPv6 recognises TCP with an IPv6 length of 0, which gopacket decodes in full and then calls an error.
func offloadedIPv6(kind gopacket.LayerType, data []byte) bool {
	return kind == layers.LayerTypeIPv6 && len(data) >= 40 && data[4] == 0 && data[5] == 0 && data[6] == byte(layers.IPProtocolTCP)
}

// afterERSPAN3 skips a type III header, which gopacket lacks: 12 bytes, and 8 more if its last bit is set.
func afterERSPAN3(data []byte) []byte {
	if len(data) < 20 {
		return nil
	}
	return data[12+8*(data[11]&1):]
}
