package body

import (
	"bufio"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

const (
	sampleString = "héllo <&> \"😀\"\r\n\x01"
	sampleGUID   = "557358d1-9150-9595-4997-b6e611ea26c6"
)

// dotNet asks testdata/serializers.cs, which runs under Mono.
type dotNet func(t *testing.T, request, name string, data []byte) []byte

func startDotNet(t *testing.T) dotNet {
	compiler, mono := testenv.NeedProgram(t, "mcs"), testenv.NeedProgram(t, "mono")
	program := filepath.Join(t.TempDir(), "serializers.exe")
	output, err := exec.Command(compiler, "-codepage:utf8", "-out:"+program,
		"-r:System.Runtime.Serialization", "-r:System.ServiceModel", "testdata/serializers.cs").CombinedOutput()
	require.NoError(t, err, "%s", output)
	command := exec.Command(mono, program)
	requests, err := command.StdinPipe()
	require.NoError(t, err)
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		requests.Close()
		assert.NoError(t, command.Wait())
	})
	answers := bufio.NewReader(stdout)
	return func(t *testing.T, request, name string, data []byte) []byte {
		fmt.Fprintln(requests, request, name, base64.StdEncoding.EncodeToString(data))
		line, err := answers.ReadString('\n')
		require.NoError(t, err)
		answer, err := base64.StdEncoding.DecodeString(line)
		require.NoError(t, err)
		return answer
	}
}

func TestAgainstDotNet(t *testing.T) {
	ask := startDotNet(t)
	t.Run("it reads our XML", ask.readsOurXML)
	t.Run("we read its XML", ask.writesXML)
	t.Run("ActiveX values", ask.convertsActiveXValues)
	t.Run("headers", ask.exchangesHeaders)
	t.Run("BinaryFormatter", ask.writesBinary)
	t.Run("binary XML", ask.writesBinaryXML)
	t.Run("SOAP dictionary", ask.hasOurDictionary)
}

func mustDecode(t *testing.T, bodyType uint32, body []byte) Decoded {
	t.Helper()
	decoded, err := Decode(bodyType, body)
	require.NoError(t, err, "%.300q", body)
	return decoded
}

func mustEncode(t *testing.T, format, text string) []byte {
	t.Helper()
	_, body, err := Encode(format, []byte(text))
	require.NoError(t, err)
	return body
}

func (ask dotNet) readsOurXML(t *testing.T) {
	const order = `<Order><Number>7</Number><Lines><Line><Item>thé</Item></Line></Lines></Order>`
	for _, c := range [][4]string{
		{"xml", sampleString, "System.String", sampleString},
		{"xml", " \n", "System.String", " \n"},
		{"xml", "", "System.String", ""},
		{"xml-bool", "TRUE\r\n", "System.Boolean", "True"},
		{"xml-int8", "-128", "System.SByte", "-128"},
		{"xml-int16", "+7", "System.Int16", "7"},
		{"xml-int", "\uFEFF42\n", "System.Int32", "42"},
		{"xml-int64", "-9223372036854775808", "System.Int64", "-9223372036854775808"},
		{"xml-uint8", "255", "System.Byte", "255"},
		{"xml-uint16", "65535", "System.UInt16", "65535"},
		{"xml-uint32", "4294967295", "System.UInt32", "4294967295"},
		{"xml-uint64", "18446744073709551615", "System.UInt64", "18446744073709551615"},
		{"xml-float32", "-inf", "System.Single", "-Infinity"},
		{"xml-float64", "1.5e300", "System.Double", "1.5E+300"},
		{"xml-decimal", "-.50", "System.Decimal", "-0.50"},
		{"xml-date", "2026-03-31 14:30:00.25+02:00", "System.DateTime", "2026-03-31T12:30:00.2500000Z"},
		{"xml-date", "2026-03-31", "System.DateTime", "2026-03-31T00:00:00.0000000"},
		{"xml-guid", strings.ToUpper(sampleGUID), "System.Guid", sampleGUID},
		{"xml-bytes", "\x00\xFF", "System.Byte[]", "00-FF"},
		{"xml-document", order, "Order", "7 thé"},
		{"xml-document", "\uFEFF\r\n<?xml version=\"1.0\" encoding=\"utf-16\"?>\r\n" + order, "Order", "7 thé"},
	} {
		assert.Equal(t, c[3], string(ask(t, "read-xml", c[2], mustEncode(t, c[0], c[1]))), "%s %q", c[0], c[1])
	}
	assert.Contains(t, string(ask(t, "read-xml", "System.String", mustEncode(t, "raw", "hello"))), "refused")
}

func (ask dotNet) writesXML(t *testing.T) {
	assert.Equal(t, Decoded{Format: XML, Type: "string", Text: sampleString}, mustDecode(t, 0, ask(t, "write-xml", "string", nil)))
	assert.Equal(t, Decoded{Format: XML, Type: "int", Text: "-42"}, mustDecode(t, 0, ask(t, "write-xml", "int", nil)))
	order := ask(t, "write-xml", "order", nil)
	assert.Equal(t, Decoded{Format: XML, Type: "Order", Text: string(order)}, mustDecode(t, 0, order))
}

