package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// Problem is an RFC 9457 error. errors.Is matches it with the queue.Err value of the same kind.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`

	// IDs are the messages that a send queued before its wait failed.
	IDs          []packet.MessageID   `json:"ids,omitempty"`
	Transfer     *queue.TransferError `json:"transfer,omitempty"`
	Confirmation *qm.ConfirmError     `json:"confirmation,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Is reports whether the problem is of target's kind.
func (p *Problem) Is(target error) bool {
	for _, k := range kinds {
		if k.uri() == p.Type {
			return target == error(k) || k.cause != nil && target == k.cause
		}
	}
	return false
}

// kind is a type of problem.
type kind struct {
	code   string
	status int
	title  string
	cause  error
}

var kinds []*kind

func newKind(code string, status int, title string, cause error) *kind {
	kinds = append(kinds, &kind{code, status, title, cause})
	return kinds[len(kinds)-1]
}

var (
	errInvalid      = newKind("invalid", 400, "The request is not valid", queue.ErrInvalid)
	errUnauthorized = newKind("unauthorized", 401, "A token is needed", nil)
	errForbidden    = newKind("forbidden", 403, "The token does not allow this", nil)
	errNoRoute      = newKind("no-such-route", 404, "No such route", nil)
	_               = newKind("no-such-queue", 404, "No such queue", queue.ErrNotFound)
	errNoMessage    = newKind("no-such-message", 404, "No such message", nil)
	errNoToken      = newKind("no-such-token", 404, "No such token", nil)
	errMethod       = newKind("method-not-allowed", 405, "The route has no such method", nil)
	errExists       = newKind("exists", 409, "The name is taken", queue.ErrExists)
	errSettled      = newKind("lease-ended", 410, "The lease has ended", queue.ErrSettled)
	errLimit        = newKind("limit", 413, "A limit was reached", queue.ErrLimit)
	_               = newKind("key-reused", 422, "The idempotency key was used for other messages", queue.ErrKeyReused)
	errInternal     = newKind("internal", 500, "The queue manager failed", nil)
	errStopping     = newKind("stopping", 503, "The server is stopping, and did nothing", nil)
	errBusy         = newKind("busy", 503, "The request ended before its turn came", nil)
	errNotReady     = newKind("not-ready", 503, "The server is not active, and did nothing", nil)
	errTransfer     = newKind("transfer-failed", 504, "The remote queue manager did not acknowledge", nil)
	errUnconfirmed  = newKind("unconfirmed", 504, "No positive acknowledgment came", nil)
	_               = newKind("quota", 507, "Over quota", queue.ErrQuota)
	_               = newKind("disk-full", 507, "The disk is full", queue.ErrDiskFull)
)

func (k *kind) Error() string { return k.title }

func (k *kind) uri() string { return "urn:msmq:problem:" + k.code }

func (k *kind) because(format string, args ...any) *Problem {
	return &Problem{Type: k.uri(), Title: k.title, Status: k.status, Detail: fmt.Sprintf(format, args...)}
}

func problemOf(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if confirmation, ok := errors.AsType[*qm.ConfirmError](err); ok {
		p := errUnconfirmed.because("%v", err)
		p.Confirmation = confirmation
		return p
	}
	if transfer, ok := errors.AsType[*queue.TransferError](err); ok {
		p := errTransfer.because("%v", err)
		p.Transfer = transfer
		return p
	}
	if tooLong, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return errLimit.because("the request's body is over the limit of %d bytes", tooLong.Limit)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return errBusy.because("the wait for the disk was cut short: %v", err)
	}
	for _, k := range kinds {
		if k.cause != nil && errors.Is(err, k.cause) {
			return k.because("%v", err)
		}
	}
	return errInternal.because("%v", err)
}

// NotReady stands in for the API while there is no queue manager to serve.
func NotReady(w http.ResponseWriter, _ *http.Request) {
	writeProblem(w, errNotReady.because("the server is starting, on standby or waiting for its database; try again, or ask the active one"))
}

func writeProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	w.Header().Set("Content-Type", mediaProblem)
	if p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // only a client that has gone makes it fail
}
