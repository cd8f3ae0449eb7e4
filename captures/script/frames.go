package script

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/msmq/msmq/sniff/capture"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func serialize(stack ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	check(gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, stack...))
	return buffer.Bytes()
}

type networkLayer interface {
	gopacket.NetworkLayer
	gopacket.SerializableLayer
}

func network(src, dst netip.Addr, protocol layers.IPProtocol) networkLayer {
	if src.Is4() {
		return &layers.IPv4{Version: 4, TTL: 128, Protocol: protocol, SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
	}
	return &layers.IPv6{Version: 6, HopLimit: 128, NextHeader: protocol, SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
}

// IP returns a segment as an IP packet.
func IP(s capture.Segment) []byte {
	if s.UDP {
		ip := network(s.Src.Addr(), s.Dst.Addr(), layers.IPProtocolUDP)
		udp := &layers.UDP{SrcPort: layers.UDPPort(s.Src.Port()), DstPort: layers.UDPPort(s.Dst.Port())}
		check(udp.SetNetworkLayerForChecksum(ip))
		return serialize(ip, udp, gopacket.Payload(s.Payload))
	}
	ip := network(s.Src.Addr(), s.Dst.Addr(), layers.IPProtocolTCP)
	tcp := &layers.TCP{
		SrcPort: layers.TCPPort(s.Src.Port()), DstPort: layers.TCPPort(s.Dst.Port()), Seq: s.Seq, Ack: s.Ack,
		SYN: s.SYN, ACK: s.ACK, FIN: s.FIN, RST: s.RST, PSH: len(s.Payload) > 0, Window: 65535,
	}
	check(tcp.SetNetworkLayerForChecksum(ip))
	return serialize(ip, tcp, gopacket.Payload(s.Payload))
}

// Fragments returns a segment as IP fragments of at most size bytes, a multiple of 8.
func Fragments(s capture.Segment, size int, id uint16) (fragments [][]byte) {
	whole := gopacket.NewPacket(IP(s), etherType(IP(s)), gopacket.Default).NetworkLayer()
	data := whole.LayerPayload()
	if len(data) <= size {
		return [][]byte{IP(s)}
	}
	for at := 0; at < len(data); at += size {
		part, more := gopacket.Payload(data[at:min(at+size, len(data))]), at+size < len(data)
		if v4, ok := whole.(*layers.IPv4); ok {
			v4.Id, v4.FragOffset, v4.Flags = id, uint16(at/8), 0
			if more {
				v4.Flags = layers.IPv4MoreFragments
			}
			fragments = append(fragments, serialize(v4, part))
			continue
		}
		header := &layers.IPv6Fragment{NextHeader: whole.(*layers.IPv6).NextHeader, FragmentOffset: uint16(at / 8), MoreFragments: more, Identification: uint32(id)}
		fragments = append(fragments, serialize(network(s.Src.Addr(), s.Dst.Addr(), layers.IPProtocolIPv6Fragment), header, part))
	}
	return fragments
}

// Link is a way to put an IP packet in a frame.
type Link struct {
	Name string
	Type layers.LinkType
	Wrap func(ip []byte) []byte
}

// The two plainest links.
var (
	Ethernet = Link{"ethernet", layers.LinkTypeEthernet, ethernet}
	Raw      = Link{"raw", layers.LinkTypeRaw, func(ip []byte) []byte { return ip }}
)

// Links lists every link and tunnel that mqsniff reads.
var Links = []Link{
	Ethernet, Raw,
	{"vlan", layers.LinkTypeEthernet, func(ip []byte) []byte { return slices.Insert(ethernet(ip), 12, 0x81, 0, 0, 20) }},
	{"qinq", layers.LinkTypeEthernet, func(ip []byte) []byte { return slices.Insert(ethernet(ip), 12, 0x88, 0xa8, 0, 10, 0x81, 0, 0, 20) }},
	{"vxlan", layers.LinkTypeEthernet, vxlan(4789)},
	{"vxlan-linux", layers.LinkTypeEthernet, vxlan(8472)},
	{"erspan1", layers.LinkTypeEthernet, gre("\x00\x00\x88\xbe")},
	{"erspan2", layers.LinkTypeEthernet, gre("\x10\x00\x88\xbe\x00\x00\x00\x01" + "\x10\x00\x00\x01\x00\x00\x00\x00")},
	{"erspan3", layers.LinkTypeEthernet, gre("\x10\x00\x22\xeb\x00\x00\x00\x01" + "\x20\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00")},
	{"loopback", layers.LinkTypeNull, func(ip []byte) []byte {
		return slices.Concat([]byte{map[byte]byte{4: 2, 6: 24}[ip[0]>>4], 0, 0, 0}, ip)
	}},
	{"sll", layers.LinkTypeLinuxSLL, func(ip []byte) []byte {
		return slices.Concat([]byte{0, 0, 0, 1, 0, 6, 13: 0}, binary.BigEndian.AppendUint16(nil, uint16(etherType(ip))), ip)
	}},
	{"sll2", layers.LinkTypeLinuxSLL2, func(ip []byte) []byte {
		return slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(etherType(ip))), []byte{5: 2, 7: 1, 9: 6, 17: 0}, ip)
	}},
}

