package sniff_test

import (
	"bytes"
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/srmp"
)

func TestSRMPInAwkwardStreams(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
	r := script.Must(srmp.Encode(captures.NewWorld().Shop.Message("DIRECT=HTTP://depot/msmq/private$/q", "hello", []byte("POST /msmq/x"))))
	head := "POST http://depot/msmq/private$/q HTTP/1.1\r\nHost: depot\r\nContent-Type: " + r.ContentType + "\r\n"
	post := fmt.Appendf(nil, "%sContent-Length: %d\r\n\r\n%s", head, len(r.Body), r.Body)
	chunked := fmt.Appendf(nil, "%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", head, len(r.Body), r.Body)
	for name, c := range map[string]struct {
		play func(w *captures.World, client, server *script.End)
		want []string
	}{
		"pipelined in small segments": {func(w *captures.World, client, server *script.End) {
			w.MSS = 41
			client.Write(bytes.Repeat(post, 2))
			server.Write([]byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 400 No\r\nContent-Length: 2\r\n\r\nno" + ok))
		}, []string{"hello", "hello", "400 to 1", "200 to 2"}},
		"chunked, then another page": {func(_ *captures.World, client, server *script.End) {
			for _, request := range [][]byte{chunked, []byte("GET / HTTP/1.1\r\nHost: depot\r\n\r\n"), post} {
				client.Write(request)
				server.Write([]byte(ok))
			}
		}, []string{"hello", "200 to 1", "hello", "200 to 2"}},
		"a lost segment": {func(w *captures.World, client, server *script.End) {
			client.Write(post[:400])
			w.Lose(func() { client.Write(post[400:500]) })
			client.Write(post[500:])
			server.Write([]byte(ok))
			client.Write(post)
		}, []string{"gap", "200 to 1", "hello"}},
		"a late start": {func(w *captures.World, client, server *script.End) {
			client.Write(post[:400])
			w.Segments = nil
			client.Write(post[400:])
			server.Write([]byte(ok))
			client.Write(post)
			server.Write([]byte(ok))
		}, []string{"gap", "hello", "200 to 1"}},
		"malformed, and the port's other traffic": {func(w *captures.World, client, _ *script.End) {
			client.Write(bytes.Replace(post, []byte("<Class>0"), []byte("<Class>x"), 1))
			browser, _ := w.Dial(w.Shop.Addr, netip.AddrPortFrom(w.Depot.Addr, 8080))
			browser.Write([]byte("GET /index.html HTTP/1.1\r\nHost: depot\r\n\r\n"))
		}, []string{"malformed"}},
	} {
		w := captures.NewWorld()
		client, server := w.Dial(w.Shop.Addr, netip.AddrPortFrom(w.Depot.Addr, 8080))
		c.play(w, client, server)
		source, err := capture.Open([]string{"-"}, bytes.NewReader(w.Pcap()), nil)
		require.NoError(t, err)
		var got []string
		_, err = sniff.Decode(t.Context(), source, sniff.Options{}, func(r *sniff.Record) error {
			switch r.Type {
			case sniff.TCP:
			case sniff.UserMessage:
				got = append(got, r.Message().Properties.Label.String())
			case sniff.HTTPAnswer:
				got = append(got, fmt.Sprint(r.HTTP.Status, " to ", r.HTTP.Request))
			default:
				got = append(got, string(r.Type))
			}
			return nil
		})
		require.NoError(t, err)
		assert.ElementsMatch(t, c.want, got, name)
	}
}
