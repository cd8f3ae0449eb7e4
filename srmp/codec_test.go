package srmp_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/srmp"
	"github.com/msmq/msmq/wire"
)

var sender = must(wire.ParseGUID("5a0b7c1e-3d42-4f60-9b18-c2e4a6d80f13"))

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// packetFor lays a message out as a queue manager would.
func packetFor(destination string, ordinal uint32, m message.Message) *packet.UserMessage {
	p := new(packet.UserMessage)
	must(0, m.ToPacket(p))
	p.User.SourceQueueManager, p.User.MessageID, p.User.SentTime = sender, ordinal, uint32(time.Now().Unix())
	must(0, p.User.SetDestination(must(packet.ParseFormatName(destination))))
	if m.AdminQueue != "" {
		must(0, p.User.SetAdmin(must(packet.ParseFormatName(m.AdminQueue))))
	}
	if m.ResponseQueue != "" {
		must(0, p.User.SetResponse(must(packet.ParseFormatName(m.ResponseQueue))))
	}
	return p
}

func requestFor(queue string, ordinal uint32, m message.Message) srmp.Request {
	return must(srmp.Encode(packetFor("DIRECT=HTTP://host/msmq/private$/"+queue, ordinal, m)))
}

func decode(contentType string, content []byte) (*packet.UserMessage, error) {
	p := new(packet.UserMessage)
	return p, srmp.Decode(p, contentType, content, time.Now())
}

func asMessage(p *packet.UserMessage) (m message.Message) {
	m.FromPacket(p)
	return m
}

// everything has each property that SRMP carries.
var everything = message.Message{
	CorrelationID: packet.MessageID{Source: sender, Ordinal: 1 << 31}, Priority: message.PriorityOf(6),
	Label: " </action>&amp; ]]> \r\n\t'ü𝄞\" ", Body: []byte("\x00--MSMQ - SOAP boundary, 7--\r\n"), Extension: []byte{0, 255},
	BodyType: 8209, AppSpecific: 1<<32 - 1, ResponseQueue: `DIRECT=OS:host\private$\a <b>`, Journal: true, DeadLetter: true,
	TimeToReachQueue: time.Hour, TimeToBeReceived: 2 * time.Hour, ConnectorType: sender,
}

func TestEveryPropertySurvives(t *testing.T) {
	for _, delivery := range []message.Delivery{message.Express, message.Recoverable, message.Transactional} {
		for _, acks := range []packet.AckFlags{0, packet.AckArrival, packet.NackReceive, packet.AckArrival | packet.AckReceive | packet.NackReceive} {
			m := everything
			m.Delivery, m.Ack, m.AdminQueue, m.Trace = delivery, acks, "DIRECT=https://[::1]:8443/msmq/private$/a&b", true
			p := packetFor("DIRECT=http://host:81/msmq/private$/ü 100%25 #1?", 7, m)
			if p.HasTransaction {
				p.Transaction = packet.TransactionHeader{First: true, Last: true, TxSequenceID: 1<<63 + 5, TxSequenceNumber: 9, PreviousTxSequenceNumber: 4}
			}
			require.NoError(t, p.SetDestinations(must(packet.ParseFormatNames(`DIRECT=http://a/msmq/private$/x y,DIRECT=OS:b\private$\x y`))))
			require.NoError(t, srmp.Check(p))
			r := must(srmp.Encode(p))
			assert.Equal(t, asMessage(p), asMessage(must(decode(r.ContentType, r.Body))))
		}
	}
}

func TestTheSpellingsOfANameGiveOneURL(t *testing.T) {
	for _, name := range []string{`DIRECT=HTTPS://host/msmq/private$/q`, `direct=https:\\host:443\MSMQ\PRIVATE$\q`} {
		assert.Equal(t, "https://host/msmq/private$/q", must(srmp.Encode(packetFor(name, 1, message.Message{}))).URL)
	}
}

func TestAPrivateMessageIsNeverEncoded(t *testing.T) {
	p := packetFor("DIRECT=HTTP://host/msmq/q", 1, message.Message{})
	p.Properties.PrivacyLevel = packet.PrivacyAES
	_, err := srmp.Encode(p)
	assert.ErrorContains(t, err, "encrypted")
}

// envelopeOf returns the first part of a request.
func envelopeOf(r srmp.Request) string {
	text := string(r.Body)
	return text[strings.Index(text, "<se:Envelope") : strings.Index(text, "</se:Envelope>")+len("</se:Envelope>")]
}

