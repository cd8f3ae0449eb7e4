package engine

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// Draft is messages for one destination, checked and laid out as packets, but not yet numbered.
type Draft struct {
	copies []copies            // one for each queue that the destination names
	admins []packet.FormatName // the admin queues that the messages name
	count  int
	// unprotected lists the messages that are yet to be signed or encrypted.
	unprotected []protection

	key         string
	fingerprint uint32
}

// copies are a draft's packets for one queue.
type copies struct {
	to      packet.FormatName
	packets []packet.UserMessage
	secrets []string // see secret
}

// Draft prepares messages for Submit, and keeps aliasing their bodies. It needs no lock.
func (e *Engine) Draft(destination string, messages []message.Message, key string) (*Draft, error) {
	return e.DraftResolved(destination, nil, messages, key)
}

// DraftResolved is Draft for what a directory made of the destination. Nil leaves that as it is.
func (e *Engine) DraftResolved(destination string, resolved *Resolved, messages []message.Message, key string) (*Draft, error) {
	r, err := e.complete(destination, resolved)
	if err != nil {
		return nil, err
	}
	d := &Draft{count: len(messages), key: key}
	messages = d.noteProtection(messages)
	for _, name := range r.Queues {
		c := copies{to: name, packets: make([]packet.UserMessage, len(messages))}
		var queues packet.UserHeader
		for i := range messages {
			m, p := &messages[i], &c.packets[i]
			if i == 0 || m.AdminQueue != messages[i-1].AdminQueue || m.ResponseQueue != messages[i-1].ResponseQueue {
				if queues, err = e.address(d, name, r.Managers[name.GUID], m); err != nil {
					return nil, err
				}
			}
			if err := layOut(m, p, &queues, r.Listed); err != nil {
				if len(messages) > 1 {
					return nil, invalid("message %d: %w", i+1, err)
				}
				return nil, invalid("%w", err)
			}
		}
		d.copies = append(d.copies, c)
	}
	if key != "" {
		d.fingerprint = crc32.ChecksumIEEE([]byte(fold(destination)))
		for i := range messages {
			d.fingerprint = crc32.Update(d.fingerprint, crc32.IEEETable, messages[i].Body)
			d.fingerprint = crc32.Update(d.fingerprint, crc32.IEEETable, []byte(messages[i].Label+"\x00"))
		}
	}
	return d, e.markForHTTP(d)
}

// maxDestinations bounds a multiple-element format name. Each copy lists them all.
const maxDestinations = 1_000

// complete checks a destination's queues, and leaves Listed empty where a message needs no list.
func (e *Engine) complete(destination string, resolved *Resolved) (r Resolved, err error) {
	if resolved != nil {
		r = *resolved
	} else if r.Queues, err = parseNames(destination); err != nil {
		return r, err
	}
	if r.Queues, err = e.distinct(r.Queues); err != nil {
		return r, err
	}
	if slices.ContainsFunc(r.Listed, func(name packet.FormatName) bool { return name.Kind == packet.FormatDistributionList }) {
		for i, name := range r.Listed {
			r.Listed[i] = e.portable(name)
		}
	} else if r.Listed = r.Queues; len(r.Queues) == 1 {
		r.Listed = nil
	}
	return r, nil
}

// distinct returns each queue of a destination once.
func (e *Engine) distinct(names []packet.FormatName) ([]packet.FormatName, error) {
	if len(names) > maxDestinations {
		return nil, invalid("the destination names %d queues, and the limit is %d", len(names), maxDestinations)
	}
	for i, name := range names {
		if err := checkSendable(name); err != nil {
			return nil, err
		}
		// One outgoing queue must use one spelling, since a receiver keeps a sequence for each.
		if strings.Contains(name.Host, ":") {
			name.Host = hostKey(name.Host)
		}
		names[i] = e.portable(name)
	}
	if len(names) == 1 {
		return names, nil
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name packet.FormatName) bool {
		repeated := seen[name.Key()]
		seen[name.Key()] = true
		return repeated
	}), nil
}

// address returns a header with a message's three queues.
func (e *Engine) address(d *Draft, to packet.FormatName, manager wire.GUID, m *message.Message) (packet.UserHeader, error) {
	h := packet.UserHeader{SourceQueueManager: e.id, QueueManagerAddress: manager}
	if err := h.SetDestination(to); err != nil {
		return h, invalid("destination: %w", err)
	}
	if m.AdminQueue != "" {
		name, err := parseName(m.AdminQueue)
		if err == nil {
			err = checkSendable(name)
		}
		if err == nil {
			err = h.SetAdmin(e.portable(name))
		}
		if err != nil {
			return h, invalid("admin queue: %w", err)
		}
		if !slices.Contains(d.admins[max(len(d.admins)-8, 0):], name) {
			d.admins = append(d.admins, name)
		}
	}
	if m.ResponseQueue != "" {
		name, err := parseName(m.ResponseQueue)
		if err == nil {
			err = h.SetResponse(e.portable(name))
		}
		if err != nil {
			return h, invalid("response queue: %w", err)
		}
	}
	return h, nil
}

func layOut(m *message.Message, p *packet.UserMessage, queues *packet.UserHeader, all []packet.FormatName) error {
	switch {
	case m.Ack != 0 && m.AdminQueue == "":
		return errors.New("acknowledgments need an admin queue to go to")
	case m.Class != packet.ClassNormal && m.ConnectorType.IsZero():
		return fmt.Errorf("only a connector application may set the class %s, and it must give its connector type", m.Class)
	case m.Trace && m.ReportQueue.IsZero():
		return errors.New("tracing needs a report queue")
	}
	if err := m.ToPacket(p); err != nil {
		return err
	}
	u := &p.User
	u.SourceQueueManager, u.QueueManagerAddress = queues.SourceQueueManager, queues.QueueManagerAddress
	u.DestinationQueue, u.AdminQueue, u.ResponseQueue = queues.DestinationQueue, queues.AdminQueue, queues.ResponseQueue
	if len(all) > 0 {
		if err := p.SetDestinations(all); err != nil {
			return err
		}
	}
	if size := p.Size(); size > packet.MaxSize {
		return fmt.Errorf("with its headers the message has %d bytes, and MSMQ's limit is %d (4 MB)", size, packet.MaxSize)
	}
	return nil
}
