package check_test

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/check"
	"github.com/msmq/msmq/internal/cli"
)

func msmq(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs bytes.Buffer
	return cli.Run(t.Context(), args, nil, &out, &errs), out.String(), errs.String()
}

func TestTheCommandSavesWhatItFoundAndOverwritesNothing(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close() // it keeps the port from other programs, and 127.0.0.2 refuses it
	dir, prefix := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "bug")
	args := []string{
		"check", `127.0.0.2\private$\q`, "--port", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port),
		"--from", "127.0.0.1", "--dir", dir, "--save", prefix, "--json",
	}
	status, stdout, _ := msmq(t, args...)
	assert.Equal(t, 1, status)
	var report check.Report
	require.NoError(t, json.Unmarshal([]byte(stdout), &report))
	assert.Equal(t, "connection-refused", report.Failure().Code)
	saved, err := os.ReadFile(prefix + ".txt")
	require.NoError(t, err)
	assert.Contains(t, string(saved), report.String())
	assert.FileExists(t, prefix+".pcap")
	assert.NoDirExists(t, dir)

	status, stdout, stderr := msmq(t, args...)
	assert.Equal(t, []any{1, ""}, []any{status, stdout})
	assert.Contains(t, stderr, "nothing was sent")
}

func TestMisuse(t *testing.T) {
	const destination = `127.0.0.1\private$\q`
	for _, args := range [][]string{
		{}, {"orders"}, {destination, "--script"}, {destination, "--timeout", "0s"}, {destination, "--port", "0"},
		{destination, "--from", "0.0.0.0"}, {destination, "--reply-host", `a\b`}, {destination, "--reply-host", "a:1801"},
	} {
		status, _, stderr := msmq(t, append([]string{"check", "--save", filepath.Join(t.TempDir(), "bug")}, args...)...)
		assert.Equal(t, 2, status, "%q: %s", args, stderr)
	}
}

func TestTheScriptIsPrinted(t *testing.T) {
	status, stdout, _ := msmq(t, "check", "--script")
	assert.Zero(t, status)
	assert.Contains(t, stdout, "HAS NOT BEEN RUN ON WINDOWS")
}
