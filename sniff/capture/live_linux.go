package capture

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gopacket/gopacket/afpacket"
	"github.com/gopacket/gopacket/layers"
	"golang.org/x/net/bpf"
)

const (
	ringBlock  = 1 << 20
	ringBlocks = 32
	idleTick   = 100 * time.Millisecond
)

// Live captures raw IP frames from a network interface.
type Live struct {
	ring     *afpacket.TPacket
	filtered time.Time // earlier frames came before the filter was in place
	frames   int64
}

// Listen starts a capture. It needs root or CAP_NET_RAW.
func Listen(o LiveOptions) (*Live, error) {
	if len(o.Ports) > MaxLivePorts {
		return nil, fmt.Errorf("%d ports are more than the limit of %d", len(o.Ports), MaxLivePorts)
	}
	filter, err := bpf.Assemble(kernelFilter(o.Ports))
	if err != nil {
		return nil, err
	}
	name := o.Interface
	if name == "any" {
		name = ""
	}
	ring, err := afpacket.NewTPacket(afpacket.OptInterface(name), afpacket.SocketDgram, afpacket.TPacketVersion3,
		afpacket.OptBlockSize(ringBlock), afpacket.OptNumBlocks(ringBlocks), afpacket.OptPollTimeout(idleTick))
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("capturing on %s: %w; run as root, or grant the right with: setcap cap_net_raw+ep mqsniff", o.Interface, err)
	} else if err != nil {
		return nil, fmt.Errorf("capturing on %s: %w", o.Interface, err)
	}
	if err = ring.SetBPF(filter); err == nil && o.Promiscuous {
		err = ring.SetPromiscuous(true)
	}
	if err != nil {
		ring.Close()
		return nil, fmt.Errorf("capturing on %s: %w", o.Interface, err)
	}
	return &Live{ring: ring, filtered: time.Now()}, nil
}

// Next implements Source.
func (l *Live) Next(frame *Frame) error {
	data, info, err := l.ring.ZeroCopyReadPacketData()
	if errors.Is(err, afpacket.ErrTimeout) || err == nil && l.frames == 0 && info.Timestamp.Before(l.filtered) {
		*frame = Frame{Stamp: Stamp{l.frames, time.Now().UTC()}, Link: layers.LinkTypeRaw}
		return nil
	} else if err != nil {
		return fmt.Errorf("capturing: %w", err)
	}
	l.frames++
	*frame = Frame{Stamp{l.frames, info.Timestamp.UTC()}, layers.LinkTypeRaw, info.InterfaceIndex, data, info.Length}
	return nil
}

// Close ends the capture, and returns how many frames it gave and how many the kernel dropped for lack of room.
func (l *Live) Close() (frames, dropped int64, err error) {
	defer l.ring.Close()
	_, stats, err := l.ring.SocketStats()
	return l.frames, int64(stats.Drops()), err
}
