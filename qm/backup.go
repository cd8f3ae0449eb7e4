package qm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/qm/queue"
)

// Backup writes a consistent copy of the queue manager to dir, which must be new or empty, and verifies it.
// The copy holds all that was done before the call, and the keys and directory settings that are in the data
// directory. Other calls and sessions go on meanwhile.
//
// To restore, Open the copy in place of the original. It keeps the GUID, and skips the message and sequence
// ids that the original may have used since. Outgoing transactional messages in it may have been delivered
// since, so they move to queue.DeadXact.
func (m *Manager) Backup(ctx context.Context, dir string) error {
	if err := m.change(ctx, func(time.Time) error { return nil }); err != nil {
		return err
	}
	snapshot, err := view(m, func(time.Time) (*store.Snapshot, error) { return m.store.Snapshot(), nil })
	if err != nil {
		return err
	}
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		snapshot.Release()
	}()
	err = snapshot.WriteToDir(ctx, dir)
	if errors.Is(err, store.ErrOccupied) {
		return fmt.Errorf("%w: %w", queue.ErrInvalid, err)
	}
	return err
}
