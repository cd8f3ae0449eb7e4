package cli_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/qm"
)

func (m *machine) get(path, token string, status int) string {
	m.Helper()
	return m.call(http.MethodGet, path, token, "", status)
}

func (m *machine) call(method, path, token, body string, status int) string {
	m.Helper()
	request, err := http.NewRequestWithContext(m.Context(), method, "http://"+m.address+":18080"+path, strings.NewReader(body))
	require.NoError(m, err)
	request.Close = true
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(token))
	}
	answer, err := http.DefaultClient.Do(request)
	require.NoError(m, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	require.NoError(m, err)
	require.Equal(m, status, answer.StatusCode, "%s: %s", path, text)
	return string(text)
}

func TestMetricsFollowTheQueuesAndNeedAToken(t *testing.T) {
	t.Parallel()
	m, far := newMachine(t, "orders", "empty"), newMachine(t)
	m.serve("--http", m.address+":18080")
	m.ok("a\nb\n", "send", "orders", "--lines")
	far.ok("", "send", m.name("missing"), "x")
	m.ok("", "send", far.name("q"), "x")
	m.ok("", "outgoing", "pause", far.name("q"))

	assert.NotContains(t, m.get("/metrics", "", http.StatusUnauthorized), "orders")
	assert.NotContains(t, m.get("/metrics", m.ok("", "token", "create", "app", "--queue", "orders"), http.StatusForbidden), "empty")
	m.get("/metrics", m.ok("", "token", "create", "dashboard", "--read-only"), http.StatusOK)
	scraper := m.ok("", "token", "create", "prometheus", "--metrics-only")
	assert.Contains(t, m.get("/v1/queues/orders/messages", scraper, http.StatusForbidden), "limited to /metrics")
	assert.Regexp(t, `prometheus +metrics-only`, m.ok("", "token", "list"))
	text := m.get("/metrics", scraper, http.StatusOK)
	for _, line := range []string{
		`msmq_queue_messages{queue="orders"} 2`,
		`msmq_queue_messages{queue="empty"} 0`,
		`msmq_journal_bytes{queue="empty"} 0`,
		`msmq_queue_messages{queue="system$;rejected"} 1`,
		`msmq_refused_total{reason="nack_bad_dst_q"} 1`,
		`msmq_outgoing_state{destination="` + strings.ReplaceAll(far.name("q"), `\`, `\\`) + `",state="paused"} 1`,
	} {
		assert.Contains(t, text, line+"\n")
	}
	assert.Regexp(t, `msmq_sync_duration_seconds_count [1-9]`, text)
	assert.NotContains(t, text, "missing")
}

func TestAServerThatWaitsForItsStoreIsHealthyButNotReady(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	holder, err := qm.Open(m.dir, qm.Options{Offline: true})
	require.NoError(t, err)
	defer holder.Close()
	j := m.start(nil, nil, "serve", "--listen", m.address, "--http", m.address+":18080")
	j.shows(&j.stderr, "answering probes")
	m.get("/healthz", "", http.StatusOK)
	m.get("/readyz", "", http.StatusServiceUnavailable)
	assert.Contains(t, m.get("/v1/queues", "", http.StatusServiceUnavailable), `"type":"urn:msmq:problem:not-ready"`)

	require.NoError(t, holder.Close())
	j.shows(&j.stderr, "msg=listening")
	m.get("/healthz", "", http.StatusOK)
	m.get("/readyz", "", http.StatusOK)
	token, err := os.ReadFile(filepath.Join(m.dir, "token"))
	require.NoError(t, err)
	m.get("/v1/queues", string(token), http.StatusOK)
	j.stop()
}