func etherType(ip []byte) layers.EthernetType {
	if ip[0]>>4 == 6 {
		return layers.EthernetTypeIPv6
	}
	return layers.EthernetTypeIPv4
}

func ethernet(ip []byte) []byte {
	header := &layers.Ethernet{SrcMAC: net.HardwareAddr{2, 5: 1}, DstMAC: net.HardwareAddr{2, 5: 2}, EthernetType: etherType(ip)}
	return serialize(header, gopacket.Payload(ip))
}

var tunnelSrc, tunnelDst = netip.MustParseAddr("198.51.100.1"), netip.MustParseAddr("198.51.100.2")

func vxlan(port uint16) func([]byte) []byte {
	return func(ip []byte) []byte {
		return ethernet(IP(capture.Segment{
			Src: netip.AddrPortFrom(tunnelSrc, 50000), Dst: netip.AddrPortFrom(tunnelDst, port), UDP: true,
			Payload: serialize(&layers.VXLAN{ValidIDFlag: true, VNI: 1}, gopacket.Payload(ethernet(ip))),
		}))
	}
}

func gre(headers string) func([]byte) []byte {
	return func(ip []byte) []byte {
		return ethernet(serialize(network(tunnelSrc, tunnelDst, layers.IPProtocolGRE), gopacket.Payload(headers), gopacket.Payload(ethernet(ip))))
	}
}

// Frame returns an IP packet as a frame of the link.
func (l Link) Frame(at capture.Stamp, ip []byte) capture.Frame {
	data := l.Wrap(ip)
	return capture.Frame{Stamp: at, Link: l.Type, Data: data, Length: len(data)}
}

// Frames returns the segments as frames of the link.
func (l Link) Frames(segments []capture.Segment) (frames []capture.Frame) {
	for _, s := range segments {
		frames = append(frames, l.Frame(s.Stamp, IP(s)))
	}
	return frames
}

// Pcap returns the capture as a pcap file of Ethernet frames.
func (c *Capture) Pcap() []byte { return Pcap(Ethernet.Frames(c.Segments)) }

func info(f capture.Frame) gopacket.CaptureInfo {
	return gopacket.CaptureInfo{Timestamp: f.Time, CaptureLength: len(f.Data), Length: f.Length}
}

// Pcap returns a pcap file of frames that share a link type.
func Pcap(frames []capture.Frame) []byte {
	var file bytes.Buffer
	w := pcapgo.NewWriter(&file)
	check(w.WriteFileHeader(262144, frames[0].Link))
	for _, f := range frames {
		check(w.WritePacket(info(f), f.Data))
	}
	return file.Bytes()
}

// Pcapng returns a pcapng section with an interface for each link type.
func Pcapng(frames []capture.Frame) []byte {
	var file bytes.Buffer
	w, err := pcapgo.NewNgWriterInterface(&file, pcapgo.NgInterface{LinkType: frames[0].Link}, pcapgo.NgWriterOptions{})
	check(err)
	links := []layers.LinkType{frames[0].Link}
	for _, f := range frames {
		if !slices.Contains(links, f.Link) {
			links = append(links, f.Link)
			_, err := w.AddInterface(pcapgo.NgInterface{LinkType: f.Link})
			check(err)
		}
		about := info(f)
		about.InterfaceIndex = slices.Index(links, f.Link)
		check(w.WritePacket(about, f.Data))
	}
	check(w.Flush())
	return file.Bytes()
}
