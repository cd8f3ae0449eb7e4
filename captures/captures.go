// Package captures holds the scripts of the generated captures in this folder.
package captures

//go:generate go run ./generate

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/diagnose"
)

// Scenario is a generated capture.
type Scenario struct {
	File string
	// Codes are all that diagnose must find in it.
	Codes []diagnose.Code
	// Play writes the traffic. Write turns it into the file, which is otherwise plain pcap.
	Play  func(*World)
	Write func(*script.Capture) []byte
}

// All returns the scenarios.
func All() []Scenario { return slices.Concat(features, oddities, failures, overHTTP) }

// Bytes returns the scenario's file.
func (s Scenario) Bytes() []byte {
	w := NewWorld()
	s.Play(w)
	if s.Write != nil {
		return s.Write(w.Capture)
	}
	if !strings.HasSuffix(s.File, ".gz") {
		return w.Pcap()
	}
	var file bytes.Buffer
	zipper := gzip.NewWriter(&file)
	script.Must(zipper.Write(w.Pcap()))
	zipper.Close()
	return file.Bytes()
}

// World is a capture with two queue managers: a shop that sends orders, and a depot that takes them.
type World struct {
	*script.Capture
	Shop, Depot *script.Host
}

// Sequence is the TxSequenceID that the shop uses.
const Sequence = 0x67c6c81800000001

// NewWorld returns a World in which nothing has happened.
func NewWorld() *World {
	c := script.New()
	return &World{c, c.Host("192.0.2.10", "5a0b7c1e-3d42-4f60-9b18-c2e4a6d80f13"), c.Host("192.0.2.20", "de9071b4-88a5-4c3f-a27d-6e1f0b5c9a24")}
}

// Order returns the shop's next message to the depot, an express one with a body as .NET writes it.
func (w *World) Order() *packet.UserMessage { return w.orderTo(w.Depot.Queue("orders")) }

func (w *World) orderTo(queue string) *packet.UserMessage {
	n := w.Shop.Ordinal + 1
	_, text, _ := body.Encode("xml", fmt.Appendf(nil, "%d boxes of screws", n))
	return w.Shop.Message(queue, fmt.Sprintf("order %d", n), text)
}

// Tx returns the shop's next message as a transactional one.
func (w *World) Tx(number uint32) *packet.UserMessage {
	return script.Transactional(w.Order(), Sequence, number)
}

// Session opens a session from the shop to the depot.
func (w *World) Session() (shop, depot *script.Peer) { return w.Shop.Session(w.Depot) }

// ShortSession plays the nth of many sessions to the depot, each with one recoverable message. The senders take turns.
// It returns the sender, for the caller to close.
func (w *World) ShortSession(n, senders int) *script.Peer {
	k := n % senders
	host := w.Host(fmt.Sprintf("10.%d.%d.%d", byte(k>>16), byte(k>>8), byte(k)), fmt.Sprintf("5a0b7c1e-3d42-4f60-9b18-%012d", k))
	host.Ordinal = uint32(n / senders)
	sender, _ := host.Session(w.Depot)
	sender.Deliver(script.Recoverable(host.Message(w.Depot.Queue("orders"), fmt.Sprint("order ", n+1), []byte("a box of screws"))))
	return sender
}
