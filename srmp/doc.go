// Package srmp carries MSMQ messages over HTTP and HTTPS (MC-MQSRM, unicast).
//
// [Decode] turns the body of a request into a packet.UserMessage, and [Encode] does the reverse, so a queue
// manager keeps one form of message for both of its transports. Delivery and commitment receipts are messages
// of an acknowledgment class. A stream receipt is an OrderAck and a final stream receipt a FinalAck, whose
// QueueManagerAddress is the stream's sender.
//
// [Handler] receives requests and [Client] posts them. Neither stores or retries anything: package qm does.
// Both are safe for concurrent use.
package srmp

import "github.com/msmq/msmq/packet"

// Limits of a request.
const (
	MaxEnvelope = 1 << 20
	// MaxRequest leaves room for the largest message in base64.
	MaxRequest  = packet.MaxSize*3/2 + MaxEnvelope
	MaxDepth    = 32
	MaxElements = 4096
	MaxURL      = 2048

	maxAttributes = 64 // of an element, and namespace declarations in force
	maxParts      = 16
)

// MC-MQSRM 2.2.3.
const (
	soapSpace = "http://schemas.xmlsoap.org/soap/envelope/"
	pathSpace = "http://schemas.xmlsoap.org/rp/"
	srmpSpace = "http://schemas.xmlsoap.org/srmp/"
	msmqSpace = "msmq.namespace.xml"
)

const (
	// msmqPrefix stands before a label, and before a format name that is no URL.
	msmqPrefix = "MSMQ:"
	timeLayout = "20060102T150405"
	// never is 20380119T031407, which the examples give for no time limit.
	never = 1<<31 - 1
)
