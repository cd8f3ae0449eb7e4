package qm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/session"
	"github.com/msmq/msmq/wire"
)

// Everything here runs outside the lock, because the directory may be slow.

func needsDirectory(name packet.FormatName) bool {
	return name.Kind == packet.FormatPublic || name.Kind == packet.FormatPrivate || name.Kind == packet.FormatDistributionList
}

// publicPath returns the direct name for text such as host\queue, which a directory may know better.
func publicPath(destination string) (packet.FormatName, bool) {
	path, err := packet.ParsePathName(destination)
	public := err == nil && path.Host != "." && path.Path.Kind == packet.PathPublic && path.Path.Subqueue == ""
	return directory.DirectName(path), public
}

func (m *Manager) draft(ctx context.Context, send Send) (*engine.Draft, error) {
	resolved, err := m.resolveDestination(ctx, send.Destination)
	if err != nil {
		return nil, err
	}
	draft, err := m.engine.DraftResolved(send.Destination, resolved, send.Messages, send.Key)
	if err == nil && m.options.Directory != nil {
		m.findAll(ctx, draft.ReplyQueues())
	}
	return draft, err
}

// resolveDestination returns nil for a destination that stands for itself.
func (m *Manager) resolveDestination(ctx context.Context, destination string) (*engine.Resolved, error) {
	if m.options.Directory == nil {
		return nil, nil
	}
	if !packet.IsFormatName(destination) {
		return m.resolvePath(ctx, destination)
	}
	typed, err := packet.ParseFormatNames(destination)
	if err != nil || !slices.ContainsFunc(typed, needsDirectory) {
		return nil, nil // the engine words the error
	}
	names, err := m.options.Directory.Expand(ctx, typed)
	if err != nil {
		return nil, directoryError(err)
	}
	r := &engine.Resolved{Listed: typed, Managers: map[wire.GUID]wire.GUID{}}
	aliases := map[string]bool{} // the direct names of queues that are also named by GUID
	for _, name := range names {
		if !needsDirectory(name) || name.Path.Subqueue != "" || m.isLocal(name) {
			continue
		}
		place, err := m.find(ctx, name)
		if err != nil {
			return nil, err
		}
		r.Managers[name.GUID] = place.Manager
		for _, host := range []string{place.Computer, place.Host} {
			path := packet.PathName{Host: host, Path: packet.QueuePath{Kind: packet.PathPublic, Name: place.Queue}}
			aliases[directory.DirectName(path).Key()] = true
		}
	}
	return r, m.locked(func(time.Time) error {
		locals := map[uint32]bool{}
		r.Queues = slices.DeleteFunc(names, func(name packet.FormatName) bool {
			number := m.engine.LocalNumber(name)
			repeated := number != 0 && locals[number]
			locals[number] = true
			return repeated || aliases[name.Key()]
		})
		return nil
	})
}

// resolvePath leaves a path that the directory lacks to be sent to as a direct name.
func (m *Manager) resolvePath(ctx context.Context, destination string) (*engine.Resolved, error) {
	name, public := publicPath(destination)
	if !public || m.isLocal(name) {
		return nil, nil
	}
	place, err := m.options.Directory.Find(ctx, name)
	if errors.Is(err, directory.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w; the DIRECT= name itself needs no directory", directoryError(err))
	}
	if !m.isLocal(place.Name) {
		err = m.learn(place)
	}
	return &engine.Resolved{Queues: []packet.FormatName{place.Name}, Managers: map[wire.GUID]wire.GUID{place.Name.GUID: place.Manager}}, err
}

func (m *Manager) isLocal(name packet.FormatName) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.engine.IsLocal(name)
}

// find tells the engine where another host's PUBLIC= or PRIVATE= name leads.
func (m *Manager) find(ctx context.Context, name packet.FormatName) (directory.Place, error) {
	place, cause := m.options.Directory.Find(ctx, name)
	if cause == nil {
		return place, m.learn(place)
	}
	return view(m, func(time.Time) (directory.Place, error) {
		if errors.Is(cause, directory.ErrNotFound) && m.engine.Unlearn(name) {
			return directory.Place{}, nil
		}
		if last, known := m.engine.Recall(name); known && errors.Is(cause, directory.ErrOffline) {
			return directory.Place{Manager: last.Manager}, nil
		}
		return directory.Place{}, directoryError(cause)
	})
}

func (m *Manager) learn(place directory.Place) error {
	if place.Manager == m.ID() {
		return fmt.Errorf("%w: the directory puts %s on this host, which has no such queue", queue.ErrNotFound, place.Name)
	}
	return m.locked(func(now time.Time) error {
		return m.engine.Learn(now, place.Name, engine.Place{Host: place.Host, Manager: place.Manager})
	})
}

// directoryError adds the cause by which callers know such a failure.
func directoryError(err error) error {
	switch {
	case errors.Is(err, directory.ErrNotFound):
		return fmt.Errorf("%w: %w; see msmq locate, or use a DIRECT= name", queue.ErrNotFound, err)
	case errors.Is(err, directory.ErrInvalid):
		return fmt.Errorf("%w: %w", queue.ErrInvalid, err)
	}
	return err
}

// findAll looks names up ahead of need, because replies are made under the lock. An admin or report queue
// that stays unknown is taken to be where its message came from.
func (m *Manager) findAll(ctx context.Context, names []packet.FormatName) {
	for _, name := range names {
		if needsDirectory(name) && !m.isLocal(name) {
			_, _ = m.find(ctx, name)
		}
	}
}

// maxReplyLookups bounds the questions that one batch from a peer can cause.
const maxReplyLookups = 64

func (m *Manager) findReplyQueuesOf(ctx context.Context, batch []session.Message) {
	if m.options.Directory == nil {
		return
	}
	var names []packet.FormatName
	note := func(id wire.GUID) {
		if len(names) < maxReplyLookups && !slices.ContainsFunc(names, func(name packet.FormatName) bool { return name.GUID == id }) {
			names = append(names, directory.PublicName(id))
		}
	}
	for i := range batch {
		p := &batch[i].UserMessage
		if p.User.AdminQueue.Type == packet.QueuePublic && p.Properties.Acks != 0 {
			note(p.User.AdminQueue.GUID)
		}
		if p.HasDebug && !p.Debug.QueueIdentifier.IsZero() {
			note(p.Debug.QueueIdentifier)
		}
	}
	m.findAll(ctx, names)
}

// directNames returns a name with a host for each queue of a destination, where the directory has one.
func directNames(ctx context.Context, d *directory.Directory, destination string) []packet.FormatName {
	names, err := packet.ParseFormatNames(destination)
	if path, pathErr := packet.ParsePathName(destination); err != nil && pathErr == nil {
		names = []packet.FormatName{directory.DirectName(path)}
	}
	names, _ = d.Expand(ctx, names) // the send that follows reports what is wrong
	_, byPath := publicPath(destination)
	for i, name := range names {
		if byPath || needsDirectory(name) {
			if place, err := d.Find(ctx, name); err == nil {
				names[i] = directory.DirectName(packet.PathName{Host: place.Host})
			}
		}
	}
	return names
}

// countQueues returns how many copies a message to a destination has.
func (m *Manager) countQueues(ctx context.Context, destination string) (int, error) {
	names, _ := packet.ParseFormatNames(destination) // a path names one queue
	resolved, err := m.resolveDestination(ctx, destination)
	if err == nil && resolved != nil {
		names = resolved.Queues
	}
	distinct := map[string]bool{}
	for _, name := range names {
		distinct[name.Key()] = true
	}
	return max(len(distinct), 1), err
}
