package srmp

import (
	"bytes"
	"fmt"
	"net/url"
	"strings"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

// OrderQueuePath is where a host takes its stream receipts (MC-MQSRM 3.1.7.2.4).
const OrderQueuePath = "/MSMQ/PRIVATE$/" + packet.OrderQueueName

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func isURL(s string) bool { return hasPrefixFold(s, "http://") || hasPrefixFold(s, "https://") }

// Carries reports whether a message came over SRMP or is to leave over it.
func Carries(m *packet.UserMessage) bool {
	name := m.User.DestinationQueue.Direct
	return m.User.ViaHTTP && len(name) >= 8 && name[:8].EqualFold("http")
}

var uriEscaper = strings.NewReplacer("%", "%25", " ", "%20", "#", "%23")

// uriOf returns a format name as an envelope has it. The spellings of an HTTP name give one URL, letter case
// apart, since a receiver keeps a stream for each.
func uriOf(name packet.FormatName) string {
	if !name.Protocol.IsHTTP() {
		return msmqPrefix + name.String()
	}
	bare := packet.FormatName{Kind: name.Kind, Protocol: name.Protocol, Host: name.Host, Port: name.Port, Path: name.Path}
	if bare.Port == DefaultPort(name.Protocol) {
		bare.Port = 0
	}
	_, rest, _ := strings.Cut(bare.String(), ":")
	return strings.ToLower(name.Protocol.String()) + ":" + uriEscaper.Replace(rest)
}

// DefaultPort returns the port of HTTP or HTTPS.
func DefaultPort(p packet.Protocol) uint16 {
	if p == packet.ProtocolHTTPS {
		return 443
	}
	return 80
}

// unescape leaves a percent sign that starts no escape as it is.
func unescape(uri string) string {
	if plain, err := url.PathUnescape(uri); err == nil {
		return plain
	}
	return uri
}

// directQueue keeps a URL's spelling. Whether it names a queue is for the queue manager to say.
func directQueue(uri string) packet.Queue {
	return packet.Queue{Type: packet.QueueDirect, Direct: wire.EncodeUTF16(unescape(uri))}
}

// nameOf is the reverse of uriOf.
func nameOf(uri string) (packet.FormatName, error) {
	if isURL(uri) {
		return packet.ParseFormatName("DIRECT=" + unescape(uri))
	}
	return packet.ParseFormatName(strings.TrimPrefix(uri, msmqPrefix))
}

// OrderQueue returns the name of the order queue on the host of a URL that takes stream receipts.
func OrderQueue(receiptsTo string) (packet.FormatName, error) {
	u, err := url.Parse(receiptsTo)
	if err != nil || !isURL(receiptsTo) {
		return packet.FormatName{}, fmt.Errorf("%.200q is not an HTTP or HTTPS URL", receiptsTo)
	}
	// The backslashes are what packet.UserMessage.TxAck knows an order queue by.
	return packet.ParseFormatName("DIRECT=" + u.Scheme + "://" + u.Host + `/msmq\private$\` + packet.OrderQueueName)
}

// Receipts are the URLs in an envelope for which the binary headers have no field. They follow the last
// header of the packet, and so are stored with it.
type Receipts struct {
	// Stream is where stream receipts go: <sendReceiptsTo> of a stream message, and <to> of such a receipt.
	Stream string
	// Commitment is where commitment receipts go, if that is not the admin queue.
	Commitment string
}

const receiptsMark = "SRMP\x00"

// ReceiptsOf returns what Attach left in a message.
func ReceiptsOf(m *packet.UserMessage) Receipts {
	urls, found := bytes.CutPrefix(m.Unparsed, []byte(receiptsMark))
	if !found || !Carries(m) {
		return Receipts{}
	}
	stream, rest, _ := strings.Cut(string(urls), "\x00")
	return Receipts{stream, strings.TrimRight(rest, "\x00")}
}

// Attach stores the URLs in a message, and marks it as one of SRMP.
func (r Receipts) Attach(m *packet.UserMessage) {
	if m.User.ViaHTTP, m.Unparsed = true, nil; r != (Receipts{}) {
		m.Unparsed = wire.AppendPadding([]byte(receiptsMark+r.Stream+"\x00"+r.Commitment), 0)
	}
}

// AdminQueue returns the queue that takes a message's acknowledgment of a class.
func AdminQueue(m *packet.UserMessage, class packet.Class) packet.Queue {
	if other := ReceiptsOf(m).Commitment; other != "" && class != packet.ClassAckReachQueue {
		return directQueue(other)
	}
	return m.User.AdminQueue
}

// StreamReceipt returns the packet of a stream receipt, or a final one, about a stream from a queue manager.
// The caller sets SourceQueueManager, MessageID and SentTime.
func StreamReceipt(ack packet.TxAck, sender wire.GUID, receiptsTo string) (packet.UserMessage, error) {
	to, err := OrderQueue(receiptsTo)
	if err != nil {
		return packet.UserMessage{}, err
	}
	m := ack.Message(to)
	m.User.QueueManagerAddress, m.Properties.HashAlgorithm = sender, 0
	Receipts{Stream: receiptsTo}.Attach(&m)
	return m, nil
}
