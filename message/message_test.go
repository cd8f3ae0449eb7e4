package message_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/internal/testenv"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

func ExampleMessage_AppendJSON() {
	var m message.Message
	if err := json.Unmarshal([]byte(`{"label": "greeting", "text": "hello", "time_to_be_received": "90s"}`), &m); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", m.AppendJSON(nil))
	// Output:
	// {"class":"normal","delivery":"recoverable","priority":3,"label":"greeting","time_to_be_received":90,"body_base64":"aGVsbG8=","text":"hello"}
}

func TestTheWindowsMessageAsJSON(t *testing.T) {
	var (
		p packet.UserMessage
		m message.Message
	)
	require.NoError(t, p.Decode(testenv.Shared(t, "windows/7-user-message.bin"), nil))
	m.FromPacket(&p)
	m.Body = m.Body[:6]
	require.JSONEq(t, `{"id":"557358d1-9150-9595-4997-b6e611ea26c6\\2286","class":"normal","delivery":"express","priority":3,
		"label":"mqsender label","destination":"DIRECT=OS:a04bm02\\q","ack":"full-reach-queue,full-receive",
		"time_to_reach_queue":345600,"sent_time":"2013-10-04T23:03:40Z","sender_sid":"S-1-5-21-3181267629-1039849782-3663111779-1000",
		"body_type":8,"body_base64":"YQBhAGEA","text":"aaa"}`, string(m.AppendJSON(nil)))
}

func TestAMessageSurvivesItsPacket(t *testing.T) {
	var m message.Message // reused, so that anything left over from the last message shows
	rapid.Check(t, func(t *rapid.T) {
		g := fuzz.NewGenerator(rapid.Uint64().Draw(t, "seed"))
		p := g.UserMessage()
		var fresh, back message.Message
		fresh.FromPacket(&p)
		m.FromPacket(&p)
		require.Equal(t, fresh, m)
		require.Zero(t, testing.AllocsPerRun(2, func() { m.FromPacket(&p) }))

		// Fill a packet that has other content, but the parts that a queue manager would set.
		fresh.Signed, fresh.Encrypted, fresh.Sealed, fresh.SenderCertificate = len(p.MultiQueue.Signature) > 0, false, false, ""
		other := g.UserMessage()
		other.User, other.MultiQueue, other.HasMultiQueue = p.User, p.MultiQueue, p.HasMultiQueue
		other.User.TimeToBeReceived, other.User.Journal, other.User.Recoverable = 5, !p.User.Journal, !p.User.Recoverable
		other.Transaction.TxSequenceID, other.Transaction.TxSequenceNumber = p.Transaction.TxSequenceID, p.Transaction.TxSequenceNumber
		require.NoError(t, fresh.ToPacket(&other))
		require.Zero(t, testing.AllocsPerRun(2, func() { _ = fresh.ToPacket(&other) }))
		require.NoError(t, other.Decode(fuzz.Encode(&other), nil))
		back.FromPacket(&other)
		require.Equal(t, fresh, back)
	})
}

func TestToPacketDefaults(t *testing.T) {
	var p packet.UserMessage
	require.NoError(t, new(message.Message).ToPacket(&p))
	require.Equal(t, packet.BaseHeader{Priority: 3, TimeToReachQueue: packet.Forever}, p.Base)
	require.Equal(t, packet.UserHeader{Recoverable: true, TimeToBeReceived: packet.Forever}, p.User)

	m := message.Message{Delivery: message.Transactional, Priority: message.PriorityOf(7), DeadLetter: true, TimeToReachQueue: 1001 * time.Millisecond}
	require.NoError(t, m.ToPacket(&p))
	require.Equal(t, packet.BaseHeader{Priority: 0, TimeToReachQueue: 2}, p.Base)
	require.True(t, p.HasTransaction && p.Transaction.FinalAck)
}

func TestToPacketNamesTheLimit(t *testing.T) {
	for want, m := range map[string]message.Message{
		"250 UTF-16 units, and the limit is 249": {Label: strings.Repeat("😀", 125)},
		"the limit is 4194304":                   {Body: make([]byte, packet.MaxSize)},
		"priority 256 is outside 0 to 7":         {Priority: message.PriorityOf(256)},
		"priority -1":                            {Priority: message.PriorityOf(-1)},
		"not valid UTF-8":                        {Label: "\xff"},
		"null character":                         {Label: "a\x00"},
		"delivery 3":                             {Delivery: 3},
		"without encryption":                     {Encrypted: true},
		"time to reach the queue is -1s":         {TimeToReachQueue: -time.Second},
		"up to 4294967294 seconds":               {TimeToBeReceived: packet.Forever * time.Second},
		"sender SID":                             {SenderSID: "alice"},
	} {
		require.ErrorContains(t, m.ToPacket(new(packet.UserMessage)), want)
	}
}

