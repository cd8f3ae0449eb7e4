package qm

import (
	"context"
	"runtime"
	"time"
)

const (
	tickInterval = 200 * time.Millisecond
	// maxUnsynced bounds the bytes that wait in memory for a slow disk.
	maxUnsynced = 8 << 20
)

// flushLoop is the group commit: all that happens during one write and sync goes into the next.
func (m *Manager) flushLoop() {
	defer close(m.flusherDone)
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-m.flushNow:
			runtime.Gosched() // writers that are ready to run join this commit
		case <-ticker.C:
			signal(m.dialNow)
		case <-m.stopFlusher:
			m.flush()
			return
		}
		m.flush()
	}
}

func (m *Manager) flush() {
	m.mu.Lock()
	defer m.unlock()
	if m.store.Err() != nil {
		return
	}
	m.awaitPromptSender()
	began := time.Now()
	if m.err == nil && m.engine.Tick(began) {
		signal(m.flushNow)
	}
	f := m.engine.BeginFlush()
	if f == nil {
		return
	}
	arrivals := m.pacing.arrivals
	m.pacing.arrivals = false
	m.mu.Unlock()
	err := f.Write()
	if m.options.OnSync != nil {
		m.options.OnSync(time.Since(began))
	}
	m.mu.Lock()
	if arrivals {
		m.pacing.storedAt = time.Now()
	}
	m.engine.EndFlush(f, err)
	close(m.flushed)
	m.flushed = make(chan struct{})
}

// awaitSync waits until an epoch is durable.
func (m *Manager) awaitSync(ctx context.Context, epoch uint64) error {
	return m.awaitFlush(ctx, func() bool { return m.store.Synced() >= epoch })
}

// awaitRoom holds a writer back while the disk is behind, or the store may be another host's.
func (m *Manager) awaitRoom(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := m.awaitLease(ctx); err != nil {
		return err
	}
	return m.awaitFlush(ctx, func() bool { return m.err != nil || m.store.Pending() < maxUnsynced })
}

// awaitFlush outlasts a Close, whose last flush still covers the calls that came before it.
func (m *Manager) awaitFlush(ctx context.Context, reached func() bool) error {
	for ended := false; ; {
		m.mu.Lock()
		ok, flushed, failed, err := reached(), m.flushed, m.store.Err(), m.err
		m.mu.Unlock()
		switch {
		case ok:
			return nil
		case failed != nil:
			return failed
		case ended:
			return err
		}
		stopped := m.done
		if err != nil {
			stopped = nil
		}
		select {
		case <-flushed:
		case <-stopped:
		case <-m.flusherDone:
			ended = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
