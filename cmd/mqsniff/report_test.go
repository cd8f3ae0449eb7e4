package main

import (
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/testenv"
)

func TestTheReportInChromium(t *testing.T) {
	chromium, dir := testenv.NeedProgram(t, "chromium"), t.TempDir()
	for page, capture := range map[string]string{"outage": "outage.pcap.gz", "hostile": "hostile-text.pcap", "empty": "ping-unanswered.pcap"} {
		require.Zero(t, mqsniff(t, nil, "report", "-o", filepath.Join(dir, page+".html"), folder+capture).status)
	}
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata")))
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dom, err := exec.CommandContext(ctx, chromium, append(args, "--dump-dom", "file://"+filepath.Join(dir, "drive.html"))...).Output()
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
