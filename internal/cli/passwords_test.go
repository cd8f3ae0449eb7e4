package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMisplacedURLIsQuotedWithoutItsPassword(t *testing.T) {
	m := newMachine(t)
	require.Contains(t, m.fails(2, "", "serve", "postgres://u:se@c/ret@127.0.0.1/db"), `"postgres://u:xxxxx@127.0.0.1/db"`)
	require.Contains(t, m.fails(2, "", "store", "verify", "postgres://127.0.0.1/db?password=secret&port=1"), `db?password=xxxxx&port=1"`)

	file := filepath.Join(t.TempDir(), "msmq.yaml")
	require.NoError(t, os.WriteFile(file, []byte("bridges: [{name: a, broker:amqps://u:secret@127.0.0.1}]"), 0o600))
	require.Contains(t, m.fails(2, "", "serve", "--check", "--config", file), `"broker:amqps://u:xxxxx@127.0.0.1"`)
}
