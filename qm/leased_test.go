package qm_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
)

// doubtful is a store.Leased whose lease can be put in doubt.
type doubtful struct {
	store.Medium
	inDoubt atomic.Bool
}

func (d *doubtful) AwaitLease(ctx context.Context) error {
	if !d.inDoubt.Load() {
		return nil
	}
	<-ctx.Done()
	return ctx.Err()
}

func (*doubtful) Done() <-chan struct{} { return nil }
func (*doubtful) Err() error            { return nil }

func TestNothingIsHandedOutWhileAnotherHostMayHaveTakenOver(t *testing.T) {
	files, err := store.OpenDir(vfs.OS, t.TempDir())
	require.NoError(t, err)
	medium := &doubtful{Medium: files}
	m, err := qm.OpenMedium(medium, store.Options{SegmentSize: 64 << 10}, qm.Options{Offline: true})
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.CreateQueue(t.Context(), "q", queue.Options{}))
	_, err = m.Send(t.Context(), "q", message.Message{Label: "once"})
	require.NoError(t, err)

	medium.inDoubt.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = m.Receive(ctx, "q", queue.Read{})
	medium.inDoubt.Store(false)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	lease, err := m.Receive(t.Context(), "q", queue.Read{NoWait: true})
	require.NoError(t, err)
	require.Equal(t, "once", lease.Messages()[0].Label)
}
