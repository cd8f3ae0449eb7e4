package capture

import (
	"golang.org/x/net/bpf"
)

// MaxLivePorts is how many ports the kernel filter can hold.
const MaxLivePorts = 32

// LiveOptions says what to capture.
type LiveOptions struct {
	// Interface is a name such as "eth0", or "any".
	Interface string
	// Ports are the TCP and UDP ports that the kernel lets through, along with IP fragments. With none it lets all
	// IP through, tunnels included.
	Ports []uint16
	// Promiscuous also captures frames that are addressed to other hosts, as on a mirror port.
	Promiscuous bool
}

// kernelFilter returns a program for a socket whose frames start at the IP header.
func kernelFilter(ports []uint16) []bpf.Instruction {
	const (
		loopback, outgoing = 772, 4 // ARPHRD_LOOPBACK, PACKET_OUTGOING
		ipv4, ipv6         = 0x0800, 0x86dd
		tcp, udp, fragment = 6, 17, 44
	)
	keep, drop := bpf.RetConstant{Val: maxFrame}, bpf.RetConstant{}
	// when runs then, which must return, if the accumulator holds value.
	when := func(value uint32, then ...bpf.Instruction) []bpf.Instruction {
		return append([]bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipFalse: uint8(len(then))}}, then...)
	}
	// transport takes the protocol in the accumulator and its header's offset in X.
	transport := []bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpEqual, Val: tcp, SkipTrue: 2}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: udp, SkipTrue: 1}, drop}
	for _, offset := range []uint32{0, 2} {
		transport = append(transport, bpf.LoadIndirect{Off: offset, Size: 2})
		for _, port := range ports {
			transport = append(transport, when(uint32(port), keep)...)
		}
	}
	transport = append(transport, drop)

	v4 := append([]bpf.Instruction{
		bpf.LoadAbsolute{Off: 6, Size: 2}, bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: 0x1fff, SkipFalse: 1}, keep,
		bpf.LoadMemShift{Off: 0}, bpf.LoadAbsolute{Off: 9, Size: 1},
	}, transport...)
	v6 := append([]bpf.Instruction{bpf.LoadConstant{Dst: bpf.RegX, Val: 40}, bpf.LoadAbsolute{Off: 6, Size: 1}}, when(fragment, keep)...)
	v6 = append(v6, transport...)
	if len(ports) == 0 {
		v4, v6 = []bpf.Instruction{keep}, []bpf.Instruction{keep}
	}

	// The loopback interface shows each frame twice, leaving and arriving.
	program := []bpf.Instruction{
		bpf.LoadExtension{Num: bpf.ExtLinkLayerType}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: loopback, SkipFalse: 3},
		bpf.LoadExtension{Num: bpf.ExtType}, bpf.JumpIf{Cond: bpf.JumpEqual, Val: outgoing, SkipFalse: 1}, drop,
		bpf.LoadExtension{Num: bpf.ExtProto},
	}
	program = append(program, when(ipv4, v4...)...)
	program = append(program, when(ipv6, v6...)...)
	return append(program, drop)
}
