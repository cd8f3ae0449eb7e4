package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/go-amqp"
)

// refusal says that a message will never pass.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// delay says that the broker did not take a message this time.
type delay struct{ error }

// passing are the conditions of a rejection that tell of the broker or the route, and not of the message.
var passing = []amqp.ErrCond{
	amqp.ErrCondResourceLimitExceeded, amqp.ErrCondInternalError, amqp.ErrCondResourceLocked, amqp.ErrCondResourceDeleted,
	amqp.ErrCondNotFound, amqp.ErrCondUnauthorizedAccess, amqp.ErrCondIllegalState, amqp.ErrCondTransferLimitExceeded,
	"com.microsoft:server-busy", "com.microsoft:timeout", "com.microsoft:entity-disabled", "com.microsoft:operation-cancelled",
}

// provoked are the conditions with which a broker ends a link over one message.
var provoked = []amqp.ErrCond{amqp.ErrCondMessageSizeExceeded, amqp.ErrCondDecodeError, amqp.ErrCondInvalidField}

// judgeSend picks out the library's own refusal of a message over the link's size limit. Errors from the
// broker come wrapped.
func judgeSend(err error) error {
	if own, ok := err.(*amqp.Error); ok && own.Condition == amqp.ErrCondMessageSizeExceeded { //nolint:errorlint // see above
		return refusal{fmt.Errorf("too large for the broker: %s", own.Description)}
	}
	return err
}

// unreadable reports whether the library ended a link over a message that it cannot decode. It has no type for that.
func unreadable(err error) bool {
	link, ok := errors.AsType[*amqp.LinkError](err)
	return ok && link.RemoteErr == nil && strings.HasPrefix(link.Error(), string(amqp.ErrCondInternalError)) &&
		!strings.Contains(link.Error(), "unexpected frame")
}

// outcome waits for the broker's word on a message. Nil is accepted.
func (a *attempt) outcome(ctx context.Context, alone bool) error {
	if a.err != nil {
		return a.err
	}
	state, err := a.receipt.Wait(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return judge(state, err, alone)
}

func judge(state amqp.DeliveryState, err error, alone bool) error {
	if remote := (*amqp.Error)(nil); errors.As(err, &remote) && slices.Contains(provoked, remote.Condition) {
		if alone {
			return refusal{explain(err)}
		}
		return delay{explain(err)} // sending singly finds the one
	} else if err != nil {
		return err
	}
	switch state := state.(type) {
	case *amqp.StateAccepted:
		return nil
	case *amqp.StateRejected:
		if state.Error == nil {
			return delay{errors.New("the broker rejects messages and gives no reason, as RabbitMQ does when a queue is full or down")}
		}
		if slices.Contains(passing, state.Error.Condition) {
			return delay{explain(state.Error)}
		}
		return refusal{explain(state.Error)}
	case *amqp.StateModified:
		if state.UndeliverableHere {
			return refusal{errors.New("the broker calls it undeliverable")}
		}
	}
	return delay{errors.New("the broker gives messages back, as RabbitMQ does when no queue is bound to the address")}
}