// Mono has no working ActiveXMessageFormatter, so this checks only the conversions of single values.
func (ask dotNet) convertsActiveXValues(t *testing.T) {
	for _, c := range [][4]string{
		{"activex", sampleString, "unicode", sampleString},
		{"activex-date", "2026-03-31T14:30:00.1234567", "ticks", "2026-03-31T14:30:00.1234567"},
		{"activex-currency", "-1234.5678", "currency", "-1234.5678"},
		{"activex-guid", sampleGUID, "guid", sampleGUID},
	} {
		assert.Equal(t, c[3], string(ask(t, "convert", c[2], mustEncode(t, c[0], c[1]))), c[0])
	}
	for _, date := range []string{"2026-03-31T14:30:01.25", "1850-01-02T06:00:00"} {
		assert.Equal(t, date, mustDecode(t, 7, ask(t, "convert", "ole", []byte(date))).Text)
	}
}

func (ask dotNet) exchangesHeaders(t *testing.T) {
	for _, kind := range []HeaderKind{NServiceBus, Rebus} {
		want := Headers{kind, []Header{{Key: "b", Value: sampleString}, {Key: "a", Null: true}, {Key: "c"}}}
		got, err := DecodeHeaders(append(ask(t, "write-"+string(kind), "-", nil), 0, 0, 0))
		require.NoError(t, err)
		assert.Equal(t, want, got)

		extension, err := EncodeHeaders(Headers{kind, append(want.Pairs, Header{Key: "d", Value: " "})})
		require.NoError(t, err)
		assert.Equal(t, "b="+sampleString+"|a=(null)|c=|d= ", string(ask(t, "read-"+string(kind), "-", extension)))
	}
}

func (ask dotNet) writesBinary(t *testing.T) {
	decode := func(sample string) Decoded { return mustDecode(t, TypeBinary, ask(t, "write-binary", sample, nil)) }
	assert.Equal(t, Decoded{Format: Binary, Type: "System.String", Text: sampleString}, decode("string"))
	assert.JSONEq(t, `{"$type": "System.Int32", "m_value": -42}`, decode("int").Text)
	assert.JSONEq(t, `{"$id": 1, "$type": "Node", "N": 1, "Next": {"$type": "Node", "N": 2, "Next": {"$ref": 1}}}`, decode("cycle").Text)
	assert.Contains(t, decode("dictionary").Text, `"key": "one"`)

	order := decode("order")
	assert.Equal(t, "Order", order.Type)
	assert.JSONEq(t, `{"$type": "Order", "<Number>k__BackingField": 7, "Id": "`+sampleGUID+`", "Colour": {"$type": "Colour", "value__": 1},
		"Lines": {"$type": "System.Collections.Generic.List`+"`"+`1[[Line, serializers, Version=0.0.0.0, Culture=neutral, PublicKeyToken=null]]",
		"_items": [{"$type": "Line", "Item": "tea", "Price": "2.50"}, {"$type": "Line", "Item": "tea", "Price": "3"}, null, null],
		"_size": 2, "_version": 2}}`, order.Text)

	assert.Equal(t, strings.Fields(`{ "$type": "Primitives", "Bool": true, "Byte": 200, "SByte": -100, "Char": "€", "Short": -2, "UShort": 65535,
		"Int": -2147483648, "UInt": 4294967295, "Long": -9223372036854775808, "ULong": 18446744073709551615, "Float": 1.1, "Double": "-INF",
		"Decimal": "-1.50", "When": "2026-03-31T14:30:00.25Z", "Span": "P1DT2H3M4.5S", "Some": 5, "None": null, "Boxed": 7 }`),
		strings.Fields(decode("primitives").Text))

	assert.JSONEq(t, `["AQID", "a😀b", [1.5, 2], ["x", null], {"$lengths": [2, 2], "$items": [1, 2, 3, 4]},
		[{"$id": 14, "$items": [9]}, {"$ref": 14}], {"$lengths": [1, 1], "$lowerBounds": [5, 0], "$items": ["five"]},
		[{"$type": "Point", "X": 1, "Y": 2}], [{"$nulls": 300}], [{"$nulls": 10}], []]`, decode("arrays").Text)

	chain := decode("chain").Text
	assert.Equal(t, 5000, strings.Count(chain, `"N":`), "a long linked list is shown whole")
	for values := json.NewDecoder(strings.NewReader(chain)); values.More(); {
		require.NoError(t, values.Decode(new(json.RawMessage)))
	}
}

func (ask dotNet) writesBinaryXML(t *testing.T) {
	document := ask(t, "write-nbfx", "-", nil)
	want := string(ask(t, "read-nbfx", "-", document))
	got := mustDecode(t, TypeBytes, singleton(7, string(document))).Text
	assert.Equal(t, strings.Split(want, "><"), strings.Split(got, "><"))
}

func (ask dotNet) hasOurDictionary(t *testing.T) {
	const start, end = "\x56\x02\x0B\x01s\x04\x56\x0E\x40\x01d", "\x01\x01\x01" // <s:Envelope><s:Body><d>
	envelope := []byte(start)
	// Mono departs from MC-NBFS in the last five: it capitalises SOAP 1.1's names, and lacks "detail".
	for i := range len(soapDictionary) - 5 {
		envelope = append(binary.AppendUvarint(append(envelope, nbfxDictionary), uint64(2*i)), "\x98\x01|"...)
	}
	envelope = append(envelope, end...)
	want := string(ask(t, "read-soap", "-", envelope))
	_, got, _ := strings.Cut(mustDecode(t, TypeBytes, singleton(7, string(envelope))).Text, "<s:Body>")
	assert.Equal(t, strings.Split(want+"</s:Body></s:Envelope>", "|"), strings.Split(got, "|"))
}
