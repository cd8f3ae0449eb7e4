package api

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
)

// FuzzJSONReader holds the quick reader to Message.UnmarshalJSON, for all that the latter accepts.
func FuzzJSONReader(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"text":"a\"b\\"}`, `{ "priority" : 5 , "text" : "é\n" }`, `{"text":"\ud83d\udce8","body_type":8}`, `{"text":"\ud800","body_type":31}`,
		`{"body_base64":"\u002B/8=","text":"other"}`, `{"body_base64":"","text":"t"}`, `{"body_base64":null,"text":null}`, `{"te\u0078t":"a"}`,
		`{"destinations":["a,]","b"],"label":"}"}`, `{"text":"a","text":"b"}`, `{"body_base64":"\n","text":"a"}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want, got message.Message
		var reader JSONReader
		require.NoError(t, reader.Read(&got, []byte(`{"label":"the one before","text":"x"}`)))
		err := reader.Read(&got, text)
		_, _ = reader.readAll(nil, text)
		_, _ = parseOutbound(nil, text)
		_, _ = parseStored(nil, text)
		if want.UnmarshalJSON(text) != nil || skipSpace(trimBOM(text))[0] != '{' {
			return
		}
		require.NoError(t, err)
		var wanted, read Outbound // they leave out what a send ignores
		wanted.SetProperties(want)
		read.SetProperties(got)
		assert.Equal(t, string(wanted.records), string(read.records))
		assert.Equal(t, string(want.Body), string(got.Body))
	})
}
