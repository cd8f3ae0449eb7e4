package main

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/capture"
)

func TestABreakBetweenFilesIsNotBlamedOnAPeer(t *testing.T) {
	w := captures.NewWorld()
	shop, _ := w.Session()
	shop.Deliver(w.Tx(1))
	stop := len(w.Segments)
	w.Wait(time.Hour)
	w.Session()
	frames := script.Ethernet.Frames(w.Segments)
	for _, write := range []func([]capture.Frame) []byte{script.Pcap, script.Pcapng} {
		require.Contains(t, mqsniff(t, write(frames), "diagnose", "-").out, "order-ack-missing")
		got := mqsniff(t, slices.Concat(write(frames[:stop]), write(frames[stop:])), "diagnose", "--json", "-")
		require.Empty(t, got.out)
		require.Contains(t, got.err, "1 break")
	}
}

func TestALongBodyIsPrintedWhole(t *testing.T) {
	w := captures.NewWorld()
	shop, _ := w.Session()
	m, text := w.Order(), strings.Repeat("注\u009b\"é", 30_000)
	m.Properties.BodyType, m.Properties.MessageBody = 0, []byte(text)
	shop.Send(m)
	var record struct{ Decoded struct{ Format, Text string } }
	require.NoError(t, json.Unmarshal([]byte(mqsniff(t, w.Pcap(), "-v", "--json", "--class", "normal", "-").out), &record))
	require.True(t, record.Decoded.Format == "text" && record.Decoded.Text == text)

	out := mqsniff(t, w.Pcap(), "-v", "-x", "--class", "normal", "-").out
	require.True(t, strings.Contains(out, " "+terminal.Escape(text)+"\n"))
	require.True(t, strings.HasSuffix(strings.ReplaceAll(out, "\n  ", "\n"), hex.Dump(script.Encode(m))))
}

func TestAFindingsSubjectIsEscapedInTheReport(t *testing.T) {
	w := captures.NewWorld()
	shop, depot := w.Session()
	m := script.Transactional(w.Shop.Message(w.Depot.Queue("a\u202eb"), "", nil), 1, 1)
	shop.Deliver(m)
	depot.Deliver(depot.TxAck(m, packet.ClassNackBadDstQ))
	path := filepath.Join(t.TempDir(), "report.html")
	mqsniff(t, w.Pcap(), "report", "-o", path, "-")
	page := string(script.Must(os.ReadFile(path)))
	require.True(t, strings.Contains(page, `"code":"queue-not-found"`))
	require.False(t, strings.Contains(page, "\u202e"))
}
