package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var shellWord = regexp.MustCompile(`'[^']*'|\S+`)

func TestTheExamplesInTheHelpWork(t *testing.T) {
	inputs := map[string]string{"lines.txt": "a\nb\n", "export.jsonl": `{"text":"a"}`}
	for _, command := range []string{
		"", "serve", "send", "recv", "peek", "move", "ping", "outgoing", "token", "status", "sessions",
		"queue create", "queue list", "queue show", "queue update", "queue purge", "queue delete",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, "orders")
			m.ok("", "queue", "create", "payments", "--tx")
			m.ok("1\n2\n3\n4\n", "send", "orders", "--lines")
			if command == "ping" {
				m.serve("--ping")
			}
			_, examples, _ := strings.Cut(m.ok("", append(strings.Fields(command), "--help")...), "Examples:\n")
			examples, _, _ = strings.Cut(examples, "\n\n")
			require.NotEmpty(t, examples)
			for example := range strings.Lines(strings.ReplaceAll(examples, "127.0.0.1", m.address)) {
				line, file, _ := strings.Cut(example, " < ")
				args := shellWord.FindAllString(line, -1)[1:]
				for i := range args {
					args[i] = strings.Trim(args[i], "'")
				}
				switch args[0] {
				case "serve":
					m.serve(append(args[1:], "--listen", m.address)...).stop()
				case "ping":
					m.ok("", append(args, "--timeout", patience.String())...)
				default:
					m.ok(inputs[strings.TrimSpace(file)], args...)
				}
			}
		})
	}
}

func TestMisuseExits2AndNamesTheCause(t *testing.T) {
	m := newMachine(t, "q")
	for line, cause := range map[string]string{
		"sned":                                    "send",
		"queue lst":                               "create, list",
		"send":                                    "argument is missing",
		"send q two words":                        "quote",
		"send q x --ack full-receive":             "--admin-queue",
		"send q x --ack all":                      "full-reach-queue",
		"send q x --priority 8":                   "7",
		"send q x --express --tx":                 "express",
		"send q x --class ack_receive":            "--connector-type",
		"send q x --format yaml":                  "yaml",
		"send q x --time-to-reach-queue 0s":       "above 0",
		"send q --wait queued":                    "--wait=queued",
		"send q x --wait=queued --admin-queue a":  "own acknowledgments",
		"send q file.txt --lines":                 "< FILE",
		"send DIRECT=OS:hostprivate$q x":          "backslash",
		"recv q -n 0":                             "at least 1",
		"recv q -n 2 --all":                       "all",
		"recv q --id=":                            "message id",
		"queue purge q":                           "--yes",
		"queue create r --quota lots":             "2GiB",
		"queue update q":                          "what to change",
		"serve --listen 0.0.0.0:1801":             "--allow",
		"serve --allow friend":                    "CIDR",
		"serve --http :8080":                      "--tls-elsewhere",
		"serve --http 127.0.0.1:0 --tls-cert pem": "together",

		"send q x --label " + strings.Repeat("l", 250): "249",
	} {
		assert.Contains(t, m.fails(2, "", strings.Fields(line)...), cause, line)
	}
	m.holds("q", "")
}

func TestCompletionAndVersion(t *testing.T) {
	m := newMachine(t, "orders", "other")
	assert.Regexp(t, `^msmq version \S+`, m.ok("", "--version"))
	assert.Contains(t, m.ok("", "completion", "bash"), "__start_msmq")
	assert.Equal(t, "orders\n:4\n", m.ok("", "__complete", "recv", "or"))
}
