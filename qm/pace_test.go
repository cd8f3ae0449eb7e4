package qm_test

import (
	"context"
	"encoding/binary"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// The segments are tiny, so the receiver trails all the time. Then it stops, with the senders making way for it.
func TestSendersThatMakeWayOutlastAReceiverThatStops(t *testing.T) {
	const senders, each, taken = 4, 1500, 2000
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	start := func(options qm.Options) *qm.Manager {
		m, err := openOn(vfs.NewMem(), options)
		require.NoError(t, err)
		t.Cleanup(func() { m.Close() })
		return m
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	to := start(qm.Options{})
	require.NoError(t, to.CreateQueue(ctx, "q", queue.Options{}))
	go to.Serve(ctx, listener) //nolint:errcheck // it ends with the test

	var sending sync.WaitGroup
	for sender := range uint32(senders) {
		from := start(qm.Options{Routes: map[string]string{"far": listener.Addr().String()}})
		messages := make([]message.Message, each)
		for i := range messages {
			messages[i] = message.Message{AppSpecific: sender, Body: binary.LittleEndian.AppendUint32(make([]byte, 1000), uint32(i))}
		}
		sending.Go(func() {
			_, err := from.Transfer(ctx, `DIRECT=OS:far\private$\q`, messages...)
			assert.NoError(t, err)
		})
	}
	var next [senders]uint32
	receive := func(count int) {
		for count > 0 {
			lease, err := to.Receive(ctx, "q", queue.Read{Max: min(count, 16)})
			require.NoError(t, err)
			require.NoError(t, lease.Commit(ctx))
			for _, m := range lease.Messages() {
				require.Equal(t, next[m.AppSpecific], binary.LittleEndian.Uint32(m.Body[1000:]))
				next[m.AppSpecific]++
				count--
			}
		}
	}
	receive(taken)
	sending.Wait()
	receive(senders*each - taken)
}
