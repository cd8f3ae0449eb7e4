package sniff

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/srmp"
)

// Exchange places a record in an HTTP connection that carries SRMP.
type Exchange struct {
	// Request numbers a connection's requests from 1. It is 0 for an answer whose request the capture lacks.
	Request int
	// Head is the request or status line, and the headers.
	Head []byte
	// Status is that of an answer, and Class the reason for a 400, which Windows does not give.
	Status int
	Class  packet.Class
}

// srmpProtocol is MC-MQSRM over plain HTTP/1.1.
var srmpProtocol = protocol{
	starts: startsSRMP, sharesPort: true,
	open: func(c *connection, from stream.Side) reader { return &httpReader{framer: framer{c: c, from: from}} },
}

const (
	maxHead       = 16 << 10
	maxUnanswered = 1024
)

var (
	requestStart, answerStart = []byte("POST "), []byte("HTTP/1.")
	lastChunk                 = []byte("\r\n0\r\n\r\n")
)

// startsSRMP knows a request by its path, which through a proxy follows a host.
func startsSRMP(first []byte) bool {
	if !bytes.HasPrefix(first, requestStart) {
		return false
	}
	line, _, _ := bytes.Cut(first[:min(len(first), 512)], []byte("\n"))
	return bytes.Contains(bytes.ToLower(line), []byte("/msmq/"))
}

// joinSRMP takes a connection that was joined late, and has shown no packet, for SRMP at its next request.
func (c *connection) joinSRMP(from stream.Side, b []byte, at capture.Stamp) {
	if c.known || !startsSRMP(b) {
		return
	}
	seeker := c.readers[from].(*framer) // as every unknown connection has
	for side := range stream.Side(2) {
		c.readers[side].end(at)
		c.readers[side] = srmpProtocol.open(c, side)
	}
	c.known = true
	c.emitGap(from, LateStart, seeker.passed, at)
}

// exchanges pairs a connection's answers with its requests.
type exchanges struct {
	requests   int
	unanswered []int // 0 for a request that is not SRMP
}

// httpReader cuts one direction into requests or answers. Its framer keeps and bounds the bytes.
type httpReader struct {
	framer
	head    int // the length of the pending head, once it is whole
	chunked bool
}

func (h *httpReader) data(b []byte, at capture.Stamp) {
	for len(b) > 0 {
		if len(h.pending) == 0 {
			h.head, h.want, h.chunked = 0, 0, false
		}
		switch {
		case h.skip > 0:
			n := min(h.skip, len(b))
			h.skip, b = h.skip-n, b[n:]
		case h.seeking:
			b = h.findStart(b)
		case h.head == 0:
			b = h.takeHead(b, at)
		case h.chunked: // No sender pipelines behind a body of unknown length.
			if h.keep(b); bytes.HasSuffix(h.pending, lastChunk) || len(h.pending) > srmp.MaxRequest {
				h.request(at)
			}
			b = nil
		default:
			n := min(len(b), h.want-len(h.pending))
			if h.keep(b[:n]); len(h.pending) == h.want {
				h.request(at)
			}
			b = b[n:]
		}
	}
	h.account(at)
}

func (h *httpReader) findStart(b []byte) []byte {
	for i := range b {
		if startsSRMP(b[i:]) || bytes.HasPrefix(b[i:], answerStart) && len(b) > i+len(answerStart)+1 && b[i+len(answerStart)+1] == ' ' {
			h.seeking = false
			return b[i:]
		}
	}
	return nil
}

// takeHead returns the bytes that it does not use.
func (h *httpReader) takeHead(b []byte, at capture.Stamp) []byte {
	had := len(h.pending)
	n := bytes.IndexByte(b, '\n') + 1
	if n == 0 {
		n = len(b)
	}
	h.keep(b[:min(n, maxHead+1-had)])
	switch {
	case len(h.pending) > maxHead:
		h.pending, h.seeking = h.pending[:0], true
	case !bytes.HasSuffix(h.pending, []byte("\r\n\r\n")):
	case bytes.HasPrefix(h.pending, answerStart):
		h.answer(at)
	default:
		h.beginRequest(at)
	}
	return b[n:]
}

