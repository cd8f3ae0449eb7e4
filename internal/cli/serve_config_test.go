package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/msmq/msmq/qm/queue"
)

func (m *machine) configFile(text string) string {
	path := filepath.Join(filepath.Dir(m.dir), "msmq.yaml")
	require.NoError(m, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (m *machine) queueOptions(name string) (options queue.Options) {
	require.NoError(m, json.Unmarshal([]byte(m.ok("", "queue", "show", name, "--json")), &options))
	return options
}

func TestAConfigFileSavedOnWindowsDeclaresQueues(t *testing.T) {
	const text = `# Größe
Log_Level: info
aliases: [a, b]
routes:
  winhost: 127.0.0.1:1802
queues:
  - private$\new
  - name: .\temp
    label: Größe
    transactional: yes
    quota: 1MiB
    allow_senders: [billing]
  - {name: system$;rejected, quota: 4096}
`
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, saved := range []string{text, "\ufeff" + windows, wide} {
		m := newMachine(t)
		m.serve("--config", m.configFile(saved)).stop()
		assert.Zero(t, m.queueOptions("new"))
		assert.Equal(t, queue.Options{Transactional: true, Label: "Größe", Quota: 1 << 20, Access: queue.Access{AllowSenders: []string{"billing"}}}, m.queueOptions(`.\temp`))
		assert.EqualValues(t, 4096, m.queueOptions("system$;rejected").Quota)
	}
}

func TestTheFileChangesOnlyTheQueueSettingsThatItNames(t *testing.T) {
	m := newMachine(t)
	m.ok("", "queue", "create", "q", "--label", "kept", "--journal", "--allow-from", "192.0.2.1", "--allow-sender", "old")
	m.serve("--config", m.configFile("queues:\n- {name: q, journal: false, allow-from: 192.0.2.2, allow-senders: []}")).stop()
	options := m.queueOptions("q")
	require.Len(t, options.AllowFrom, 1)
	assert.Equal(t, "192.0.2.2/32", options.AllowFrom[0].String())
	options.AllowFrom = nil
	assert.Equal(t, queue.Options{Label: "kept"}, options)
	assert.Contains(t, m.fails(1, "", "serve", "--config", m.configFile("queues:\n- {name: q, transactional: true}")), "msmq.yaml:2: private$\\q exists as a plain queue")
}

func TestFlagsGoBeforeVariablesAndVariablesBeforeTheFile(t *testing.T) {
	m := newMachine(t)
	t.Setenv("MSMQ_CONFIG", m.configFile("listen: nowhere:x\nqueue: filed\ntx-queue: ledger\ndir: data"))
	t.Setenv("MSMQ_LISTEN", "elsewhere:x")
	t.Setenv("MSMQ_QUEUE", "one, two")
	t.Setenv("MSMQ_DIR", "")
	(&machine{t, "", m.address}).serve().stop()
	assert.Regexp(t, `(?s)ledger.*one.*two`, m.ok("", "queue", "list"))
	m.fails(1, "", "queue", "show", "filed")
	assert.Contains(t, m.fails(2, "", "serve", "--check"), "$MSMQ_LISTEN: --listen takes ADDR:PORT")
}

func TestAVariableThatNothingReadsGetsAWarning(t *testing.T) {
	m := newMachine(t)
	for _, name := range []string{
		"QUEUE", "TOKEN", "KEY_PASSWORD", "LDAP_PASSWORD", "TEST_OTHER", "E2E",
		"PORT", "PORT_1801_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT_MSMQ", "API_PORT", "API_PORT_8443_TCP", "API_SERVICE_HOST",
	} {
		t.Setenv("MSMQ_"+name, "x")
	}
	t.Setenv("MSMQ_EMPTY", "")
	warnings := func() string { return m.start(nil, nil, "serve", "--check").exits(0).stderr.String() }
	assert.Empty(t, warnings())
	for _, name := range []string{"MSMQ_QUEUES", "MSMQ_TLSCERT", "MSMQ_CHECK", "MSMQ_TOKEN_FILE", "MSMQ_HTTP_PORT"} {
		t.Setenv(name, "s3cret")
		assert.Contains(t, warnings(), "variable="+name+"\n")
	}
	assert.NotContains(t, warnings(), "s3cret")
}

func TestCheckNamesTheLineAndChangesNothing(t *testing.T) {
	m := newMachine(t)
	for text, want := range map[string]string{
		"ping: true\nlisen: x":                         `:2: unknown key "lisen"`,
		"\nquota: lots":                                `:2: quota: "lots" is not a size`,
		"ping: maybe":                                  `:1: ping: "maybe" is not true or false`,
		"allow:\n- 10.0.0.1\n- friend":                 `:3: --allow takes`,
		"\nlisten: 0.0.0.0:1801":                       `:2: MSMQ has no login`,
		"routes:\n  a: b:1\n  c: d":                    `:3: --route for c`,
		"routes:\n  a: b:99999\n  c: d:1":              `:2: --route for a`,
		"routes:\n  a: b:1\n  c: d:x":                  `:3: --route for c`,
		"routes:\n  a: b:1\n  A: c:1":                  `:3: --route has`,
		"routes:\n  a:1801: b:1":                       `:1: --route takes a host name or an IP address`,
		"\nhost: mq.example.com:1801":                  `:2: --host takes a host name or an IP address`,
		"host: http://mq":                              `:1: --host takes`,
		"aliases:\n- '::1'\n- a b":                     `:3: --alias takes`,
		"host: a\nHOST: b":                             `:2: HOST is already set on line 1`,
		"http:":                                        `:1: http has no value`,
		"host: [a, b]":                                 `:1: host takes one value`,
		"listen=127.0.0.1":                             `:1: expected lines of KEY: VALUE`,
		"host: a\n---\nping: true":                     `:3: a second document`,
		"max-buffered: 1KiB":                           `:1: --max-buffered must hold`,
		"queues:\n\t- a":                               `:2: found character that cannot start any token; indent with spaces`,
		"queues:\n- \"private$\\new\"":                 `:2: "private$\new" holds a control character`,
		"queues:\n- \"private$\\orders\"":              `:2: found unknown escape character; inside "double quotes"`,
		"queues:\n- a\n- private$\\A":                  `:3: private$\A is already declared`,
		"queues:\n- label: x":                          `:2: this queue has no name`,
		"queues:\n- name: a\n  jurnal: true":           `:3: unknown key "jurnal"`,
		"queues:\n- a\n- name: b\n  retry-limit: 1000": `:3: invalid argument: the retry limit is 1000`,
		"queues:\n  a\n  b":                            `:2: queues is a list`,
		"queues:\n- name:a":                            `:2: "name:a" needs a plain space`,
		"ping: true\nhost:\u00a0a":                     `:2: a no-break space`,
		"queues: ['a;poison']":                         `:1: `,
		"host: gr\xf6\xdfe":                            `: incomplete UTF-8 octet sequence; save the file as UTF-8`,
	} {
		assert.Contains(t, m.fails(2, "", "serve", "--check", "--config", m.configFile(text)), "msmq.yaml"+want, text)
	}
	for _, text := range []string{"", "# nothing\n", "---\nhttp: 127.0.0.1:0\nqueues: [a]\n---\n"} {
		assert.Contains(t, m.ok("", "serve", "--check", "--config", m.configFile(text)), "valid")
	}
	assert.NoDirExists(t, m.dir)
}
