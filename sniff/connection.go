package sniff

import (
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
)

// reader turns one direction of a connection into records.
type reader interface {
	data(b []byte, at capture.Stamp)
	gap(missing int, at capture.Stamp)
	// end may be called twice.
	end(at capture.Stamp)
}

// protocol is a way to carry MSMQ over TCP.
type protocol struct {
	// starts is given the first bytes captured from one side: recognitionBytes or more, unless the stream breaks off.
	starts func(first []byte) bool
	open   func(c *connection, from stream.Side) reader
	// sharesPort says that other connections to its server need not carry MSMQ.
	sharesPort bool
}

// protocols are tried in order on each connection.
var protocols = []protocol{binaryProtocol, srmpProtocol}

const (
	recognitionBytes = 16
	maxServers       = 4096
)

// connection decides what a TCP connection carries, and hands its bytes to that protocol's readers.
type connection struct {
	*decoder
	conn    *stream.Conn
	readers [2]reader
	first   [2][]byte
	// known is set once the connection is taken for MSMQ. Until then it gives no gaps or events.
	known, foreign bool
	exchanges      exchanges
}

func (d *decoder) open(conn *stream.Conn) stream.Handler {
	server := conn.Ends[stream.Server]
	known := server.Port() == packet.Port || d.servers[server]
	return &connection{decoder: d, conn: conn, known: known}
}

// recognized notes that the connection carries MSMQ, and so will later ones to its server.
func (c *connection) recognized() {
	if !c.known && len(c.servers) < maxServers {
		c.servers[c.conn.Ends[stream.Server]] = true
	}
	c.known = true
}

// choose settles the protocol by the first bytes from one side, and reports whether there is one.
func (c *connection) choose(from stream.Side, at capture.Stamp) bool {
	if c.readers[from] != nil || c.foreign {
		return !c.foreign
	}
	first := c.first
	c.first = [2][]byte{}
	// A stream that was joined late can show what it is only by a packet further on.
	chosen, found := binaryProtocol, false
	for _, p := range protocols {
		if found = p.starts(first[from]); found {
			chosen, c.known = p, c.known || p.sharesPort
			c.recognized()
			break
		}
	}
	if !found && !c.known && c.conn.FromStart(from) && len(first[from]) >= recognitionBytes {
		c.foreign = true
		c.conn.Ignore()
		return false
	}
	for side := range stream.Side(2) {
		c.readers[side] = chosen.open(c, side)
	}
	for _, side := range []stream.Side{from.Other(), from} {
		if len(first[side]) > 0 {
			c.readers[side].data(first[side], at)
		}
	}
	return true
}

// Data implements stream.Handler.
func (c *connection) Data(from stream.Side, b []byte, at capture.Stamp) {
	if c.readers[from] != nil {
		c.joinSRMP(from, b, at)
		c.readers[from].data(b, at)
	} else if c.first[from] = append(c.first[from], b...); len(c.first[from]) >= recognitionBytes {
		c.choose(from, at)
	}
}

// Gap implements stream.Handler.
func (c *connection) Gap(from stream.Side, missing int, at capture.Stamp) {
	if c.choose(from, at) {
		c.readers[from].gap(missing, at)
	}
}

// Event implements stream.Handler.
func (c *connection) Event(from stream.Side, event stream.Event, at capture.Stamp) {
	for side := range stream.Side(2) {
		ends := event == stream.End || event == stream.RST || event == stream.FIN && side == from
		if ends && (c.readers[side] != nil || len(c.first[side]) > 0) && c.choose(side, at) {
			c.readers[side].end(at)
		}
	}
	if c.known {
		c.begin(TCP, from, at).Event = event
		c.emit()
	}
}

// begin starts the next record. A connection that has given any record is known, and so gives its End too.
func (c *connection) begin(kind Type, from stream.Side, at capture.Stamp) *Record {
	c.known = true
	c.record = Record{Type: kind, Stamp: at, Src: c.conn.Ends[from], Dst: c.conn.Ends[from.Other()], Conn: c.conn, From: from}
	return &c.record
}

func (c *connection) emitGap(from stream.Side, cause GapCause, bytes int, at capture.Stamp) {
	if c.known {
		c.begin(Gap, from, at).Gap = GapInfo{cause, bytes}
		c.emit()
	}
}

// emitPacket passes on c.packet.
func (c *connection) emitPacket(from stream.Side, raw []byte, at capture.Stamp) {
	r := c.begin(UserMessage, from, at)
	r.Raw, r.Packet = raw, &c.packet
	switch c.packet.Kind {
	case packet.KindEstablish:
		r.Type = Establish
	case packet.KindParameters:
		r.Type = Parameters
	case packet.KindSessionAck:
		r.Type = SessionAck
	case packet.KindUserMessage:
		r.markTxAck()
	}
	c.emit()
}

// markTxAck gives a user message that is an OrderAck or FinalAck its type.
func (r *Record) markTxAck() {
	if ack, ok := r.Packet.Message.TxAck(); ok {
		r.Type, r.TxAck = FinalAck, ack
		if ack.Class == packet.ClassOrderAck {
			r.Type = OrderAck
		}
	}
}

func (c *connection) emitMalformed(from stream.Side, raw []byte, err error, at capture.Stamp) {
	if c.known {
		r := c.begin(Malformed, from, at)
		r.Raw, r.Err = raw, err
		c.emit()
	}
}
