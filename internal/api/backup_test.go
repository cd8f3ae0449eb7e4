package api

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func TestOnlyTheSocketMayAskForABackup(t *testing.T) {
	f, dir := newFixture(t), filepath.Join(t.TempDir(), "copy")
	f.fill("orders", "a", "b")
	request, err := json.Marshal(backupRequest{dir})
	require.NoError(t, err)
	f.do(403, "POST /v1/backup", string(request))
	assert.NoDirExists(t, dir)

	require.NoError(t, f.host.Listen())
	client := Directory{Path: f.host.dir}.Client()
	defer client.Close(t.Context())
	_, err = exchangeJSON[struct{}](t.Context(), client, "POST", "/v1/backup", backupRequest{""})
	assert.ErrorIs(t, err, queue.ErrInvalid)
	require.NoError(t, client.Backup(t.Context(), dir))
	assert.ErrorIs(t, client.Backup(t.Context(), dir), queue.ErrInvalid)

	restored, err := qm.Open(dir, qm.Options{Offline: true})
	require.NoError(t, err)
	defer restored.Close()
	info, err := restored.Queue("orders")
	require.NoError(t, err)
	assert.Equal(t, 2, info.Messages)
}
