package captures_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/sniff/diagnose"
)

func TestTheFilesAreWhatTheirScriptsWrite(t *testing.T) {
	for _, s := range captures.All() {
		file, want := script.Must(os.ReadFile(s.File)), s.Bytes()
		if strings.HasSuffix(s.File, ".gz") { // The compressor may change with Go's version.
			file, want = unzip(file), unzip(want)
		}
		require.True(t, bytes.Equal(want, file), "%s is stale; run go generate ./captures", s.File)
	}
}

func unzip(data []byte) []byte {
	return script.Must(io.ReadAll(script.Must(gzip.NewReader(bytes.NewReader(data)))))
}

func TestTheREADMEGivesTheOriginOfEveryFile(t *testing.T) {
	readme := string(script.Must(os.ReadFile("README.md")))
	for _, file := range script.Must(filepath.Glob("*.pcap*")) {
		if _, isCode := diagnose.Catalogue[diagnose.Code(strings.TrimSuffix(file, ".pcap"))]; !isCode {
			require.Contains(t, readme, "`"+file+"`")
		}
	}
}