func TestEveryFieldSurvivesJSON(t *testing.T) {
	id, when := packet.MessageID{Source: wire.GUID{1}, Ordinal: 1 << 31}, time.Unix(1_700_000_000, 5).UTC()
	m := message.Message{
		ID: id, CorrelationID: id, Class: packet.ClassNackQPurged, Delivery: message.Transactional, Priority: message.PriorityOf(0),
		Label: "lone \xed\xa0\xbd, paired 😀", Body: []byte{0xFF}, Extension: []byte{1}, BodyType: 8, AppSpecific: 1<<32 - 1,
		Destination: `a\b`, AdminQueue: "b", ResponseQueue: "c", Destinations: []string{"d", "e"},
		Ack: packet.AckArrival, Journal: true, DeadLetter: true, Trace: true, ReportQueue: wire.GUID{2},
		TimeToReachQueue: message.NoTime, TimeToBeReceived: time.Hour, SentTime: when, ConnectorType: wire.GUID{3},
		SenderSID: "S-1-5", Signed: true, SenderCertificate: "ab", Sign: true, SignAs: "3.0", Encrypted: true, Sealed: true,
		TransactionID: 4, FirstInTransaction: true, LastInTransaction: true,
		SequenceID: 1<<64 - 1, SequenceNumber: 5, LookupID: 1<<64 - 2, ArrivedTime: when, Retries: 6, Authenticated: true,
		Origin: netip.MustParseAddr("fe80::1%eth0"),
	}
	for field, value := range reflect.ValueOf(m).Fields() {
		require.False(t, value.IsZero(), "give %s a value here", field.Name)
	}
	data, err := json.Marshal(m)
	require.NoError(t, err)
	require.Contains(t, string(data), `"label":"lone \ud83d, paired 😀"`)
	require.Contains(t, string(data), `"lookup_id":"18446744073709551614"`)
	require.NotContains(t, string(data), `"text"`)
	var back message.Message
	require.NoError(t, json.Unmarshal(data, &back))
	require.Equal(t, m, back)
	require.Zero(t, testing.AllocsPerRun(2, func() { data = m.AppendJSON(data[:0]) }))

	clone := m.Clone()
	m.Body[0], m.Extension[0], m.Destinations[0] = 0, 0, ""
	require.Equal(t, back, clone)
}

func TestTextIsSafeAndReadsBackWithTheStandardLibrary(t *testing.T) {
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"plain ascii text ", `"`, `\`, "/", "\b\f\n\r\t", "\x00", "\x1f", "\x7f", "\u009b", "\u2028", "\u202e", strings.Repeat("😀.", 200), strings.Repeat(`"a`, 99),
	}))
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), "")
		m := message.Message{Label: text, BodyType: rapid.SampledFrom([]uint32{0, 8, 31}).Draw(t, "type")}
		m.SetText(text)
		got, ok := m.Text()
		require.True(t, ok)
		require.Equal(t, text, got)

		data := m.AppendJSON(nil)
		require.Equal(t, terminal.Escape(string(data)), string(data))
		var standard struct{ Label, Text string }
		require.NoError(t, json.Unmarshal(data, &standard))
		require.Equal(t, []string{text, text}, []string{standard.Label, standard.Text})

		var back message.Message
		data, err := json.Marshal(map[string]any{"text": text, "body_type": m.BodyType})
		require.NoError(t, err)
		require.NoError(t, back.UnmarshalJSON(data))
		require.Equal(t, string(m.Body), string(back.Body))
	})
}

func TestJSONAsPeopleWriteIt(t *testing.T) {
	var m message.Message
	require.NoError(t, m.UnmarshalJSON([]byte("\uFEFF"+`{"text":"no", "body_base64":"eWVz", "label":"\uD83D\uDE00\/", "id":null,
		"delivery":"Express", "app_specific":-1, "lookup_id":7, "time_to_reach_queue":0.5}`+"\r\n")))
	require.Equal(t, message.Message{
		Body: []byte("yes"), Label: "😀/", Delivery: message.Express, AppSpecific: 1<<32 - 1, LookupID: 7, TimeToReachQueue: time.Second,
	}, m)
}

func TestBadJSONNamesTheField(t *testing.T) {
	for field, value := range map[string]string{
		"lable": `"x"`, "label": "1", "destination": "\"\xff\"", "destinations": "[1]", "priority": "8", "delivery": `"fast"`,
		"class": `"x"`, "id": `"x"`, "ack": `"x"`, "journal": `"yes"`, "body_base64": `"!"`, "body_type": "-1", "text": `"\ud800"`,
		"lookup_id": `"x"`, "app_specific": "4294967296", "sent_time": `"today"`, "origin": `"x"`,
		"time_to_reach_queue": `"soon"`, "time_to_be_received": "-2",
	} {
		m := message.Message{Label: "kept"}
		require.ErrorContains(t, m.UnmarshalJSON(fmt.Appendf(nil, `{"retries":1,%q:%s}`, field, value)), `field "`+field+`"`)
		require.Equal(t, message.Message{Label: "kept"}, m)
	}
	require.EqualError(t, new(message.Message).UnmarshalJSON([]byte("[]")), "a message must be a JSON object: cannot be the JSON array")
}
