package security

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

func TestALaterSignatureCannotPoseAsVersion1(t *testing.T) {
	id, err := NewIdentity("alice", MinKeyBits, time.Hour)
	require.NoError(t, err)
	signed := func(destination string, body []byte, scheme Scheme) *packet.UserMessage {
		m := &packet.UserMessage{User: packet.UserHeader{SourceQueueManager: wire.GUID{1, 2}}}
		m.Properties.MessageBody, m.Properties.Label = body, wire.EncodeUTF16("label")
		name, err := packet.ParseFormatName(destination)
		require.NoError(t, err)
		require.NoError(t, m.User.SetDestination(name))
		require.NoError(t, m.User.SetAdmin(name))
		require.NoError(t, Sign(m, id, scheme))
		return m
	}
	guid := wire.GUID{7, 15: 9}.String()
	for _, destination := range []string{`DIRECT=OS:b\private$\一`, "PUBLIC=" + guid, "PRIVATE=" + guid + `\1`} {
		for _, variant := range []Variant{0, BareText, NoConnector, BareText | NoConnector} {
			settings := Settings{Scheme: Scheme{Variant: variant}}
			for _, version := range []Version{V2, V3} {
				m := signed(destination, []byte("pay 17"), Scheme{Version: version, Variant: variant})
				require.NoError(t, settings.verify(m, id.Certificate))

				forged := &packet.UserMessage{HasSecurity: true}
				forged.Security.Signature = slices.Concat(m.Security.Signature, m.MultiQueue.Signature)
				forged.Properties.HashAlgorithm = m.Properties.HashAlgorithm
				forged.Properties.MessageBody = slices.Concat(m.Properties.MessageBody, fieldsAfterBody(m, version, variant))
				_, err := Verify(forged, id.Certificate.Key, variant)
				require.NoError(t, err, "the signature does fit")
				assert.ErrorContains(t, settings.verify(forged, id.Certificate), "2.0 or 3.0", "%s %s %s", destination, version, variant)
			}
			for _, body := range [][]byte{nil, []byte("text"), make([]byte, 100), wire.EncodeUTF16(destination)} {
				assert.NoError(t, settings.verify(signed(destination, body, Scheme{Version: V1, Variant: variant}), id.Certificate))
			}
		}
	}
}
