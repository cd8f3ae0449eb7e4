package stream

import (
	"cmp"
	"container/list"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/sniff/capture"
)

// maxConns bounds the connections remembered. Past it, the one that ended first goes, or else the one
// that has been quiet the longest; should that one speak again, it is picked up in mid-stream.
const maxConns = 16384

// maxEnded bounds those among them that have ended, and are kept only to absorb late copies of their frames.
const maxEnded = 4096

// Assembler sorts segments into connections. It is not safe for concurrent use.
type Assembler struct {
	open    func(*Conn) Handler
	conns   map[[2]netip.AddrPort]*Conn
	recent  list.List // of *Conn, the quietest at the front
	ended   list.List // of *Conn, in the order of their ends
	latest  *Conn
	waiting map[*Conn]struct{}
	held    int
	now     time.Time
	swept   time.Time
}

// NewAssembler returns an Assembler that calls open for each new connection.
func NewAssembler(open func(*Conn) Handler) *Assembler {
	return &Assembler{open: open, conns: map[[2]netip.AddrPort]*Conn{}, waiting: map[*Conn]struct{}{}}
}

// Add takes the next TCP segment of the capture.
func (a *Assembler) Add(s *capture.Segment) {
	c, from := a.find(s)
	if c != nil && c.replacedBy(s, from) {
		a.forget(c, s.Stamp)
		c = nil
	}
	if c == nil {
		if !s.SYN && len(s.Payload)+s.Missing == 0 {
			return
		}
		c, from = a.start(s)
	}
	if c.ended {
		return
	}
	if c != a.latest && !c.ignored {
		a.recent.MoveToBack(c.element)
	}
	a.latest, c.last = c, s.Stamp
	h := &c.halves[from]
	h.seen = true
	if s.RST {
		if c.reset == nil {
			c.reset = &reset{s.Stamp, from}
			a.waiting[c] = struct{}{}
		}
		if !c.carried || c.ignored {
			a.end(c, s.Stamp)
		}
		return
	}
	if c.reset != nil && c.reset.by == from && s.Time.Sub(c.reset.Time) >= CopyWindow {
		c.reset = nil // That side talks on, so the RST was not its own.
	}
	if s.SYN {
		c.synchronize(from, s)
	}
	a.accept(c, from, s)
	if c.halves[Client].closed && c.halves[Server].closed {
		a.end(c, s.Stamp)
	}
}

func (c *Conn) synchronize(from Side, s *capture.Segment) {
	h := &c.halves[from]
	if !h.started {
		h.started, h.synSeen, h.initial, h.origin = true, true, s.Seq, s.Seq+1
		h.acked, h.ahead = acknowledgment{}, acknowledgment{}
	} else if c.carried || s.Time.Sub(h.sentAt) < CopyWindow {
		return
	}
	h.sentAt = s.Time
	c.handler.Event(from, SYN, s.Stamp)
}

// Advance moves the capture's clock, and gives up the holes that have waited too long.
func (a *Assembler) Advance(now time.Time) {
	a.now = now
	if len(a.waiting) == 0 || now.Sub(a.swept).Abs() < ackedPatience {
		return
	}
	a.swept = now
	for _, c := range inOrder(slices.Collect(maps.Keys(a.waiting))) {
		a.release(c, false)
		if c.reset != nil && now.Sub(c.reset.Time) > ackedPatience {
			a.end(c, c.reset.Stamp)
		}
	}
}

// Flush ends every connection, at the end of the capture.
func (a *Assembler) Flush(at capture.Stamp) {
	conns := inOrder(slices.Collect(maps.Values(a.conns)))
	for _, c := range conns {
		a.release(c, true)
	}
	for _, c := range conns {
		a.forget(c, at)
	}
}

func inOrder(conns []*Conn) []*Conn {
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.First.Frame, b.First.Frame) })
	return conns
}

func key(a, b netip.AddrPort) [2]netip.AddrPort {
	if a.Compare(b) > 0 {
		a, b = b, a
	}
	return [2]netip.AddrPort{a, b}
}

func (a *Assembler) find(s *capture.Segment) (*Conn, Side) {
	c := a.latest
	if c == nil || c.Ends != [2]netip.AddrPort{s.Src, s.Dst} {
		c = a.conns[key(s.Src, s.Dst)]
	}
	if c != nil && c.Ends[Client] != s.Src {
		return c, Server
	}
	return c, Client
}

func (a *Assembler) start(s *capture.Segment) (*Conn, Side) {
	if len(a.conns) >= maxConns || a.ended.Len() >= maxEnded {
		oldest := cmp.Or(a.ended.Front(), a.recent.Front()).Value.(*Conn)
		a.forget(oldest, oldest.last)
	}
	from := Client
	if s.SYN && s.ACK || !s.SYN && s.Src.Port() < s.Dst.Port() {
		from = Server
	}
	c := &Conn{First: s.Stamp, iface: s.Interface}
	c.Ends[from], c.Ends[from.Other()] = s.Src, s.Dst
	c.element = a.recent.PushBack(c)
	a.conns[key(s.Src, s.Dst)] = c
	c.handler = a.open(c)
	return c, from
}

// end finishes a connection. It stays in the table, where it absorbs late copies of its frames.
func (a *Assembler) end(c *Conn, at capture.Stamp) {
	if c.ended {
		return
	}
	a.release(c, true)
	delete(a.waiting, c)
	if c.reset != nil {
		at = c.reset.Stamp
		c.handler.Event(c.reset.by, RST, at)
	}
	c.handler.Event(Client, End, at)
	c.ended, c.handler = true, nil
	c.element = a.ended.PushBack(a.recent.Remove(c.element))
}

func (a *Assembler) forget(c *Conn, at capture.Stamp) {
	a.end(c, at)
	a.ended.Remove(c.element)
	delete(a.conns, key(c.Ends[Client], c.Ends[Server]))
	a.latest = nil
}
