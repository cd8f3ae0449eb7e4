package fuzz_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/fuzz"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/srmp"
)

// FuzzSRMP checks that whatever is accepted can be stored, and that writing it again changes it at most once.
func FuzzSRMP(f *testing.F) {
	const receipts = "http://host/msmq/private$/acks"
	to, err := packet.ParseFormatName("DIRECT=" + receipts)
	require.NoError(f, err)
	for seed := range uint64(24) {
		m := fuzz.NewGenerator(seed).UserMessage()
		m.HasSecurity, m.HasMultiQueue, m.Properties.PrivacyLevel = false, false, 0
		m.Properties.MessageBody = m.Properties.MessageBody[:min(len(m.Properties.MessageBody), 64)]
		m.Transaction.TxSequenceNumber, m.Transaction.PreviousTxSequenceNumber = 1, 0
		require.NoError(f, m.User.SetDestination(to))
		require.NoError(f, m.User.SetAdmin(to))
		srmp.Receipts{Stream: receipts}.Attach(&m)
		if seed < 2 {
			m, err = srmp.StreamReceipt(packet.TxAck{Class: []packet.Class{packet.ClassOrderAck, packet.ClassAckReceive}[seed]}, m.ID().Source, receipts)
			require.NoError(f, err)
		}
		if r, err := srmp.Encode(&m); err == nil {
			f.Add(r.ContentType, r.Body)
		}
	}
	f.Add("multipart/related; boundary=b", []byte("x\n--b\n\n<a/>\n--b\nContent-Transfer-Encoding: base64\n\nAA==\n--b--"))
	f.Fuzz(func(t *testing.T, contentType string, content []byte) {
		var m packet.UserMessage
		if srmp.Decode(&m, contentType, content, time.Unix(1e9, 0)) != nil {
			return
		}
		raw, err := m.AppendBinary(nil)
		require.NoError(t, err)
		require.NoError(t, m.Decode(raw, nil))
		first, err := srmp.Encode(&m)
		if err != nil || srmp.Decode(&m, first.ContentType, first.Body, time.Unix(1e9, 0)) != nil {
			return // a name that is no queue's, or that grows past its limit when escaped
		}
		again, err := srmp.Encode(&m)
		require.NoError(t, err)
		var settled packet.UserMessage
		require.NoError(t, srmp.Decode(&settled, again.ContentType, again.Body, time.Unix(1e9, 0)))
		require.Equal(t, m, settled)
	})
}
