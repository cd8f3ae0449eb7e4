package packet

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/msmq/msmq/wire"
)

// Class says whether a message is an application's, a report or an acknowledgment (MS-MQMQ 2.2.18.1.6).
type Class uint16

// The classes that the specification names. [Class.Explain] gives their meanings.
const (
	ClassNormal                        Class = 0x0000
	ClassReport                        Class = 0x0001
	ClassAckReachQueue                 Class = 0x0002
	ClassOrderAck                      Class = 0x00FF
	ClassAckReceive                    Class = 0x4000
	ClassNackBadDstQ                   Class = 0x8000
	ClassNackDeleted                   Class = 0x8001
	ClassNackReachQueueTimeout         Class = 0x8002
	ClassNackQExceedQuota              Class = 0x8003
	ClassNackAccessDenied              Class = 0x8004
	ClassNackHopCountExceeded          Class = 0x8005
	ClassNackBadSignature              Class = 0x8006
	ClassNackBadEncryption             Class = 0x8007
	ClassNackNotTransactionalQ         Class = 0x8009
	ClassNackNotTransactionalMsg       Class = 0x800A
	ClassNackUnsupportedCryptoProvider Class = 0x800B
	ClassNackQDeleted                  Class = 0xC000
	ClassNackQPurged                   Class = 0xC001
	ClassNackReceiveTimeout            Class = 0xC002
	ClassNackReceiveRejected           Class = 0xC004
)

var classes = map[Class]struct{ name, meaning string }{
	ClassNormal:                        {"normal", "an application's message"},
	ClassReport:                        {"report", "a report on the route of a traced message"},
	ClassAckReachQueue:                 {"ack_reach_queue", "the message reached its queue"},
	ClassOrderAck:                      {"order_ack", "the transactional message arrived in order"},
	ClassAckReceive:                    {"ack_receive", "an application received the message"},
	ClassNackBadDstQ:                   {"nack_bad_dst_q", "the destination queue does not exist"},
	ClassNackDeleted:                   {"nack_deleted", "the message was deleted before it reached its queue"},
	ClassNackReachQueueTimeout:         {"nack_reach_queue_timeout", "the message ran out of time before it reached its queue"},
	ClassNackQExceedQuota:              {"nack_q_exceed_quota", "the destination queue is full"},
	ClassNackAccessDenied:              {"nack_access_denied", "the sender may not send to the queue"},
	ClassNackHopCountExceeded:          {"nack_hop_count_exceeded", "the message passed too many routing servers"},
	ClassNackBadSignature:              {"nack_bad_signature", "the message's signature is missing or not valid"},
	ClassNackBadEncryption:             {"nack_bad_encryption", "the destination could not decrypt the message"},
	ClassNackNotTransactionalQ:         {"nack_not_transactional_q", "the message is transactional, and the queue is not"},
	ClassNackNotTransactionalMsg:       {"nack_not_transactional_msg", "the queue is transactional, and the message is not"},
	ClassNackUnsupportedCryptoProvider: {"nack_unsupported_crypto_provider", "the destination lacks the message's encryption provider"},
	ClassNackQDeleted:                  {"nack_q_deleted", "the queue was deleted before the message was received"},
	ClassNackQPurged:                   {"nack_q_purged", "the queue was purged before the message was received"},
	ClassNackReceiveTimeout:            {"nack_receive_timeout", "the message ran out of time in its queue before it was received"},
	ClassNackReceiveRejected:           {"nack_receive_rejected", "the receiving application rejected the message"},
}

var classFormat = func() *wire.Format {
	names := make(map[uint64]string, len(classes))
	for class, about := range classes {
		names[uint64(class)] = about.name
	}
	return &wire.Format{Kind: wire.KindHex, Names: names}
}()

// ParseClass reads what String returns in any letter case, with or without MQMSG_CLASS_, or a number.
func ParseClass(s string) (Class, error) {
	name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "mqmsg_class_")
	for class, about := range classes {
		if about.name == name {
			return class, nil
		}
	}
	number, err := strconv.ParseUint(name, 0, 16)
	if err != nil {
		return 0, fmt.Errorf("%.60q is not a message class such as normal, ack_reach_queue or 0x8000", s)
	}
	return Class(number), nil
}

// String returns the MQMSG_CLASS_ name in lower case, such as nack_bad_dst_q, or else the number, such as 0x8008.
func (c Class) String() string {
	if c == ClassNormal {
		return "normal"
	}
	return nameOf(classFormat.Names, uint64(c))
}

// Negative reports whether the class tells of a failure.
func (c Class) Negative() bool { return c&0x8000 != 0 }

// Explain says in plain words what the class means.
func (c Class) Explain() string {
	if about, ok := classes[c]; ok {
		return about.meaning
	}
	if c.Negative() {
		return "the message failed for a reason that the specification does not name"
	}
	return "a class that the specification does not name"
}

// MarshalText implements encoding.TextMarshaler.
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Class) UnmarshalText(text []byte) (err error) {
	*c, err = ParseClass(string(text))
	return err
}
