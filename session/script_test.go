package session_test

import (
	"encoding/hex"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

var guids = map[string]wire.GUID{"null": {}, "US": ourID, "PEER": peerID, "OTHER": otherID}

// TestScripts plays the peer and the Endpoint of one Machine. In a script, a line at the margin is a step
// (see script.step) or a # comment, and the indented lines below it are what the Machine did.
func TestScripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			want := strings.ReplaceAll(string(text), "\r\n", "\n")
			s := &script{t: t, transcript: new(strings.Builder)}
			for line := range strings.Lines(want) {
				if !strings.HasPrefix(line, " ") {
					s.transcript.WriteString(line)
					if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
						s.step(words[0], words[1:])
					}
				}
			}
			got := s.transcript.String()
			for name, id := range guids {
				got = strings.ReplaceAll(got, id.String(), name)
			}
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
			} else {
				require.Equal(t, want, got)
			}
		})
	}
}

type script struct {
	t          *testing.T
	transcript *strings.Builder
	machine    *session.Machine
	now        time.Time
	quiet      bool
	told       struct{ ending, done bool }

	toSend     [][]byte
	sent       uint64
	stored     uint64
	take       int // of the next batch, if not negative
	takeErr    error
	openingErr error
}

// arguments are the words after a step: bare, or name=value.
type arguments []string

func (a arguments) has(word string) bool { return slices.Contains(a, word) }

func (a arguments) text(name, otherwise string) string {
	for _, word := range a {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return value
		}
	}
	return otherwise
}

func (a arguments) number(name string, otherwise int) int {
	n, err := strconv.ParseInt(a.text(name, strconv.Itoa(otherwise)), 0, 64)
	check(err)
	return int(n)
}

func (a arguments) header() packet.SessionHeader {
	return packet.SessionHeader{
		AckSequenceNumber: uint16(a.number("received", 0)), WindowSize: uint16(a.number("window", 64)),
		RecoverableMsgAckSeqNumber: uint16(a.number("base", 0)), RecoverableMsgAckFlags: uint32(a.number("flags", 0)),
		UserMsgSequenceNumber: uint16(a.number("sent", 0)), RecoverableMsgSeqNumber: uint16(a.number("sent-recoverable", 0)),
	}
}

// packet is the bytes of one thing that the peer sends.
func (a arguments) packet() []byte {
	switch a[0] {
	case "establish":
		return encode(packet.EstablishConnection{
			ClientGUID: guids[a.text("client", "PEER")], ServerGUID: guids[a.text("server", "null")],
			Refused: a.has("refused"), NoPing: !a.has("pinged"), TimeStamp: 77,
		})
	case "parameters":
		return encode(packet.ConnectionParameters{
			Refused: a.has("refused"), WindowSize: uint16(a.number("window", 64)),
			AckTimeout: uint32(a.number("timeout", 20_000)), RecoverableAckTimeout: 500,
		})
	case "ack":
		return encode(a.header())
	case "hex":
		raw, err := hex.DecodeString(a[1])
		check(err)
		return raw
	}
	m := newMessage(a.number("size", 4), a[0] == "recoverable")
	m.Session, m.HasSession = a.header(), a.has("with-ack")
	raw := encode(m)
	return raw[a.number("from", 0):a.number("to", len(raw))]
}

// packets reads a list joined by "+".
func (a arguments) packets() (packets [][]byte) {
	for part := range strings.SplitSeq(strings.Join(a, " "), "+") {
		one := arguments(strings.Fields(part))
		packets = append(packets, slices.Repeat([][]byte{one.packet()}, one.number("count", 1))...)
	}
	return packets
}

func (s *script) step(verb string, a arguments) {
	switch verb {
	case "quietly":
		s.quiet = true
		s.step(a[0], a[1:])
		s.quiet = false
	case "acceptor", "initiator", "open":
		s.begin(verb, a)
	case "in": // one read
		feed(s.machine, s.now, slices.Concat(a.packets()...))
	case "eof":
		s.machine.ReceivedEOF(s.now)
	case "send":
		s.toSend = append(s.toSend, a.packets()...)
	case "in-and-send":
		s.toSend = append(s.toSend, a.packets()...)
		s.step("in", a)
	case "stored":
		s.stored = uint64(a.number("count", 0))
	case "take":
		if s.take = a.number("count", 0); a.has("full") {
			s.takeErr = errors.New("disk full")
		}
	case "close":
		s.machine.Close(s.now, nil)
	case "advance":
		span, err := time.ParseDuration(a[0])
		require.NoError(s.t, err)
		end := s.now.Add(span)
		for when, ok := s.machine.Deadline(); ok && !when.After(end); when, ok = s.machine.Deadline() {
			s.now = when
			s.machine.Expire(when)
			s.output()
		}
		s.now = end
		s.machine.Expire(end)
	default:
		s.t.Fatalf("unknown step %q", verb)
	}
	s.output()
}

