package cli_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/files"
)

const listedQueue = "[queue app01\\orders]\nid = 0b7c3c1e-52a4-4f0b-9d57-3f1c5a8e2d10\nlabel = Orders\n"

func (m *machine) saved(text string) string {
	path := filepath.Join(m.TempDir(), "file")
	require.NoError(m, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (m *machine) firstToken() string {
	text, err := files.Dir(m.dir).Read(files.Token)
	require.NoError(m, err)
	return strings.TrimSpace(string(text))
}

func (m *machine) keptFiles() []string {
	names, err := files.All(files.Dir(m.dir))
	require.NoError(m, err)
	return names
}

func TestPostgresStandbyWithAnEmptyDiskHasTokensKeysAndDirectory(t *testing.T) {
	db, first, second, shop := parallelWithDatabase(t), newMachine(t), newMachine(t), newMachine(t)
	const own = "a-token-of-our-own-choice"
	require.NoError(t, files.Dir(first.dir).Write(files.Token, []byte(own+"\r\n")))
	active := first.serve("--store", db.URL("bank"), "--http", first.address+":18080")
	first.get("/v1/queues", own, http.StatusOK)
	standby := second.start(nil, nil, "serve", "--listen", second.address, "--store", db.URL("bank"), "--http", second.address+":18080")
	standby.shows(&standby.stderr, "on standby")

	shop.ok("", "key", "make", "signing")
	first.ok("", "key", "make", "exchange")
	shop.ok("", "key", "trust", "--recipient", second.address, shop.saved(first.ok("", "key", "export", "exchange")))
	first.ok("", "key", "make", "exchange", "--replace")
	certificate := shop.saved(shop.ok("", "key", "export", "signing"))
	first.ok("", "key", "trust", "--sender", "mistake", certificate)
	first.ok("", "key", "forget", "mistake")
	first.ok("", "key", "trust", "--sender", "shop", certificate)
	first.ok("", "key", "set", "--refuse-v1")
	first.ok("", "queue", "create", "q", "--authenticate", "--privacy", "required", "--allow-sender", "shop")
	for _, label := range []string{"Old", "Orders"} {
		first.ok("", "directory", "import", first.saved(strings.Replace(listedQueue, "Orders", label, 1)))
		assert.Contains(t, first.ok("", "locate"), label, "a change counts at once")
	}
	assert.Contains(t, first.fails(1, "", "directory", "import", first.saved("[nonsense]")), "nothing was changed")
	scraper, revoked := first.ok("", "token", "create", "scraper", "--metrics-only"), first.ok("", "token", "create", "revoked")
	first.ok("", "token", "revoke", "revoked")
	first.ok("", "token", "revoke", "first")
	token, keys := first.firstToken(), first.ok("", "key", "list")
	first.get("/files/read?name=keys/exchange.pem", token, http.StatusNotFound)
	for _, command := range []string{"key list", "key set --weak-hashes", "directory unset", "directory export", "token list", "check --full " + first.name("q")} {
		assert.Contains(t, second.fails(1, "", strings.Fields(command)...), "is a standby", command)
	}
	assert.Contains(t, second.fails(1, "", "key", "list", "--store", db.URL("bank")), "without --store")
	assert.Empty(t, second.keptFiles())

	active.stop()
	standby.shows(&standby.stderr, "msg=listening")
	assert.Equal(t, token, second.firstToken())
	second.get("/v1/queues", token, http.StatusOK)
	second.get("/metrics", scraper, http.StatusOK)
	second.get("/v1/queues", scraper, http.StatusForbidden)
	second.get("/v1/queues", revoked, http.StatusUnauthorized)
	second.get("/v1/queues", own, http.StatusUnauthorized)
	shop.ok("", "send", second.name("q"), "pay 17", "--sign", "--encrypt")
	second.holds("q", "pay 17\n")
	assert.Regexp(t, `refuse-v1 +true`, second.ok("", "key", "set"))
	assert.Contains(t, second.ok("", "locate", "--label", "Orders"), `app01\orders`)
	assert.Equal(t, listedQueue, second.ok("", "directory", "export"))
	assert.Contains(t, first.fails(1, "", "key", "list"), "no server runs here")

	second.ok("", "token", "revoke", "first")
	standby.stop()
	assert.Equal(t, keys, first.ok("", "key", "list", "--store", db.URL("bank")))
	again := first.serve("--store", db.URL("bank"), "--http", first.address+":18080")
	first.get("/v1/queues", token, http.StatusUnauthorized) // though its old copy was on this disk
	assert.Equal(t, second.firstToken(), first.firstToken())
	assert.Equal(t, []string{files.Token, files.Token}, append(first.keptFiles(), second.keptFiles()...))
	assert.NotRegexp(t, "msmq_[A-Z2-7]{26}|PRIVATE KEY|"+own+"|"+db.Password, active.stderr.String()+standby.stderr.String()+again.stderr.String())
}

func TestPostgresMigrationCarriesTokensKeysAndDirectoryBothWays(t *testing.T) {
	db, home, away, taken := parallelWithDatabase(t), newMachine(t), newMachine(t), newMachine(t)
	url, original := db.URL("shop"), files.Dir(t.TempDir())
	home.ok("", "key", "make", "exchange")
	home.ok("", "directory", "import", home.saved(listedQueue))
	require.NoError(t, ldap.Settings{Servers: []string{home.address + ":16636"}, User: "msmq@example.com", Password: "hush"}.Save(home.dir))
	require.NoError(t, files.Copy(files.Dir(home.dir), original))
	assert.Contains(t, home.fails(1, "", "serve", "--listen", home.address, "--store", url), "store migrate --to", "keys are not silently left out")

	home.ok("", "store", "migrate", "--to", url)
	assert.Empty(t, home.keptFiles())
	running := home.serve("--store", url)
	assert.Contains(t, home.start(nil, nil, "directory", "show").exits(1).stdout.String(), "msmq@example.com")
	assert.Contains(t, home.fails(1, "", "locate"), "offline", "the server uses the LDAP settings")
	running.stop()

	taken.ok("", "key", "set", "--refuse-v1")
	assert.Contains(t, taken.fails(1, "", "store", "migrate", "--from", url), "keys/settings.json")
	away.ok("", "store", "migrate", "--from", url)
	require.NoError(t, files.Compare(original, files.Dir(away.dir)))

	away.serve("--http", away.address+":18080").stop()
	tokens := []string{away.firstToken(), away.ok("", "token", "create", "app")}
	away.ok("", "store", "migrate", "--to", url)
	running = home.serve("--store", url, "--http", home.address+":18080")
	home.get("/v1/queues", tokens[0], http.StatusOK)
	home.ok("", "directory", "unset")
	assert.Contains(t, home.ok("", "locate"), "Orders")
	running.stop()
	away.ok("", "store", "migrate", "--from", url)
	away.serve("--http", away.address+":18080")
	for _, token := range tokens {
		away.get("/v1/queues", token, http.StatusOK)
	}
	assert.NotContains(t, away.keptFiles(), files.LDAP)
}

func TestPostgresLocateSaysWhenNoOtherDirectoryIsSetUp(t *testing.T) {
	db, m := parallelWithDatabase(t), newMachine(t)
	m.serve("--store", db.URL("shop"))
	note := func() string { return m.start(nil, nil, "locate", "--label", "none").exits(0).stderr.String() }
	assert.Contains(t, note(), "no other directory is set up")
	m.ok("", "directory", "import", m.saved(listedQueue))
	assert.Contains(t, note(), "no queue matches")
	assert.NotContains(t, note(), "no other directory")
}
