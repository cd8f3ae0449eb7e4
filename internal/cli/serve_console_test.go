package cli_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/api"
)

func TestServeSaysWhereTheConsoleAndItsTokenAre(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	server := m.serve("--http", m.address+":18080")
	assert.Equal(t, "http://"+m.address+":18080/", server.shows(&server.stderr, `console.* open=(\S+)`))
	token, err := api.ReadToken(server.shows(&server.stderr, `token_file=(\S+)`))
	require.NoError(t, err)
	assert.NotContains(t, server.stderr.String(), token)
	assert.Contains(t, m.get("/", "", http.StatusOK), "console/main.js")
	m.get("/v1/grant", token, http.StatusOK)
}
