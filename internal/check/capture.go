package check

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
)

const (
	// maxCapture bounds what is recorded. A full check takes less than half of it.
	maxCapture = 64 << 20
	// segmentSize fits an IP packet, and segmentCost is about what one adds to its payload.
	segmentSize, segmentCost = 32 << 10, 128
	// undecodedPrefix is what is shared of a packet that does not decode: a whole SessionAck or
	// ConnectionParameters, but of a message only the first GUIDs.
	undecodedPrefix = 36
	establishSize   = 572
	blankLine       = "\r\n\r\n"
)

// side is an end of a connection.
type side int

const (
	ours side = iota
	theirs
)

// recorder makes TCP segments of what the check reads and writes. The bytes, addresses and times are real.
// The TCP headers and the boundaries of segments are made up.
type recorder struct {
	mu       sync.Mutex
	segments []recorded
	size     int
}

type recorded struct {
	capture.Segment
	conn *tapped
	from side
}

// tapped is a connection that is recorded.
type tapped struct {
	net.Conn
	recorder *recorder
	ends     [2]netip.AddrPort
	next     [2]uint32 // sequence numbers
	finished [2]bool
	input    []byte // all that was recorded of the peer
}

func addressOf(address net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(address.String()) // that of a TCP connection always parses
	return netip.AddrPortFrom(parsed.Addr().Unmap().WithZone(""), parsed.Port())
}

func (r *recorder) tap(conn net.Conn, client side, began time.Time) *tapped {
	t := &tapped{Conn: conn, recorder: r, ends: [2]netip.AddrPort{addressOf(conn.LocalAddr()), addressOf(conn.RemoteAddr())}}
	t.record(client, began, capture.Segment{SYN: true})
	t.record(1-client, time.Now(), capture.Segment{SYN: true, ACK: true})
	t.record(client, time.Now(), capture.Segment{ACK: true})
	return t
}

// attempt records a connection that failed. The system does not say which local port it had.
func (r *recorder) attempt(from netip.Addr, to netip.AddrPort, began time.Time, refused bool) {
	if from.BitLen() != to.Addr().BitLen() {
		from, _ = netip.AddrFromSlice(make([]byte, to.Addr().BitLen()/8))
	}
	t := &tapped{recorder: r, ends: [2]netip.AddrPort{netip.AddrPortFrom(from, 0), to}}
	t.record(ours, began, capture.Segment{SYN: true})
	if refused {
		t.record(theirs, time.Now(), capture.Segment{RST: true, ACK: true})
	}
}

func (t *tapped) record(from side, when time.Time, s capture.Segment) {
	r := t.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if t.finished[from] || r.size > maxCapture {
		return
	}
	s.Time, s.Src, s.Dst, s.Seq, s.Ack = when, t.ends[from], t.ends[1-from], t.next[from], t.next[1-from]
	if t.next[from] += uint32(len(s.Payload)); s.SYN || s.FIN {
		t.next[from]++
	}
	t.finished[from] = s.FIN || s.RST
	if from == theirs {
		t.input = append(t.input, s.Payload...)
	}
	r.segments, r.size = append(r.segments, recorded{s, t, from}), r.size+len(s.Payload)+segmentCost
}

func (t *tapped) recordData(from side, data []byte) {
	for part := range slices.Chunk(data, segmentSize) {
		t.record(from, time.Now(), capture.Segment{ACK: true, Payload: bytes.Clone(part)})
	}
}

func (t *tapped) Read(buffer []byte) (int, error) {
	n, err := t.Conn.Read(buffer)
	t.recordData(theirs, buffer[:n])
	if failure, ok := errors.AsType[net.Error](err); errors.Is(err, io.EOF) {
		t.record(theirs, time.Now(), capture.Segment{ACK: true, FIN: true})
	} else if ok && !failure.Timeout() && !errors.Is(err, net.ErrClosed) {
		t.record(theirs, time.Now(), capture.Segment{ACK: true, RST: true})
	}
	return n, err
}

// Write records first, so that an answer never precedes its cause.
func (t *tapped) Write(data []byte) (int, error) {
	t.recordData(ours, data)
	return t.Conn.Write(data)
}

func (t *tapped) CloseWrite() error {
	half, ok := t.Conn.(interface{ CloseWrite() error })
	if !ok {
		return errors.ErrUnsupported
	}
	t.record(ours, time.Now(), capture.Segment{ACK: true, FIN: true})
	return half.CloseWrite()
}

func (t *tapped) Close() error {
	t.record(ours, time.Now(), capture.Segment{ACK: true, FIN: true})
	return t.Conn.Close()
}

// received returns all that was read so far.
func (t *tapped) received() []byte {
	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	return t.input
}

// packets yields the whole packets at the start of data, each with the offset of its end.
func packets(data []byte) iter.Seq2[int, *packet.Packet] {
	return func(yield func(int, *packet.Packet) bool) {
		var p packet.Packet
		for end := 0; p.Decode(data[end:], nil) == nil; {
			size, _ := packet.Length(data[end:]) // it was just decoded
			if end += size; !yield(end, &p) {
				return
			}
		}
	}
}

// shareable returns how many bytes at the start of a peer's stream hold nobody's message. It goes by the
// bytes, since a session also reads messages that it never delivers: broken ones, and those that come late.
func shareable(input []byte) (size int) {
	for end, p := range packets(input) {
		if p.Kind == packet.KindUserMessage && !answersAProbe(&p.Message) {
			return size
		}
		size = end
	}
	if size == 0 {
		return min(greeting(input), len(input))
	}
	return min(size+undecodedPrefix, len(input))
}

// greeting returns how much to share of a stream that starts with no packet: enough to show what answered.
// It may be somebody's session, if a proxy joined us to one that was under way.
func greeting(input []byte) int {
	if head, _, _ := bytes.Cut(input, []byte(blankLine)); bytes.HasPrefix(head, []byte("HTTP/")) {
		return len(head) + len(blankLine)
	}
	var p packet.Packet
	_ = p.Decode(input, nil) // it fails, but tells a message from a handshake first
	if size, err := packet.Length(input); err == nil && p.Kind != packet.KindUserMessage {
		return min(size, establishSize)
	}
	return packet.BaseHeaderSize
}

// pcap is meant to be shared, so it ends each connection where the peer's bytes stop being shareable.
func (r *recorder) pcap() []byte {
	if len(r.segments) == 0 {
		return nil
	}
	var file script.Capture
	room := map[*tapped]int{} // negative once the connection is cut
	for _, s := range r.segments {
		left, seen := room[s.conn]
		if !seen {
			left = shareable(s.conn.input)
		}
		if left < 0 {
			continue
		}
		if s.from == theirs {
			s.Payload, left = s.Payload[:min(left, len(s.Payload))], left-len(s.Payload)
		}
		room[s.conn], file.Segments = left, append(file.Segments, s.Segment)
	}
	return file.Pcap()
}
