package fuzz_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/body"
)

const (
	nrbfSeedHeader  = "\x00\x01\x00\x00\x00\xFF\xFF\xFF\xFF\x01\x00\x00\x00\x00\x00\x00\x00"
	wcfSeedPreamble = "\x00\x01\x00\x01\x04\x02\x01q\x03\x07"
)

func FuzzBody(f *testing.F) {
	f.Add(body.TypeNone, []byte("<?xml version=\"1.0\"?>\r\n<string>a&amp;&#x1;<![CDATA[b]]></string>"))
	f.Add(body.TypeString, []byte("h\x00i\x00"))
	f.Add(uint32(7), []byte("\x00\x00\x00\x00\x00\x00\xE0\x40"))
	f.Add(body.TypeBinary, []byte(nrbfSeedHeader+"\x04\x01\x00\x00\x00\x01C\x02\x00\x00\x00\x01a\x01b\x00\x02\x08\x07\x00\x00\x00\x09\x01\x00\x00\x00\x0B"))
	f.Add(body.TypeBinary, []byte(nrbfSeedHeader+"\x10\x01\x00\x00\x00\x04\x00\x00\x00\x0D\x02\x06\x02\x00\x00\x00\x01s"+
		"\x07\x03\x00\x00\x00\x03\x01\x00\x00\x00\x01\x00\x00\x00\x05\x00\x00\x00\x00\x03c\x0B"))
	f.Add(body.TypeBytes, []byte(wcfSeedPreamble+"\x56\x02\x0B\x01s\x04\x04\x01a\xA4\x80\xA6\x03\x40\x01n\x01\x8B\x01\x07\x00\x99\x02hi"))
	f.Add(body.TypeBytes, []byte("\x00\x01\x00\x01\x03\x02\x01q\x03\x08\x0C\x06\x06\x02\x01n\x42\x01\x81\x07"))
	f.Fuzz(func(t *testing.T, bodyType uint32, content []byte) {
		decoded, err := body.Decode(bodyType, content)
		if err != nil {
			require.True(t, errors.As(err, new(*body.MismatchError)) != errors.Is(err, body.ErrLimit), "%v", err)
			return
		}
		require.True(t, utf8.ValidString(decoded.Text))
		require.LessOrEqual(t, len(decoded.Text), 64<<10+body.MaxExpansion*len(content))
		if decoded.Format == body.Binary && decoded.Type != "System.String" {
			for values := json.NewDecoder(strings.NewReader(decoded.Text)); values.More(); {
				require.NoError(t, values.Decode(new(json.RawMessage)))
			}
		}
	})
}

func FuzzBodyEncode(f *testing.F) {
	formats := body.Formats()
	for i := range formats {
		for _, text := range []string{"1", "-2.5", "2026-03-31T14:30:00+02:00", "<a>&#1;</a>"} {
			f.Add(uint8(i), text)
		}
	}
	f.Fuzz(func(t *testing.T, index uint8, text string) {
		format := formats[int(index)%len(formats)].Name
		bodyType, content, err := body.Encode(format, []byte(text))
		// These carry whatever they are given, content that looks like another format too.
		if err != nil || format == "raw" || bodyType == body.TypeBytes || format == "activex" || format == "activex-ascii" {
			return
		}
		decoded, err := body.Decode(bodyType, content)
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(format, string(decoded.Format)), "%s came back as %s", format, decoded.Format)
	})
}

func FuzzBodyHeaders(f *testing.F) {
	f.Add([]byte("<ArrayOfHeaderInfo><HeaderInfo><Key>k</Key><Value>v&#xD;</Value></HeaderInfo></ArrayOfHeaderInfo>\x00"))
	f.Add([]byte(`{"rbs2-msg-id":"1","none":null}`))
	f.Fuzz(func(t *testing.T, extension []byte) {
		headers, err := body.DecodeHeaders(extension)
		if err != nil || headers.Kind == "" {
			return
		}
		written, err := body.EncodeHeaders(headers)
		if err != nil {
			require.ErrorContains(t, err, "twice")
			return
		}
		again, err := body.DecodeHeaders(written)
		require.NoError(t, err)
		require.Equal(t, headers, again)
	})
}
