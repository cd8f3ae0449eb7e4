package cli_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/pgstore/pgtest"
	"github.com/msmq/msmq/qm"
)

func (m *machine) guid() string { return strings.Fields(m.ok("", "status"))[1] }

// parallelWithDatabase starts the database before the parallel tests run. Between its fork and its exec, a child
// process holds the locks and ports that another test has just given up.
func parallelWithDatabase(t *testing.T) *pgtest.Server {
	db := pgtest.Need(t)
	t.Parallel()
	return db
}

func TestCommandsMakeNoQueueManagerWhileAVariableNamesADatabase(t *testing.T) {
	t.Setenv("MSMQ_STORE", "postgres://127.0.0.1/msmq")
	m := newMachine(t)
	assert.Contains(t, m.fails(1, "", "queue", "create", "q"), "$MSMQ_STORE names a database")
	assert.NoDirExists(t, m.dir)
}

func TestPostgresStandbySaysWhatItIsAndTakesOver(t *testing.T) {
	db, first, second := parallelWithDatabase(t), newMachine(t), newMachine(t)
	active := first.serve("--store", db.URL("shop"), "--queue", "q")
	first.ok("a\nb\n", "send", "q", "--lines", "--express")
	guid := first.guid()

	standby := second.start(nil, nil, "serve", "--listen", second.address, "--store", db.URL("Shop"), "--http", second.address+":0")
	probe := func(url string) int {
		response, err := http.Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	url := standby.shows(&standby.stderr, `answering probes.* url=(\S+)`)
	assert.Equal(t, []int{200, 503}, []int{probe(url + "/healthz"), probe(url + "/readyz")})
	assert.Regexp(t, "is a standby .* the active server is "+first.address, second.fails(1, "", "send", "q", "x"))
	assert.Contains(t, second.fails(1, "", "serve", "--store", db.URL("shop")), "--dir of its own")

	other := newMachine(t)
	other.serve("--store", db.URL("other"))
	assert.NotEqual(t, guid, other.guid(), "one database holds many queue managers")
	idle := newMachine(t).start(nil, nil, "serve", "--store", db.URL("other"))
	idle.shows(&idle.stderr, "on standby")
	idle.stop()

	active.stop()
	standby.shows(&standby.stderr, "msg=listening")
	assert.Equal(t, 200, probe(standby.shows(&standby.stderr, `HTTP API" url=(\S+)`)+"/readyz"))
	assert.Equal(t, guid, second.guid())
	second.holds("q", "a\nb\n")

	backup := newMachine(t)
	second.ok("", "store", "backup", backup.dir)
	backup.holds("q", "a\nb\n")

	for _, command := range []string{"status", "queue create r", "send q x", "store verify", "serve --listen " + first.address} {
		assert.Contains(t, first.fails(1, "", strings.Fields(command)...), "is kept in", command)
	}
	_, err := qm.Open(first.dir, qm.Options{})
	require.ErrorContains(t, err, "kept in a database")
	assert.NoFileExists(t, filepath.Join(first.dir, "head"))
	assert.Contains(t, first.fails(1, "", "serve", "--store", db.URL("shpo")), "correct --store")
	assert.Contains(t, backup.fails(1, "", "serve", "--store", db.URL("shop")), "store migrate")

	require.NoError(t, db.Crash())
	standby.shows(&standby.stderr, "the database is away")
	assert.Equal(t, 503, probe(standby.shows(&standby.stderr, `HTTP API" url=(\S+)`)+"/readyz"))
	standby.interrupt()
	assert.NotContains(t, standby.exits(1).stderr.String(), db.Password)
}

func TestPostgresMigrationLeavesOneQueueManager(t *testing.T) {
	db, home, away := parallelWithDatabase(t), newMachine(t, "q"), newMachine(t)
	url, lines := db.URL("shop"), numberedLines(20_000, 1000) // more than a segment
	home.ok(lines, "send", "q", "--lines")
	guid := home.guid()

	running := home.serve()
	assert.Contains(t, home.fails(1, "", "store", "migrate", "--to", url), "stop every server")
	running.stop()
	assert.Contains(t, away.fails(1, "", "store", "migrate", "--to", url), "no store")
	assert.NotContains(t, home.fails(2, "", "store", "migrate", url), db.Password)

	home.ok("", "store", "migrate", "--to", url)
	assert.Contains(t, home.fails(1, "", "serve", "--listen", home.address), "is kept in")
	assert.Contains(t, home.fails(1, "", "store", "migrate", "--to", db.URL("twin")), "already")
	assert.Contains(t, newMachine(t, "r").fails(1, "", "store", "migrate", "--to", url), "there is a store already")
	assert.Contains(t, away.ok("", "store", "verify", "--store", url), "verified 20000 messages")

	running = home.serve("--store", url)
	assert.Equal(t, guid, home.guid())
	home.ok("", "send", "q", "last")
	assert.Contains(t, away.fails(1, "", "store", "migrate", "--from", url), "stop every server")
	running.stop()

	assert.Contains(t, newMachine(t, "r").fails(1, "", "store", "migrate", "--from", url), "there is a store already")
	away.ok("", "store", "migrate", "--from", url)
	assert.Equal(t, guid, away.guid())
	away.holds("q", lines+"last\n")
	assert.Contains(t, newMachine(t).fails(1, "", "serve", "--store", url), "has moved to "+away.dir)
	assert.Contains(t, home.fails(1, "", "store", "migrate", "--from", url), "has moved to")

	away.ok("", "store", "migrate", "--to", url)
	home.ok("", "store", "migrate", "--from", url)
	home.holds("q", lines+"last\n")
}
