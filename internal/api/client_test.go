package api

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

func TestLeasesEndWithTheirAttachmentInOrder(t *testing.T) {
	f := newFixture(t)
	f.fill("orders", "a", "b", "c", "d", "e", "f")
	client := Remote(f.url, f.token, nil)
	for range 6 {
		_, err := client.Receive(t.Context(), "orders", queue.Read{}, 0)
		require.NoError(t, err)
	}
	f.holds("orders", "")
	time.AfterFunc(20*time.Millisecond, client.link.detach) // as when its process dies
	var got []string
	for range 6 {
		got = append(got, f.texts(f.do(200, "POST /v1/queues/orders/receive?wait=1m", "")))
	}
	assert.Equal(t, "a b c d e f", strings.Join(got, " "))
}

func directoryAt(path string) Directory {
	return Directory{Path: path, Open: func() (*qm.Manager, error) { return qm.Open(path, qm.Options{Offline: true}) }}
}

func TestAWrittenBatchIsRemovedThoughItsServerWentAway(t *testing.T) {
	ctx, d := t.Context(), directoryAt(filepath.Join(t.TempDir(), strings.Repeat("long", 40)))
	holder := d.Client()
	defer holder.Close(ctx)
	_, err := holder.CreateQueue(ctx, "..", queue.Options{})
	require.NoError(t, err)
	var batch Outbound
	batch.SetProperties(message.Message{Delivery: message.Express})
	for _, text := range []string{"a", "b", "c"} {
		batch.Add([]byte(text))
	}
	_, err = holder.Send(ctx, "..", &batch, SendOptions{})
	require.NoError(t, err)
	held, err := holder.Receive(ctx, "..", queue.Read{Max: 3}, 0)
	require.NoError(t, err)

	manager, err := d.Take(ctx)
	require.NoError(t, err)
	host := NewHost(d.Path, Config{Manager: manager})
	require.NoError(t, host.Listen())
	defer manager.Close()
	defer host.Close(context.Background())
	_, err = d.Take(ctx)
	require.ErrorContains(t, err, "another msmq serve")

	require.NoError(t, held.Settle(ctx, 2, false))
	left, err := manager.Peek(ctx, "..", queue.Read{Max: 3, NoWait: true})
	require.NoError(t, err)
	require.Len(t, left, 1)
	assert.Equal(t, "c", string(left[0].Body))
}
