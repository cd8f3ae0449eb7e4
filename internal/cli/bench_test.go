package cli_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/cli"
)

func TestBenchMeasuresAndLeavesQueuesAlone(t *testing.T) {
	dir := t.TempDir()
	command := func(status int, args ...string) string {
		var stdout, stderr bytes.Buffer
		require.Equal(t, status, cli.Run(t.Context(), append(args, "--dir", dir), strings.NewReader(""), &stdout, &stderr), &stderr)
		return stdout.String()
	}
	command(0, "queue", "create", "orders")
	command(0, "send", "orders", "mine")
	before := command(0, "queue", "list", "--json")

	var deliveries []string
	for line := range strings.Lines(command(0, "bench", "-n", "300", "--samples", "5", "--json")) {
		var result struct {
			Delivery string
			Messages int
			Rate     float64 `json:"messages_per_second"`
			P50      float64 `json:"p50_ms"`
			Max      float64 `json:"max_ms"`
		}
		require.NoError(t, json.Unmarshal([]byte(line), &result))
		require.Equal(t, 300, result.Messages)
		require.Positive(t, result.Rate)
		require.LessOrEqual(t, result.P50, result.Max)
		deliveries = append(deliveries, result.Delivery)
	}
	require.Equal(t, []string{"express", "recoverable", "transactional"}, deliveries)
	require.Equal(t, before, command(0, "queue", "list", "--json"))
	require.Equal(t, "mine", command(0, "recv", "orders"))

	for _, bad := range [][]string{{"-n", "0"}, {"--samples", "0"}, {"--size", "4MiB"}, {"--connect", "1801"}} {
		command(2, append([]string{"bench"}, bad...)...)
	}
}
