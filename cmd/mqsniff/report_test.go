package main

import (
	"encoding/json"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

func TestTheReportInChromium(t *testing.T) {
	dir := t.TempDir()
	chromium := testenv.Chromium(t, "--allow-file-access-from-files", "--dump-dom", "file://"+filepath.Join(dir, "drive.html"))
	for page, capture := range map[string]string{"outage": "outage.pcap.gz", "hostile": "hostile-text.pcap", "empty": "ping-unanswered.pcap"} {
		require.Zero(t, mqsniff(t, nil, "report", "-o", filepath.Join(dir, page+".html"), folder+capture).status)
	}
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	dom, err := chromium.Output()
	require.NoError(t, err)

	found := regexp.MustCompile(`<output>(.+)</output>`).FindSubmatch(dom)
	require.NotNil(t, found, "%s", dom)
	var seen map[string][]string
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &seen))
	const markup = `</script><img src=x onerror="document.title='run'">`
	require.Equal(t, map[string][]string{
		"findings":        {"order-ack-missing", "return-path-blocked"},
		"styled":          {"4px"},
		"charts":          {"true", "true"},
		"evidence":        {"tcp SYN"},
		"search by label": {"stored, no OrderAck"},
		"search by body":  {"order 17"},
		"detail":          {"17 boxes of screws"},
		"hostile label":   {`../\x1b[31m\u009b\u202e\n` + markup},
		"hostile effects": {"MSMQ traffic in hostile-text.pcap", "0"},
		"no messages":     {"0 of 0 messages"},
	}, seen)
}
