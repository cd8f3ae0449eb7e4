package body

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/msmq/msmq/internal/testenv"
)

func prefixed(text string) string { return string(binary.AppendUvarint(nil, uint64(len(text)))) + text }

func preamble(mode, encoding byte) string {
	return string([]byte{0, 1, 0, 1, mode, 2}) + prefixed("net.msmq://host/private/q") + string([]byte{3, encoding})
}

func singleton(encoding byte, envelope string) []byte {
	return []byte(preamble(nmfSingletonSized, encoding) + envelope)
}

func session(envelopes ...string) []byte {
	body := preamble(nmfSimplex, 8) + "\x0C"
	for _, envelope := range envelopes {
		body += "\x06" + prefixed(envelope)
	}
	return []byte(body + "\x07")
}

func TestBodiesFromWCF(t *testing.T) {
	for file, name := range map[string]string{"wcf-message.bin": "TestMessage", "wcf-empty-message.bin": ""} {
		body := testenv.Shared(t, "windows/"+file)
		assert.Equal(t, Decoded{
			Format: WCF, Type: "http://tempuri.org/ITestContract/Create", Via: "net.msmq://localhost/private/wcfQueue",
			Text: `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:a="http://www.w3.org/2005/08/addressing"><s:Header>` +
				`<a:Action s:mustUnderstand="1">http://tempuri.org/ITestContract/Create</a:Action>` +
				`<a:To s:mustUnderstand="1">net.msmq://localhost/private/wcfQueue</a:To></s:Header>` +
				`<s:Body><Create xmlns="http://tempuri.org/"><name>` + name + `</name></Create></s:Body></s:Envelope>`,
		}, mustDecode(t, TypeBytes, body))
		for size := 7; size < len(body); size++ {
			_, err := Decode(TypeBytes, body[:size])
			assert.ErrorContains(t, err, "damaged or incomplete", "cut to %d bytes", size)
		}
	}
}

func TestSessionStringsLastAcrossEnvelopes(t *testing.T) {
	body := session(prefixed(prefixed("first"))+"\x42\x01\x81", prefixed(prefixed("second"))+"\x42\x03\xAB\x01")
	assert.Equal(t, "<first>0</first>\n<second>first</second>", mustDecode(t, TypeBytes, body).Text)
}

func TestTextEnvelopes(t *testing.T) {
	for encoding, envelope := range map[byte]string{3: "<é/>", 4: "\x00<\x00\xE9\x00/\x00>", 5: "\xFF\xFE<\x00\xE9\x00/\x00>\x00"} {
		assert.Equal(t, "<é/>", mustDecode(t, TypeBytes, singleton(encoding, envelope)).Text)
	}
}

// These are the records that .NET's writer does not produce in TestAgainstDotNet.
func TestBinaryXMLRecords(t *testing.T) {
	for records, want := range map[string]string{
		"\x43\x02ab\x02\x0A\x04\x01":                         `<ab:Envelope xmlns="http://www.w3.org/2003/05/soap-envelope"></ab:Envelope>`,
		"\x77\x01e\x06\x00\x84\x07\x02ab\x08\xA8\x01":        `<z:e mustUnderstand="false" ab:Header=""></z:e>`,
		"\x5D\x0E\x25\x08\xBC\x08\x0E\x05\x01p\x01q\x86\x01": `<z:Body z:Header="i:Body" p:q="true"></z:Body>`,
		"\x40\x01e\xB3\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF":      `<e>18446744073709551615</e>`,
		"\x40\x01e\xBB\x04\x00\x00\x003\x002\x00":            `<e>32</e>`,
		"\x40\x03<a>\x02\x03-->\x01":                         `<&lt;a&gt;><!----&gt;--></&lt;a&gt;>`,
	} {
		assert.Equal(t, want, mustDecode(t, TypeBytes, singleton(7, records)).Text)
	}
}

func TestDamagedBinaryXML(t *testing.T) {
	for records, want := range map[string]string{
		"\x01":                              "no element is open",
		"\x42\x01\x01":                      "no string has the id 1",
		"\x42\xFF\xFF\xFF\xFF\x7F":          "more than 31 bits",
		"\x40\x01e\x9C\xFF\xFF\xFF\xFF":     "negative",
		"\x40\x01e\xA4\xA4":                 "record 0xA4",
		"\x40\x01e\x04\x01a\x81":            "record 0x81",
		"\x03\x40\x01e\x01\x81\xFF\xFF\x7F": "item type 0x81",
		"\x78":                              "unexpected record 0x78",
	} {
		_, err := Decode(TypeBytes, singleton(7, records))
		assert.ErrorContains(t, err, want)
	}
}

func TestBinaryXMLLimits(t *testing.T) {
	nested := func(depth int) []byte {
		return singleton(7, strings.Repeat("\x42\x02", depth)+strings.Repeat("\x01", depth))
	}
	mustDecode(t, TypeBytes, nested(MaxDepth))
	long := strings.Repeat("n", 50_000)
	for name, body := range map[string][]byte{
		"depth":           nested(MaxDepth + 1),
		"many strings":    session(prefixed(strings.Repeat("\x00", MaxStrings+1))),
		"repeated string": session(prefixed(prefixed(long)) + strings.Repeat("\xAA\x01", 50_000)),
		"repeated name":   singleton(7, "\x03\x40"+prefixed(long)+"\x01\xB5"+prefixed(long)),
	} {
		_, err := Decode(TypeBytes, body)
		assert.ErrorIs(t, err, ErrLimit, name)
	}
}
