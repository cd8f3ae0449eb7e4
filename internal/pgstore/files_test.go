package pgstore

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pgstore/pgtest"
)

func TestFilesAreReadInAnOutageAndFencedAfterATakeover(t *testing.T) {
	t.Parallel()
	const key = "keys/exchange.pem"
	db := pgtest.Need(t)
	holds := func(set files.Set, want string) {
		t.Helper()
		got, err := set.Read(key)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	old := open(t, t.Context(), db.URL("q")).Files()
	require.NoError(t, old.Write(key, []byte("one")))
	require.NoError(t, old.Write(files.LDAP, nil))
	require.NoError(t, old.Remove(files.LDAP))
	for _, name := range []string{"head", "keys/../head", "keys/..", `keys/..\head`, "keys/\x00", "keys/\xff", "keys/" + strings.Repeat("x", 3000)} {
		assert.ErrorContains(t, old.Write(name, nil), "cannot name")
	}
	_, err := open(t, t.Context(), db.URL("other")).Files().Read(key)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, db.Crash())
	written := make(chan error, 1)
	go func() { written <- old.Write(key, []byte("two")) }()
	holds(old, "one")
	require.Empty(t, written)
	require.NoError(t, db.Start())
	require.NoError(t, <-written)
	holds(old, "two")

	conn := connect(t, db)
	exec(t, conn, `UPDATE msmq_leases SET token = NULL`)
	next := open(t, t.Context(), db.URL("q")).Files()
	require.ErrorIs(t, old.Write(key, []byte("three")), ErrLost)
	holds(next, "two")
	var stored string
	require.NoError(t, conn.QueryRow(t.Context(), `SELECT string_agg(name || ' ' || encode(content, 'escape'), ',') FROM msmq_files`).Scan(&stored))
	assert.Equal(t, key+" two", stored)
}