func (s *script) begin(verb string, a arguments) {
	*s = script{t: s.t, transcript: s.transcript, now: epoch, take: -1}
	config := session.Config{ID: ourID, Server: guids[a.text("server", "null")], Refuse: a.has("refuse"), Window: uint16(a.number("our-window", 0))}
	if a.has("unwelcome") {
		s.openingErr = errors.New("not welcome")
	}
	if verb == "initiator" {
		s.machine = session.NewInitiator(s.now, config, s)
		return
	}
	s.machine = session.NewAcceptor(s.now, config, s)
	if verb == "open" {
		s.step("quietly", append(arguments{"in", "establish", "+", "parameters"}, a...))
	}
}

func (s *script) log(format string, values ...any) {
	if !s.quiet {
		fmt.Fprintf(s.transcript, "  "+format+"\n", values...)
	}
}

func (s *script) output() {
	var lines []string
	for data := s.machine.Output(s.now, nil); len(data) > 0; data = s.machine.Output(s.now, nil) {
		for _, p := range decodeAll(s.t, data) {
			lines = append(lines, describe(&p))
		}
	}
	for len(lines) > 0 {
		same := 1
		for same < len(lines) && lines[same] == lines[0] {
			same++
		}
		s.log("out %s", strings.TrimSuffix(fmt.Sprintf("%s count=%d", lines[0], same), " count=1"))
		lines = lines[same:]
	}
	if err := s.machine.Err(); err != nil && !s.told.ending {
		s.told.ending = true
		s.log("closing at %v: %v", s.now.Sub(epoch), err)
	}
	if s.machine.Done() && !s.told.done {
		s.told.done = true
		s.log("done at %v", s.now.Sub(epoch))
	}
}

func describe(p *packet.Packet) string {
	header := func(h packet.SessionHeader) string {
		return fmt.Sprintf("ack received=%d base=%d flags=%#x sent=%d sent-recoverable=%d window=%d", h.AckSequenceNumber,
			h.RecoverableMsgAckSeqNumber, h.RecoverableMsgAckFlags, h.UserMsgSequenceNumber, h.RecoverableMsgSeqNumber, h.WindowSize)
	}
	switch p.Kind {
	case packet.KindEstablish:
		return fmt.Sprintf("establish %+v", p.Establish)
	case packet.KindParameters:
		return fmt.Sprintf("parameters %+v", p.Parameters)
	case packet.KindSessionAck:
		return header(p.Ack)
	}
	kind := map[bool]string{false: "express", true: "recoverable"}[p.Message.User.Recoverable]
	if p.Message.HasSession {
		return kind + " with-" + header(p.Message.Session)
	}
	return kind
}

func (s *script) Opened(_ time.Time, peer wire.GUID) error {
	s.log("opened with %v", peer)
	return s.openingErr
}

func (s *script) Deliver(_ time.Time, batch []session.Message) (int, error) {
	for _, m := range batch[:min(len(batch), 4)] {
		require.False(s.t, m.HasSession)
		require.Equal(s.t, encode(&m.UserMessage), m.Raw)
	}
	s.log("deliver %d", len(batch))
	if s.take >= 0 {
		return s.take, s.takeErr
	}
	return len(batch), nil
}

func (s *script) Stored() uint64 { return s.stored }

func (s *script) Fill(_ time.Time, out *session.Outbox) {
	for ; len(s.toSend) > 0 && out.Room() > 0; s.toSend = s.toSend[1:] {
		s.sent++
		out.Add(s.toSend[0], session.Tag{Message: s.sent})
	}
}

func (s *script) Released(_ time.Time, tags []session.Tag) {
	var runs []string
	for len(tags) > 0 {
		n := 1
		for n < len(tags) && tags[n].Message == tags[n-1].Message+1 {
			n++
		}
		run := fmt.Sprint(tags[0].Message)
		if n > 1 {
			run += fmt.Sprint("-", tags[n-1].Message)
		}
		runs, tags = append(runs, run), tags[n:]
	}
	s.log("released %s", strings.Join(runs, " "))
}