func (h *httpReader) reader() *bufio.Reader {
	return bufio.NewReaderSize(bytes.NewReader(h.pending), 256)
}

// passBody drops the pending head and the body that follows it.
func (h *httpReader) passBody(length int64) {
	h.pending = h.pending[:0]
	if h.seeking = length < 0 || length > 1<<30; !h.seeking {
		h.skip = int(length)
	}
}

func (h *httpReader) expectAnswer(request int) {
	if x := &h.c.exchanges; len(x.unanswered) < maxUnanswered {
		x.unanswered = append(x.unanswered, request)
	}
}

func (h *httpReader) beginRequest(at capture.Stamp) {
	r, err := http.ReadRequest(h.reader())
	if err != nil {
		h.passBody(-1)
		return
	}
	if h.head = len(h.pending); !startsSRMP(h.pending) {
		h.expectAnswer(0)
		h.passBody(r.ContentLength)
		return
	}
	// An answer may come before the body's end.
	h.c.exchanges.requests++
	h.expectAnswer(h.c.exchanges.requests)
	switch {
	case r.ContentLength > srmp.MaxRequest:
		h.emit(Malformed, fmt.Errorf("SRMP request: its %d bytes are past the size limit", r.ContentLength), at)
		h.passBody(r.ContentLength)
	case r.ContentLength < 0:
		h.chunked = true
	case r.ContentLength == 0:
		h.request(at)
	default:
		h.want = h.head + int(r.ContentLength)
	}
}

func (h *httpReader) request(at capture.Stamp) {
	r, _ := http.ReadRequest(h.reader()) // beginRequest has read this head
	content, err := h.pending[h.head:], error(nil)
	if h.chunked {
		content, err = io.ReadAll(r.Body)
	}
	if h.c.packet.Kind = packet.KindUserMessage; err == nil {
		err = srmp.Decode(&h.c.packet.Message, r.Header.Get("Content-Type"), content, at.Time)
	}
	if err != nil {
		h.emit(Malformed, fmt.Errorf("SRMP request: %w", err), at)
	} else {
		h.emit(UserMessage, nil, at)
	}
	h.pending, h.want = h.pending[:0], 0
}

func (h *httpReader) emit(kind Type, err error, at capture.Stamp) {
	r := h.c.begin(kind, h.from, at)
	r.Raw, r.Err, r.HTTP = h.pending, err, &Exchange{Request: h.c.exchanges.requests, Head: h.pending[:h.head]}
	if err == nil {
		r.Packet = &h.c.packet
		r.markTxAck()
	}
	h.c.emit()
}

func (h *httpReader) answer(at capture.Stamp) {
	answer, err := http.ReadResponse(h.reader(), nil) //nolint:bodyclose // it reads from memory
	if err != nil {
		h.passBody(-1)
		return
	}
	defer h.passBody(answer.ContentLength)
	if answer.StatusCode < http.StatusOK {
		return
	}
	exchange := Exchange{Head: h.pending, Status: answer.StatusCode}
	exchange.Class, _ = packet.ParseClass(answer.Header.Get(srmp.ClassHeader))
	if x := &h.c.exchanges; len(x.unanswered) > 0 {
		if exchange.Request, x.unanswered = x.unanswered[0], x.unanswered[1:]; exchange.Request == 0 {
			return
		}
	}
	r := h.c.begin(HTTPAnswer, h.from, at)
	r.Raw, r.HTTP = h.pending, &exchange
	h.c.emit()
}

func (h *httpReader) gap(missing int, at capture.Stamp) {
	if h.framer.gap(missing, at); h.seeking { // Whole requests or answers may be missing.
		h.c.exchanges.unanswered = nil
	}
}
