// Command bench writes a large healthy capture to standard output, for captures/bench.sh.
//
// Four senders take turns to send 32 recoverable messages with 1 KiB bodies, in segments of 1,460 bytes.
// Each opens a new session before its count would wrap. With -connections, each session carries one message instead.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/packet"
)

const (
	senders, batch    = 4, 32
	batchesPerSession = 65535 / batch
	pcapHeader        = 24
)

func main() {
	size := flag.Int64("bytes", 1e9, "the size to reach")
	connections := flag.Int("connections", 0, "write this many short sessions instead")
	hosts := flag.Int("hosts", 1, "with -connections: the senders that take turns")
	unclosed := flag.Bool("unclosed", false, "with -connections: leave out each close")
	flag.Parse()
	w := captures.NewWorld()
	w.Spacing = 12 * time.Microsecond
	out, written := bufio.NewWriterSize(os.Stdout, 1<<20), int64(0)
	drain := func() {
		n, _ := out.Write(w.Pcap()[min(written, pcapHeader):]) // Flush reports any error.
		written, w.Segments = written+int64(n), nil
	}
	if *connections > 0 {
		for i := range *connections {
			if sender := w.ShortSession(i, *hosts); !*unclosed {
				sender.Close()
			}
			drain()
		}
	} else {
		for round := longSessions(w); written < *size; drain() {
			round()
		}
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}

// longSessions returns what plays a batch from each sender.
func longSessions(w *captures.World) func() {
	var hosts [senders]*script.Host
	var sessions [senders]*script.Peer
	for i := range hosts {
		hosts[i] = w.Host(fmt.Sprintf("192.0.2.%d", 101+i), fmt.Sprintf("5a0b7c1e-3d42-4f60-9b18-%012d", i))
	}
	body := bytes.Repeat([]byte("Pack my box with five dozen jugs"), 32)
	round := 0
	return func() {
		for i, host := range hosts {
			if round%batchesPerSession == 0 {
				if round > 0 {
					sessions[i].Close()
				}
				sessions[i], _ = host.Session(w.Depot)
			}
			messages := make([]*packet.UserMessage, batch)
			for k := range messages {
				messages[k] = script.Recoverable(host.Message(w.Depot.Queue("orders"), fmt.Sprint("order ", host.Ordinal+1), body))
			}
			sessions[i].Deliver(messages...)
		}
		round++
	}
}
