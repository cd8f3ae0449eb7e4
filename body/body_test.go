package body

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var _ = flag.Set("rapid.seed", "1801") // -rapid.seed=0 picks a random one

func TestActiveXBytes(t *testing.T) {
	for _, c := range []struct {
		format, text string
		bodyType     uint32
		body         string
	}{
		{"activex", "h€😀", 31, "h\x00\xAC\x20\x3D\xD8\x00\xDE"},
		{"activex-ascii", "hi", 30, "hi"},
		{"activex-bool", "true", 11, "\xFF"},
		{"activex-int8", "-2", 16, "\xFE"},
		{"activex-int16", "-2", 2, "\xFE\xFF"},
		{"activex-int32", "-2", 3, "\xFE\xFF\xFF\xFF"},
		{"activex-int64", "-2", 20, "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF"},
		{"activex-uint8", "254", 17, "\xFE"},
		{"activex-uint16", "65534", 18, "\xFE\xFF"},
		{"activex-uint32", "4294967294", 19, "\xFE\xFF\xFF\xFF"},
		{"activex-uint64", "18446744073709551614", 21, "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF"},
		{"activex-float32", "1.1", 4, "\xCD\xCC\x8C\x3F"},
		{"activex-float64", "-2", 5, "\x00\x00\x00\x00\x00\x00\x00\xC0"},
		{"activex-currency", "1.5", 6, "\x98\x3A\x00\x00\x00\x00\x00\x00"},
		{"activex-date", "9999-12-31T23:59:59.9999999", 7, "\xFF\x3F\x37\xF4\x75\x28\xCA\x2B"},
		{"activex-guid", "03020100-0504-0706-0809-0a0b0c0d0e0f", 72, "\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0A\x0B\x0C\x0D\x0E\x0F"},
		{"activex-bytes", "hi", 4113, "hi"},
	} {
		bodyType, body, err := Encode(c.format, []byte(c.text))
		require.NoError(t, err)
		assert.Equal(t, c.bodyType, bodyType, c.format)
		assert.Equal(t, []byte(c.body), body, c.format)
		assert.Equal(t, c.text, mustDecode(t, c.bodyType, []byte(c.body)).Text, c.format)
	}
}

func TestHealthyBodies(t *testing.T) {
	for _, c := range []struct {
		bodyType uint32
		body     string
		want     Decoded
	}{
		{0, "", Decoded{Format: Text}},
		{0, "\uFEFF{\"a\":1}", Decoded{Format: Text, Text: `{"a":1}`}},
		{0, "<3 you", Decoded{Format: Text, Text: "<3 you"}},
		{0, "\x89PNG", Decoded{Format: Bytes}},
		{0, "\x00\x00\x00\x00", Decoded{Format: Bytes}},
		{0, "\xFF\xFE<\x00a\x00/\x00>\x00", Decoded{Format: XML, Type: "a", Text: "<a/>"}},
		{0, "<string>a<![CDATA[&#1;<]]>&#66;</string>\x00\x00", Decoded{Format: XML, Type: "string", Text: "a&#1;<B"}},
		{8, "h\x00i\x00\x00\x00", Decoded{Format: ActiveX, Type: "string", Text: "hi"}},
		{11, "\xFF\xFF", Decoded{Format: ActiveX, Type: "bool", Text: "true"}},
		{30, "caf\xE9", Decoded{Format: ActiveX, Type: "ascii", Text: "caf\uFFFD"}},
		{4113, "\x00\x01\x02", Decoded{Format: Bytes}},
		{4113, `<?xml version="1.0"?><piece>`, Decoded{Format: Text, Text: `<?xml version="1.0"?><piece>`}},
		{68, "\x01\x02", Decoded{Format: Bytes}},
	} {
		assert.Equal(t, c.want, mustDecode(t, c.bodyType, []byte(c.body)), "%q", c.body)
	}
}

func TestUTF16OfASCIIBytesIsNotMistakenForASCII(t *testing.T) {
	for _, text := range []string{"你好", "ありがとうございます", "すぐに来てください", "════════════"} {
		assert.Equal(t, text, mustDecode(t, TypeString, mustEncode(t, "activex", text)).Text)
	}
}

