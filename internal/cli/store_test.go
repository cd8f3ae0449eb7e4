package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/cli"
	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
)

// onStore runs a command on a directory, requires its exit status, and returns all that it wrote.
func onStore(t *testing.T, dir string, status int, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	require.Equal(t, status, cli.Run(t.Context(), append(args, "--dir", dir), strings.NewReader(""), &output, &output), "%v: %s", args, &output)
	return output.String()
}

func damage(t *testing.T, dir, text string) {
	segment := filepath.Join(dir, "000000000001.seg")
	content, err := os.ReadFile(segment)
	require.NoError(t, err)
	content[bytes.Index(content, []byte(text))] ^= 1
	require.NoError(t, os.WriteFile(segment, content, 0o600))
}

func TestStoreCommandsFindDamageAndSaveTheRest(t *testing.T) {
	dir, backup, salvaged := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "new")
	onStore(t, dir, 0, "queue", "create", "orders")
	for _, body := range []string{"before", "the victim", "after"} {
		onStore(t, dir, 0, "send", "orders", body)
	}
	assert.Contains(t, onStore(t, dir, 0, "store", "verify"), "verified 3 messages")
	onStore(t, dir, 0, "store", "backup", backup)
	assert.Contains(t, onStore(t, backup, 0, "store", "verify", "--json"), `"problems":[]`)

	indexed := t.TempDir() // a salvaged store ends in a checkpoint, which tells whose a damaged record is
	onStore(t, dir, 0, "store", "salvage", indexed)
	damage(t, dir, "the victim")
	assert.Contains(t, onStore(t, dir, 1, "recv", "orders"), "msmq store salvage")
	assert.Contains(t, onStore(t, dir, 1, "store", "verify"), "seg is damaged at offset")
	assert.Contains(t, onStore(t, dir, 1, "store", "salvage", t.TempDir()), "copied 2 messages")

	dir = indexed
	damage(t, dir, "the victim")
	assert.Regexp(t, `seg is damaged at offset \d+: .*\(1 message of private\$\\orders\)\nverified 2 messages`, onStore(t, dir, 1, "store", "verify"))
	assert.Contains(t, onStore(t, dir, 1, "store", "backup", salvaged), "verify the original")
	assert.Contains(t, onStore(t, dir, 1, "store", "salvage", salvaged), "(1 message of private$\\orders)\ncopied 2 messages")
	assert.Equal(t, "before\nafter\n", onStore(t, salvaged, 0, "recv", "orders", "--all"))
	assert.Equal(t, "before\nthe victim\nafter\n", onStore(t, backup, 0, "recv", "orders", "--all"))
}

func TestACopyHasTheKeysAndSettingsButNoTokens(t *testing.T) {
	dir := t.TempDir()
	onStore(t, dir, 0, "queue", "create", "orders")
	onStore(t, dir, 0, "send", "orders", "the victim")
	kept := map[string]string{"keys/settings.json": "{}", "keys/notes": "any file", files.Listing: "# none", files.LDAP: "{}"}
	for name, content := range kept {
		require.NoError(t, files.Dir(dir).Write(name, []byte(content)))
	}
	require.NoError(t, files.Dir(dir).Write(files.Token, []byte("a token")))
	require.NoError(t, files.Dir(dir).Write(files.Grants, []byte("[]")))

	var copied string
	for _, command := range []string{"backup", "salvage"} {
		copied = t.TempDir()
		onStore(t, dir, 0, "store", command, copied)
		names, err := files.All(files.Dir(copied))
		require.NoError(t, err)
		got := map[string]string{}
		for _, name := range names {
			content, err := files.Dir(copied).Read(name)
			require.NoError(t, err)
			got[name] = string(content)
		}
		assert.Equal(t, kept, got, command)
	}

	damage(t, copied, "the victim")
	failed := t.TempDir()
	assert.Contains(t, onStore(t, copied, 1, "store", "backup", failed), "verify the original")
	left, err := os.ReadDir(failed)
	require.NoError(t, err)
	assert.Empty(t, left, "a backup that fails leaves no key behind")
}