func TestOrdinaryMIME(t *testing.T) {
	envelope := envelopeOf(requestFor("q", 1, message.Message{Label: "hello"}))
	for _, body := range []string{"", "line\r\n", "\r\n--edge-of-nothing\r\n\x00"} {
		for _, encoding := range []string{"binary", "BASE64"} {
			content := bytes.NewBufferString("a preamble\r\n")
			w := multipart.NewWriter(content)
			require.NoError(t, w.SetBoundary("edge"))
			must(io.WriteString(must(w.CreatePart(textproto.MIMEHeader{"Content-Type": {"text/xml"}})), "\uFEFF<?xml version='1.0'?>\n"+envelope))
			text := map[string]string{"binary": body, "BASE64": base64.StdEncoding.EncodeToString([]byte(body))}[encoding]
			must(io.WriteString(must(w.CreatePart(textproto.MIMEHeader{"content-id": {"<body@x>"}, "Content-Transfer-Encoding": {encoding}})), text))
			require.NoError(t, w.Close())
			m := asMessage(must(decode(mime.FormatMediaType("multipart/related", map[string]string{"boundary": "edge", "a": "b"}), content.Bytes())))
			assert.Equal(t, []string{"hello", body}, []string{m.Label, string(m.Body)})
		}
	}
}

func TestMalformedRequestsNameTheirFault(t *testing.T) {
	r := requestFor("q", 1, message.Message{Body: []byte("body")})
	good, envelope := string(r.Body), envelopeOf(r)
	with := func(old, replacement string) string { return strings.Replace(envelope, old, replacement, 1) }
	for want, content := range map[string]string{
		"DTD":                        `<!DOCTYPE a [<!ENTITY b "c">]>` + envelope,
		"not a reference":            with("MSMQ:", "&b;"),
		"nest deeper":                with("<se:Body>", strings.Repeat("<a>", 100_000)),
		"more than 4096 elements":    with("<se:Body>", strings.Repeat("<a/>", 5000)),
		"more than 64 attributes":    with("<se:Body", "<se:Body"+strings.Repeat(` a=""`, 65)),
		"the limit is 1048576":       envelope + strings.Repeat(" ", srmp.MaxEnvelope),
		"ends early":                 envelope[:len(envelope)-14],
		"not valid UTF-8":            with("MSMQ:", "\xff"),
		"U+0000":                     with("MSMQ:", "\x00"),
		"closed by another":          with("</to>", "</id>"),
		"not XML":                    "",
		"not a SOAP":                 "<Envelope/>",
		"lacks <to>":                 strings.NewReplacer("<to>", "<from>", "</to>", "</from>").Replace(envelope),
		"mustUnderstand":             with("</se:Header>", `<x se:mustUnderstand="1"/></se:Header>`),
		"occurs twice":               with("</se:Header>", `<properties/></se:Header>`),
		"a number from 0 to 7":       with("<Priority>3", "<Priority>8"),
		"uuid:ORDINAL@GUID":          with("uuid:1@", "uuid:4294967296@"),
		"a date":                     with("<sentAt>", "<sentAt>x"),
		"multicast is not supported": with("http://host/msmq/private$/q", "MSMQ:MULTICAST=234.1.1.1:8001"),
		"label too long":             with("MSMQ:", "MSMQ:"+strings.Repeat("x", 250)),
	} {
		_, err := decode("text/xml", []byte(content))
		assert.ErrorContains(t, err, want)
	}
	second := strings.Index(good, "</se:Envelope>") + len("</se:Envelope>--MSMQ - SOAP boundary, 1")
	for want, content := range map[string]string{
		"a MIME part is missing":  good[:second] + "--",
		`Content-Length of "5"`:   strings.Replace(good, "Length: 4\r", "Length: 5\r", 1),
		"lacks its two dashes":    strings.TrimSuffix(good, "--"),
		"does not occur":          envelope,
		"no place for further at": fmt.Sprint(strings.TrimSuffix(good, "--"), good[second:]),
	} {
		_, err := decode(r.ContentType, []byte(content))
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkDecode(b *testing.B) {
	r, p := requestFor("q", 1, message.Message{Body: make([]byte, 1024)}), new(packet.UserMessage)
	b.ReportAllocs()
	for b.Loop() {
		must(0, srmp.Decode(p, r.ContentType, r.Body, time.Time{}))
	}
}
