package bridge

import (
	"errors"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
)

func TestOnlyAcceptanceSettlesAndOnlyAFaultOfTheMessageRefuses(t *testing.T) {
	rejected := func(condition amqp.ErrCond) *amqp.StateRejected {
		return &amqp.StateRejected{Error: &amqp.Error{Condition: condition}}
	}
	assert.NoError(t, judge(&amqp.StateAccepted{}, nil, false))
	for _, state := range []amqp.DeliveryState{
		nil, &amqp.StateReleased{}, &amqp.StateModified{}, &amqp.StateRejected{}, rejected(amqp.ErrCondResourceLimitExceeded), rejected("com.microsoft:server-busy"),
	} {
		assert.ErrorAs(t, judge(state, nil, true), new(delay), "%v", state)
	}
	for _, state := range []amqp.DeliveryState{&amqp.StateModified{UndeliverableHere: true}, rejected(amqp.ErrCondNotAllowed), rejected("acme:schema")} {
		assert.ErrorAs(t, judge(state, nil, false), new(refusal), "%v", state)
	}
	detached := &amqp.LinkError{RemoteErr: &amqp.Error{Condition: amqp.ErrCondMessageSizeExceeded}}
	assert.ErrorAs(t, judge(nil, detached, false), new(delay), "any message under way may be the cause")
	assert.ErrorAs(t, judge(nil, detached, true), new(refusal))
	assert.False(t, errors.As(judgeSend(detached), new(refusal)))
	assert.Equal(t, &amqp.ConnError{}, judge(nil, &amqp.ConnError{}, true))
}

func TestAnyReasonFitsALabel(t *testing.T) {
	for _, label := range []string{"", "a ]", strings.Repeat("😀", 96), strings.Repeat("x", packet.MaxLabel)} {
		for _, reason := range []string{"short", "\x00\xff" + reasonMark, strings.Repeat("😀", 500)} {
			m := message.Message{Label: withReason(label, reason)}
			assert.NoError(t, m.ToPacket(new(packet.UserMessage)))
			assert.Equal(t, cut(label, 193), withoutReason(m.Label))
		}
	}
}