func TestAKilledCopyPassesForNoStore(t *testing.T) {
	dir, copying, killed := t.TempDir(), t.TempDir(), t.TempDir()
	onStore(t, dir, 0, "queue", "create", "orders")
	require.NoError(t, files.Dir(dir).Write("keys/notes", []byte("private")))
	original, err := store.OpenExistingDir(dir)
	require.NoError(t, err)
	require.NoError(t, store.FillDirFrom(t.Context(), copying, original, func(to store.Medium) error {
		require.NoError(t, os.CopyFS(killed, os.DirFS(copying))) // what a kill would leave now
		return store.Copy(original, to)
	}))
	require.NoError(t, original.Close())
	onStore(t, copying, 0, "store", "verify")

	const advice = "holds an unfinished copy"
	for _, args := range [][]string{{"queue", "list"}, {"store", "verify"}, {"store", "salvage", t.TempDir()}} {
		assert.Contains(t, onStore(t, killed, 1, args...), advice)
	}
	for _, command := range []string{"backup", "salvage"} {
		assert.Contains(t, onStore(t, dir, 1, "store", command, killed), advice)
	}
}

func TestMoveSendsARestoredTransactionalMessageAgain(t *testing.T) {
	const destination = `DIRECT=OS:elsewhere.invalid\private$\tx`
	offline := func(dir string, use func(*qm.Manager)) {
		m, err := qm.Open(dir, qm.Options{Offline: true})
		require.NoError(t, err)
		use(m)
		require.NoError(t, m.Close())
	}
	dir, backup := t.TempDir(), t.TempDir()
	offline(dir, func(m *qm.Manager) {
		_, err := m.Send(t.Context(), destination, message.Message{Delivery: message.Transactional, Body: []byte("in doubt")})
		require.NoError(t, err)
	})
	onStore(t, dir, 0, "store", "backup", backup)
	assert.Contains(t, onStore(t, backup, 0, "peek", "system$;deadxact"), "in doubt")
	onStore(t, backup, 0, "move", "system$;deadxact", "--all")
	offline(backup, func(m *qm.Manager) {
		outgoing, err := m.Outgoing()
		require.NoError(t, err)
		require.Len(t, outgoing, 1)
		assert.Equal(t, []any{destination, 1}, []any{outgoing[0].Destination, outgoing[0].Messages})
	})
}

// loseDefinitions returns a store with two messages in "orders", and one flipped bit in its only page of values.
func loseDefinitions(t *testing.T) string {
	dir, compact := t.TempDir(), t.TempDir()
	onStore(t, dir, 0, "queue", "create", "orders")
	onStore(t, dir, 0, "send", "orders", "first")
	onStore(t, dir, 0, "send", "orders", "second")
	onStore(t, dir, 0, "store", "salvage", compact)
	// The log has the page and the records that it was made of, which in an older store are recycled.
	damage(t, compact, `"name":"orders"`)
	damage(t, compact, `"name":"orders"`)
	return compact
}

func TestSalvageSaysThatQueuesAreLost(t *testing.T) {
	output := onStore(t, loseDefinitions(t), 1, "store", "salvage", t.TempDir())
	assert.Contains(t, output, "the names and options of queues are lost, though their messages were copied (2 messages)")
}

func TestStoreCommandsLeaveWrongDirectoriesAlone(t *testing.T) {
	dir, missing := t.TempDir(), filepath.Join(t.TempDir(), "typo")
	for _, args := range [][]string{{"store", "verify"}, {"store", "backup", dir}, {"store", "salvage", dir}} {
		assert.Contains(t, onStore(t, missing, 1, args...), "there is no store in "+missing)
	}
	assert.NoDirExists(t, missing)

	m, err := qm.Open(dir, qm.Options{Offline: true})
	require.NoError(t, err)
	assert.Contains(t, onStore(t, dir, 1, "store", "verify"), "stop it first")
	require.NoError(t, m.Close())
	for _, command := range []string{"backup", "salvage"} {
		assert.Contains(t, onStore(t, dir, 1, "store", command, dir), "new or empty directory")
	}
	onStore(t, dir, 0, "store", "verify")
}
