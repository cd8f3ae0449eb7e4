package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite captures/golden")

// moreCommands are added to the golden output of some captures.
var moreCommands = map[string][]string{
	"bodies.pcap":           {"-v --label wcf", "--json -v"},
	"express.pcap":          {"--json --tcp", "-v -x --until 0.5ms"},
	"headers.pcap":          {"-v"},
	"hostile-text.pcap":     {"--json -v"},
	"lost-segment.pcap":     {"--json"},
	"malformed-packet.pcap": {"-v --since 2.5ms --until 3ms", "--json"},
	"queue-not-found.pcap":  {"-v --class nack", "--json", "trace --json", "diagnose --json"},
	"slow-receiver.pcap":    {"stats", "stats --json"},
	"srmp.pcap":             {"--json", "-v --until 3ms"},
}

func TestEveryCaptureGivesItsGoldenOutput(t *testing.T) {
	t.Chdir("../../captures")
	files, err := filepath.Glob("*.pcap*")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		commands := append([]string{"", "trace", "diagnose"}, moreCommands[file]...)
		if file == "outage.pcap.gz" {
			commands = []string{"stats", "trace --troubled", "diagnose"}
		}
		var transcript strings.Builder
		for _, command := range commands {
			args := append(strings.Fields(command), file)
			fmt.Fprintf(&transcript, "$ mqsniff %s\n", strings.Join(args, " "))
			if status := run(t.Context(), args, nil, &transcript, &transcript); status != 0 {
				fmt.Fprintf(&transcript, "exit status %d\n", status)
			}
		}
		name, _, _ := strings.Cut(file, ".")
		golden := filepath.Join("golden", name+".txt")
		if *update {
			require.NoError(t, os.WriteFile(golden, []byte(transcript.String()), 0o644))
		}
		want, err := os.ReadFile(golden)
		require.NoError(t, err)
		require.Equal(t, string(want), transcript.String(), "to accept the change: go test ./cmd/mqsniff -update")
	}
}
