package qm

import (
	"time"

	"github.com/msmq/msmq/session"
)

const (
	bulkBytes = 8 << 10
	// A sender of bulk waits at most yieldTime for each yieldBytes, so it keeps over 100 MB a second.
	yieldBytes = 256 << 10
	yieldTime  = 2 * time.Millisecond
	// promptGap is how soon after its acknowledgment the next message of a prompt sender comes.
	promptGap = 200 * time.Microsecond
)

// pacing keeps senders and receivers out of each other's way. The Manager's lock guards it.
type pacing struct {
	turn      chan struct{} // held by the session that delivers a large batch
	unyielded int           // bytes that sessions brought since one last made way
	caughtUp  chan struct{} // closed when no receiver trails any more

	arrivals bool          // a session's message is in the open commit
	arrived  chan struct{} // set while the flusher waits, and closed by the next message
	storedAt time.Time     // when the last such commit was synced
	prompt   bool          // the last message came within promptGap of that
}

// deliverInTurn runs deliver once there is room. Large batches go one at a time, in the order that they came:
// hundreds of sessions that all saw room at once would overrun it together.
func (m *Manager) deliverInTurn(batch []session.Message, deliver func(now time.Time) (int, error)) (int, error) {
	size := 0
	for i := range batch {
		size += len(batch[i].Raw)
	}
	if size >= bulkBytes {
		m.pacing.turn <- struct{}{}
		defer func() { <-m.pacing.turn }()
		m.makeWay(size)
	}
	if err := m.awaitRoom(m.network); err != nil {
		return 0, err
	}
	return view(m, func(now time.Time) (int, error) {
		m.pacing.noteArrival(now)
		return deliver(now)
	})
}

// makeWay holds a fast sender back for a moment while a receiver that is nearly as fast is about to lose
// the messages that are still in memory. Once it reads from disk, both are slower.
func (m *Manager) makeWay(size int) {
	m.mu.Lock()
	p := &m.pacing
	if p.unyielded = min(p.unyielded+size, yieldBytes); p.unyielded < yieldBytes || !m.engine.ReceiverTrails(time.Now()) {
		m.mu.Unlock()
		return
	}
	if p.unyielded = 0; p.caughtUp == nil {
		p.caughtUp = make(chan struct{})
	}
	caughtUp := p.caughtUp
	m.mu.Unlock()
	select {
	case <-caughtUp:
	case <-time.After(yieldTime):
	}
}

// noteReceive lets the senders that made way go on.
func (m *Manager) noteReceive(now time.Time) {
	if p := &m.pacing; p.caughtUp != nil && !m.engine.ReceiverTrails(now) {
		close(p.caughtUp)
		p.caughtUp = nil
	}
}

func (p *pacing) noteArrival(now time.Time) {
	if !p.arrivals {
		p.arrivals, p.prompt = true, p.justStored(now)
	}
}

// messageWaits reports whether the open commit has a message from any source, which nothing may hold back.
func (m *Manager) messageWaits() bool {
	return m.pacing.arrivals || m.store.LastID() > m.store.SyncedID()
}

// noteChange ends the flusher's wait for a prompt sender.
func (m *Manager) noteChange() {
	if p := &m.pacing; p.arrived != nil && m.messageWaits() {
		close(p.arrived)
		p.arrived = nil
	}
}

func (p *pacing) justStored(now time.Time) bool {
	return now.After(p.storedAt) && now.Sub(p.storedAt) < promptGap
}

// awaitPromptSender lets a receiver's commit share the sync of a message that is about to come. Otherwise
// each message of a sender that waits for every one would queue behind the removal of the one before.
// It gives up the lock while it waits.
func (m *Manager) awaitPromptSender() {
	p := &m.pacing
	if m.messageWaits() || !p.prompt || !p.justStored(time.Now()) {
		return
	}
	arrived := make(chan struct{})
	p.prompt, p.arrived = false, arrived
	m.mu.Unlock()
	select {
	case <-arrived:
	case <-time.After(promptGap):
	}
	m.mu.Lock()
	p.arrived = nil
}
