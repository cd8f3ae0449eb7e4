package srmp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/msmq/msmq/packet"
)

// ClassHeader is our addition to an answer of 400: the class that says why a queue refused the message.
const ClassHeader = "Msmq-Class"

// Refusal is an answer of 400, after which a sender does not try again (MC-MQSRM 3.1.7.2.5).
type Refusal struct {
	Class packet.Class // ClassNormal if the receiver does not say
	Text  string
}

func (r *Refusal) Error() string { return r.Text }

const (
	// ReadTimeout is what the http.Server of a Handler should give a request. The Handler adds a second
	// for each 8 KiB of a large one.
	ReadTimeout = 30 * time.Second
	slowestRate = 8 << 10
	// A larger request counts against Handler.MaxBuffered, and its buffer is not used again.
	smallRequest = 64 << 10
)

// transferTime is how long a request of a size may take on its way.
func transferTime(size int64) time.Duration {
	return ReadTimeout + time.Duration(size/slowestRate)*time.Second
}

// Handler receives SRMP requests at any path: the envelope names the queue. Do not copy it once it is in use.
type Handler struct {
	// Allows says who may post, by the address of the connection. No header can stand in for that.
	Allows func(netip.Addr) bool
	// Deliver takes a message and its packet, which are valid during the call. It must not return nil for a
	// recoverable message until that is synced. A *Refusal gives 400, and another error 500.
	Deliver func(from netip.Addr, m *packet.UserMessage, raw []byte) error
	// Failed is told of each answer but 200 and those for a *Refusal, and with the status 0 of a
	// connection that Serve lost before a request. It may be nil.
	Failed func(from netip.Addr, status int, cause error)
	// MaxBuffered bounds the bytes of all large requests in progress. The default is 256 MiB.
	MaxBuffered int64
	// MaxConnections bounds the allowed connections of Serve. The default is 10,000.
	MaxConnections int

	buffered atomic.Int64
}

// arrival is the memory of one request.
type arrival struct {
	content bytes.Buffer
	message packet.UserMessage
	raw     []byte
}

var arrivals = sync.Pool{New: func() any { return new(arrival) }}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from := addressOf(r.RemoteAddr)
	status, err := h.receive(w, r, from)
	if err == nil {
		return
	}
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		if status = http.StatusBadRequest; refusal.Class.Negative() {
			w.Header().Set(ClassHeader, refusal.Class.String())
		}
	} else {
		w.Header().Set("Connection", "close") // so that the rest of the body is not waited for
		h.fail(from, status, err)
	}
	if status == http.StatusInternalServerError {
		err = errors.New("the queue manager cannot take the message now; its log says why")
	}
	http.Error(w, err.Error(), status)
}

var errTooLarge = fmt.Errorf("the request is past the size limit of %d bytes", MaxRequest)

// receive answers 400 only if trying again cannot help, since the sender then gives the message up.
func (h *Handler) receive(w http.ResponseWriter, r *http.Request, from netip.Addr) (status int, err error) {
	size := r.ContentLength
	switch {
	case !h.Allows(from):
		return http.StatusForbidden, fmt.Errorf("%s is not in the allow list", from)
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, errors.New("SRMP messages are sent with POST")
	case len(r.Header["Origin"]) > 0: // a web page could otherwise post from an allowed machine
		return http.StatusForbidden, errors.New("a request from a web page is not allowed")
	case size > MaxRequest:
		return http.StatusBadRequest, errTooLarge
	case size < 0:
		size, r.Body = MaxRequest, http.MaxBytesReader(w, r.Body, MaxRequest)
	}
	a := arrivals.Get().(*arrival)
	if size <= smallRequest {
		defer arrivals.Put(a)
	} else {
		defer h.buffered.Add(-size)
		if h.buffered.Add(size) > max(cmp.Or(h.MaxBuffered, 256<<20), size) {
			return http.StatusServiceUnavailable, errors.New("too many large requests are in progress")
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTime(size))) // else the server's holds
	}
	a.content.Reset()
	a.content.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := a.content.ReadFrom(r.Body); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return http.StatusBadRequest, errTooLarge
		}
		return http.StatusRequestTimeout, fmt.Errorf("the request came too slowly or broke off: %w", err)
	}
	if err = Decode(&a.message, r.Header.Get("Content-Type"), a.content.Bytes(), time.Now()); err == nil {
		a.raw, err = a.message.AppendBinary(a.raw[:0])
	}
	if err != nil {
		return http.StatusBadRequest, err
	}
	return http.StatusInternalServerError, h.Deliver(from, &a.message, a.raw)
}