func TestMismatchSaysWhatTheContentLooksLike(t *testing.T) {
	for _, c := range []struct {
		bodyType   uint32
		body, want string
	}{
		{768, "<a/>", "body type 768 means BinaryFormatter data, but the content looks like XML (body type 0)"},
		{768, `{"a":1}`, "JSON"},
		{768, "", "an empty body"},
		{768, "\x1F\x8B\x08\x00", "gzip data"},
		{768, string(singleton(7, "\x42\x02\x01")), "a WCF message (body type 4113)"},
		{0, string(stream("")), "BinaryFormatter data (body type 768)"},
		{0, "t\x00e\x00x\x00t\x00", "UTF-16 text (body type 31)"},
		{0, xmlProlog + "<a><b></a>", "a damaged or incomplete one: XML syntax error on line 2"},
		{0, xmlProlog + `<!DOCTYPE a [<!ENTITY e SYSTEM "other.xml">]><a>&e;</a>`, "DTD"},
		{0, xmlProlog + "<a>&#xZ;</a>", "bad character reference"},
		{31, "hello", "plain text (body type 0): UTF-16 cannot have the odd size 5"},
		{31, "this is eight-bit text", "plain text"},
		{3, "\x01\x02", "2 bytes of binary data: its size is 2, not 4"},
		{7, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF", "outside the years"},
	} {
		_, err := Decode(c.bodyType, []byte(c.body))
		assert.ErrorAs(t, err, new(*MismatchError))
		assert.ErrorContains(t, err, c.want)
	}
}

func TestXMLDepthLimit(t *testing.T) {
	nested := func(depth int) []byte {
		return []byte(xmlProlog + strings.Repeat("<a>", depth) + strings.Repeat("</a>", depth))
	}
	mustDecode(t, 0, nested(MaxDepth))
	_, err := Decode(0, nested(MaxDepth+1))
	assert.ErrorIs(t, err, ErrLimit)
}

func TestEncodeRefusesWhatWouldBeMisread(t *testing.T) {
	for _, c := range [][3]string{
		{"binary", "x", "choose from"},
		{"xml", "caf\xE9", "not UTF-8"},
		{"activex", "\uFEFFcaf\xE9", "not UTF-8"},
		{"xml-int32", "2147483648", "from -2147483648 to 2147483647"},
		{"activex-uint8", "-1", "from 0 to 255"},
		{"xml-float64", "1,5", "such as 1234.5"},
		{"xml-decimal", "", "a decimal"},
		{"activex-currency", "0.00001", "at most 4 decimals"},
		{"xml-date", "01/02/2026", "such as 2026-03-31"},
		{"activex-guid", "x", "a GUID"},
		{"activex-ascii", "é", "not ASCII"},
		{"xml-document", "hello", "the format xml sends text as a string"},
		{"xml-document", "<a/><b/>", "second root"},
		{"xml-document", "<a/>text", "outside the root"},
		{"xml-document", "<!DOCTYPE a><a/>", "DTD"},
		{"xml-document", `<string xmlns="urn:x"/>`, "namespace"},
		{"xml-document", `<Order><Note xsi:nil="true"/></Order>`, `line 1: the prefix "xsi" is not declared`},
		{"xml-document", "<a><b xmlns:p='urn:x'/>\n<p:c/></a>", `line 2: the prefix "p" is not declared`},
		{"xml-document", `<a x="1" x="2"/>`, `"x" occurs twice`},
		{"xml-document", `<a xmlns:p="urn:x" xmlns:q="urn:x" p:x="1" q:x="2"/>`, `"x" occurs twice`},
		{"xml-document", `<a x="1"y="2"/>`, "no space between"},
		{"xml-document", `<a x="&#zz;"/>`, "bad character reference"},
		{"xml-document", `<!-- a --><?xml version="1.0"?><a/>`, "must come first"},
	} {
		_, _, err := Encode(c[0], []byte(c[1]))
		assert.ErrorContains(t, err, c[2], "%s %q", c[0], c[1])
	}
}

func TestWellFormedDocumentsPassUnchanged(t *testing.T) {
	for _, document := range []string{
		`<?xml version="1.0"?><?xml-stylesheet href="a"?><p:a p:x='"' x="&#xA;'" xmlns:p="urn:x" xml:lang="en"><p:b/></p:a>`,
		`<a xmlns="urn:x" xmlns:p="urn:x" x="1" p:x="2" p="3"><b xmlns:p="urn:y"/><p:c/></a>`,
	} {
		assert.Equal(t, document, string(mustEncode(t, "xml-document", document)))
	}
}

func TestHelpNamesEveryFormat(t *testing.T) {
	for _, format := range Formats() {
		assert.Regexp(t, `\b`+format.Name[strings.Index(format.Name, "-")+1:]+`\b`, FormatsHelp)
		found, err := LookupFormat(strings.ToUpper(format.Name))
		require.NoError(t, err)
		assert.Equal(t, format.Summary, found.Summary)
	}
}

func TestAnyStringSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Filter(func(s string) bool { return !strings.HasPrefix(s, "\uFEFF") }).Draw(t, "text")
		bodyType, body, err := Encode("xml", []byte(text))
		require.NoError(t, err)
		decoded, err := Decode(bodyType, body)
		require.NoError(t, err)
		assert.Equal(t, text, decoded.Text)

		want := Headers{rapid.SampledFrom([]HeaderKind{NServiceBus, Rebus}).Draw(t, "kind"), []Header{{Key: text, Value: text}}}
		extension, err := EncodeHeaders(want)
		require.NoError(t, err)
		got, err := DecodeHeaders(extension)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
}

func TestOtherExtensionsAreNotHeaders(t *testing.T) {
	for _, extension := range []string{"", "\x01\x02", "{\xFF 16 byte GUID }", `{"count": 1}`, "<other/>"} {
		headers, err := DecodeHeaders([]byte(extension))
		assert.NoError(t, err)
		assert.Zero(t, headers)
	}
}

func TestDamagedHeaders(t *testing.T) {
	for extension, want := range map[string]string{
		"<ArrayOfHeaderInfo><HeaderInfo>":                      "unexpected EOF",
		"<ArrayOfHeaderInfo><HeaderInfo/></ArrayOfHeaderInfo>": "entry 1 is not a HeaderInfo with a Key",
		"<ArrayOfHeaderInfo>\xFF</ArrayOfHeaderInfo>":          "not UTF-8",
		`{"rbs2-msg-id": 1}`:                                   "not a string",
		`{"rbs2-msg-id": "1"`:                                  "not closed",
		`{"rbs2-msg-id": "1"}}`:                                "something follows",
	} {
		_, err := DecodeHeaders([]byte(extension))
		assert.ErrorContains(t, err, want)
	}
	_, err := EncodeHeaders(Headers{Rebus, []Header{{Key: "a"}, {Key: "a"}}})
	assert.ErrorContains(t, err, "twice")
}

func TestXMLInUTF16NeedsNoByteOrderMark(t *testing.T) {
	var content []byte
	for _, c := range []byte(`<?xml version="1.0" encoding="utf-16"?><string>hi</string>`) {
		content = append(content, c, 0)
	}
	assert.Equal(t, Decoded{Format: XML, Type: "string", Text: "hi"}, mustDecode(t, TypeNone, content))
}
