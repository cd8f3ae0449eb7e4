package capture

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/gopacket/gopacket/afpacket"
	"github.com/gopacket/gopacket/layers"
	"golang.org/x/net/bpf"
)

const (
	ringBlock  = 1 << 20
	ringBlocks = 32
	idleTick   = 100 * time.Millisecond
	// lastBlockWait bounds the wait, after a stop, for frames that the kernel has counted.
	lastBlockWait = 20 * time.Second
)

// Live captures raw IP frames from a network interface.
type Live struct {
	ring     *afpacket.TPacket
	filtered time.Time // earlier frames came before the filter was in place
	frames   int64
	latest   time.Time // on the capture's clock
	ticked   time.Time
	stopped  atomic.Pointer[time.Time]
}

// Listen starts a capture. It needs root or CAP_NET_RAW.
func Listen(o LiveOptions) (*Live, error) { return listen(o, afpacket.DefaultBlockTimeout) }

func listen(o LiveOptions, blockTimeout time.Duration) (*Live, error) {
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
		afpacket.OptBlockSize(ringBlock), afpacket.OptNumBlocks(ringBlocks), afpacket.OptPollTimeout(idleTick), afpacket.OptBlockTimeout(blockTimeout))
	if errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("capturing on %s: %w; run as root, or grant the right with: setcap cap_net_raw+ep mqsniff", o.Interface, err)
	} else if err != nil {
		return nil, fmt.Errorf("capturing on %s: %w", o.Interface, err)
	}
	if err = setFilter(ring, filter); err == nil && o.Promiscuous {
		err = ring.SetPromiscuous(true)
	}
	filtered := time.Now()
	if err == nil {
		err = ring.InitSocketStats() // so that they count no frame that Next leaves out
	}
	if err != nil {
		ring.Close()
		return nil, fmt.Errorf("capturing on %s: %w", o.Interface, err)
	}
	return &Live{ring: ring, filtered: filtered, latest: filtered.UTC()}, nil
}

// setFilter first empties the ring, which takes all traffic until it has a filter, and so may be full already.
func setFilter(ring *afpacket.TPacket, filter []bpf.RawInstruction) error {
	nothing, err := bpf.Assemble([]bpf.Instruction{bpf.RetConstant{}})
	if err == nil {
		err = ring.SetBPF(nothing)
	}
	for err == nil {
		_, _, err = ring.ZeroCopyReadPacketData()
	}
	if !errors.Is(err, afpacket.ErrTimeout) {
		return err
	}
	return ring.SetBPF(filter)
}

// Next implements Source.
func (l *Live) Next(frame *Frame) error {
	if time.Since(l.ticked) > 2*idleTick { // Steady traffic must not hold back output either.
		return l.tick(frame, l.latest)
	}
	stopped := l.stopped.Load()
	data, info, err := l.ring.ZeroCopyReadPacketData()
	idle := errors.Is(err, afpacket.ErrTimeout)
	switch {
	case stopped != nil && (idle && l.drained(*stopped) || info.Timestamp.After(*stopped)):
		return io.EOF
	case idle, err == nil && l.frames == 0 && info.Timestamp.Before(l.filtered):
		return l.tick(frame, time.Now().UTC())
	case err != nil:
		return fmt.Errorf("capturing: %w", err)
	}
	l.frames++
	l.latest = info.Timestamp.UTC()
	*frame = Frame{Stamp: Stamp{l.frames, l.latest}, Link: layers.LinkTypeRaw, Interface: info.InterfaceIndex, Data: data, Length: info.Length}
	return nil
}

// drained reports whether the kernel holds no more frames. Silence does not prove that: a timer hands over the
// last block, and on a busy machine it may be late.
func (l *Live) drained(stopped time.Time) bool {
	_, stats, err := l.ring.SocketStats()                          // Close reports a failure.
	held := int32(stats.Packets()-stats.Drops()) - int32(l.frames) // The kernel's counts wrap.
	return err != nil || held <= 0 || time.Since(stopped) > lastBlockWait
}

func (l *Live) tick(frame *Frame, now time.Time) error {
	l.ticked, l.latest = time.Now(), now
	*frame = Frame{Stamp: Stamp{l.frames, now}, Link: layers.LinkTypeRaw}
	return nil
}

// Stop makes Next return io.EOF once it has given the frames captured so far. Any goroutine may call it.
func (l *Live) Stop() { l.stopped.Store(new(time.Now())) }

// Close ends the capture, and returns how many frames it gave and how many the kernel dropped for lack of room.
func (l *Live) Close() (frames, dropped int64, err error) {
	defer l.ring.Close()
	_, stats, err := l.ring.SocketStats()
	return l.frames, int64(stats.Drops()), err
}
