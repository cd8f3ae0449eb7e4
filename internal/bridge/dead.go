package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/Azure/go-amqp"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const (
	reasonMark = "[not bridged: "
	minReason  = 40 // UTF-16 units
	// partSize is what one dead letter holds of a message from the broker, which may be over MSMQ's limit.
	partSize = packet.MaxSize - 64<<10
)

// deadLetterQueue creates the queue if it is missing, also after someone has deleted it.
func (r *runner) deadLetterQueue(ctx context.Context) (queue.Info, error) {
	info, err := r.manager.Queue(r.deadLetter())
	if errors.Is(err, queue.ErrNotFound) {
		if err = r.manager.CreateQueue(ctx, r.deadLetter(), queue.Options{Label: "refused on the route " + r.Name}); err == nil {
			info, err = r.manager.Queue(r.deadLetter())
		}
	}
	if err == nil && (strings.Contains(info.Name, ";") || info.Temporary || info.Authenticate || info.Privacy != queue.PrivacyOptional) {
		err = fmt.Errorf("%s must be a lasting queue that takes any message", info.Name)
	}
	if err != nil {
		return info, fmt.Errorf("dead_letter: %w", err)
	}
	return info, nil
}

func (r *runner) bury(ctx context.Context, letters []message.Message, leases ...*qm.Lease) error {
	info, err := r.deadLetterQueue(ctx)
	if err != nil {
		return err
	}
	for i := range letters {
		letters[i].Delivery = deliveryFor(info)
	}
	_, err = r.manager.Submit(ctx, qm.Submission{Sends: []qm.Send{{Destination: r.deadLetter(), Messages: letters}}, Commit: leases})
	return err
}

func deliveryFor(q queue.Info) message.Delivery {
	if q.Transactional {
		return message.Transactional
	}
	return message.Recoverable
}

// buryLeased replaces the one message of a lease with its dead letter, in one commit.
func (r *runner) buryLeased(ctx context.Context, lease *qm.Lease, reason error) error {
	m, place := lease.Messages()[0], r.deadLetter()
	err := r.bury(ctx, []message.Message{{
		Label: withReason(withoutReason(m.Label), reason.Error()), Body: m.Body, Extension: m.Extension, BodyType: m.BodyType,
		AppSpecific: m.AppSpecific, CorrelationID: m.CorrelationID, ResponseQueue: m.ResponseQueue, Priority: m.Priority,
		Encrypted: m.Encrypted, Sealed: m.Sealed,
	}}, lease)
	// No copy can be made if the reason takes it past 4 MB, or if the backlog behind it has used up the quota.
	if errors.Is(err, queue.ErrInvalid) || errors.Is(err, queue.ErrQuota) {
		parent, _, _ := strings.Cut(r.FromQueue, ";")
		place = parent + ";refused"
		err = lease.MoveTo(ctx, place)
	}
	if err == nil {
		r.countRefused(reason, place, "id", m.ID.String(), "label", m.Label)
	}
	return err
}

// buryDelivered keeps a broker's message whole, in its AMQP encoding. To reject it would be to lose it,
// at a broker whose queue has no dead-letter queue.
func (r *runner) buryDelivered(ctx context.Context, m *amqp.Message, reason error) error {
	encoded, err := m.MarshalBinary()
	if err != nil { // the library reads a few types that it cannot write
		encoded = fmt.Appendf(slices.Concat(m.Data...), "\n%+v\n%v\n%v\n%v", m.Properties, m.ApplicationProperties, m.Value, m.Sequence)
	}
	parts := slices.Collect(slices.Chunk(encoded, partSize))
	letters := make([]message.Message, max(len(parts), 1))
	for i, part := range parts {
		letters[i] = message.Message{Body: part, Encrypted: m.ApplicationProperties[keyEncrypted] == true}
	}
	for i := range letters {
		letters[i].Label = withReason(fmt.Sprintf("AMQP message, part %d of %d", i+1, len(letters)), reason.Error())
	}
	if err := r.bury(ctx, letters); err != nil {
		return err
	}
	r.countRefused(reason, r.deadLetter(), "id", cut(idOf(m), 200))
	return nil
}

func (r *runner) countRefused(reason error, place string, about ...any) {
	r.update(func(s *Status) { s.Refused, s.InFlight = s.Refused+1, s.InFlight-1 })
	r.log.Warn("a message cannot be bridged", append(about, "reason", reason.Error(), "kept_in", place)...)
}

// withReason appends the reason to a label. It shortens the reason first, and then the label.
func withReason(label, reason string) string {
	if label = cut(label, packet.MaxLabel-minReason-len(reasonMark)-2); label != "" {
		label += " "
	}
	label += reasonMark
	used, _ := wire.CountUTF16(label)
	return label + cut(strings.ReplaceAll(reason, reasonMark, ""), packet.MaxLabel-used-1) + "]"
}

// withoutReason undoes withReason, for a dead letter that was moved back to its queue.
func withoutReason(label string) string {
	if at := strings.LastIndex(label, reasonMark); at >= 0 && strings.HasSuffix(label, "]") {
		return strings.TrimSuffix(label[:at], " ")
	}
	return label
}

// cut makes text fit for a label, in at most so many UTF-16 units.
func cut(text string, units int) string {
	text = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
	for i, r := range text {
		if units -= utf16.RuneLen(r); units < 0 {
			return text[:i]
		}
	}
	return text
}
