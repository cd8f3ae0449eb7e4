package qm

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/wire"
)

// directoryRound is how often waiting messages' hosts are looked up again, and failed publishing is retried.
const directoryRound = time.Minute

// Locate finds this queue manager's public queues and those in Options.Directory, in pages: see
// [directory.Directory.Locate].
func (m *Manager) Locate(ctx context.Context, query directory.Query) iter.Seq2[[]directory.Queue, error] {
	return func(yield func([]directory.Queue, error) bool) {
		infos, err := m.Queues()
		if err != nil {
			yield(nil, err)
			return
		}
		own := []directory.Queue{}
		for _, info := range infos {
			if !info.Instance.IsZero() {
				own = append(own, m.listing(info))
			}
		}
		for page, err := range m.options.Directory.Locate(ctx, query, own) {
			if !yield(page, directoryError(err)) {
				return
			}
		}
	}
}

func (m *Manager) listing(q queue.Info) directory.Queue {
	return directory.Queue{
		Path: m.engine.Host() + strings.TrimPrefix(q.Name, "."), Instance: q.Instance, Label: q.Label, Type: q.Type,
		Transactional: q.Transactional, Journal: q.Journal, Quota: q.Quota, JournalQuota: q.JournalQuota,
		Authenticate: q.Authenticate, Privacy: q.Privacy.String(), Created: q.Created, Modified: q.Modified,
	}
}

// Publication is what Publish did.
type Publication struct {
	Queues int  `json:"queues"` // that are now published
	Key    bool `json:"key"`    // the exchange key is published
	// Strays are the queues that the directory has for this host, and the host does not.
	Strays []string `json:"strays,omitempty"`
}

// Publish brings the directory up to date with the public queues and the exchange key. Each queue takes the
// instance that the directory has for it. Strays are withdrawn only with prune: they may be those of a
// Windows host whose place we took, and have permissions that we could not restore.
//
// Creating, updating and deleting a queue publish by themselves, and only log a failure.
func (m *Manager) Publish(ctx context.Context, prune bool) (done Publication, _ error) {
	publisher, err := m.options.Directory.Publisher()
	if err != nil {
		return done, err
	}
	published, err := publisher.Published(ctx, m.ID())
	if err != nil {
		return done, err
	}
	if done.Key, err = m.publishKey(ctx, publisher); err != nil {
		return done, err
	}
	infos, err := m.Queues()
	for _, info := range infos {
		if !publishable(info) {
			continue
		}
		failure := m.publishQueue(ctx, publisher, info.Name)
		if err = errors.Join(err, failure); failure == nil {
			done.Queues++
		} else if errors.Is(failure, directory.ErrOffline) || ctx.Err() != nil {
			return done, err
		}
	}
	for _, q := range published {
		name := `.\` + q.Name()
		if _, absent := m.Queue(name); errors.Is(absent, queue.ErrNotFound) {
			if done.Strays = append(done.Strays, q.Name()); prune {
				err = errors.Join(err, m.publishQueue(ctx, publisher, name))
			}
		}
	}
	return done, err
}

func publishable(q queue.Info) bool { return !q.Instance.IsZero() && !q.Temporary }

func (m *Manager) publishKey(ctx context.Context, publisher directory.Publisher) (bool, error) {
	keys, err := m.Keyring()
	if err != nil || keys.Exchange == nil {
		return false, err
	}
	return true, publisher.PublishKeys(ctx, m.ID(), security.AppendPublicKeys(nil, &keys.Exchange.PublicKey))
}

// publishQueue makes the directory agree with a public queue as it is now, or with its absence.
func (m *Manager) publishQueue(ctx context.Context, publisher directory.Publisher, name string) error {
	select {
	case m.publishing <- struct{}{}:
		defer func() { <-m.publishing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	info, err := m.Queue(name)
	if errors.Is(err, queue.ErrNotFound) {
		return publisher.Withdraw(ctx, m.ID(), strings.TrimPrefix(name, `.\`))
	} else if err != nil {
		return err
	}
	var instance wire.GUID
	if instance, err = publisher.Publish(ctx, m.ID(), m.listing(info)); err != nil || instance == info.Instance {
		return err
	}
	return m.change(ctx, func(time.Time) error { return m.engine.Adopt(name, instance) })
}

// announced runs a change to a queue, and then publishes it. The change stands even if that fails.
func (m *Manager) announced(ctx context.Context, name string, change func() error) error {
	if m.options.Directory == nil {
		return change()
	}
	info, missing := m.Queue(name)
	if err := change(); err != nil {
		return err
	}
	if missing != nil {
		info, _ = m.Queue(name) // if it is gone again, whoever deleted it publishes that
	}
	if !publishable(info) {
		return nil
	}
	publisher, err := m.options.Directory.Publisher()
	if err == nil {
		err = m.publishQueue(ctx, publisher, info.Name)
	}
	if publishFailed(err) {
		m.published.Store(false)
		m.options.Logger.Warn("the directory is out of date; msmq directory publish mends that", "queue", info.Name, "cause", err.Error())
	}
	return nil
}

func publishFailed(err error) bool {
	return err != nil && !errors.Is(err, directory.ErrNoDirectory) && !errors.Is(err, directory.ErrNotJoined)
}

func (m *Manager) directoryLoop() {
	ticker := time.NewTicker(directoryRound)
	defer ticker.Stop()
	var lastFailure string
	for ctx := m.network; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-m.publishNow:
		}
		awaited, _ := view(m, func(time.Time) ([]packet.FormatName, error) { return m.engine.Awaited(), nil })
		m.findAll(ctx, awaited)

		publisher, err := m.options.Directory.Publisher()
		if err == nil && m.published.Swap(true) {
			_, err = m.publishKey(ctx, publisher)
		} else if err == nil {
			_, err = m.Publish(ctx, false)
		}
		if err == nil {
			lastFailure = ""
			continue
		}
		if m.published.Store(false); publishFailed(err) && ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			m.options.Logger.Warn("publishing in the directory failed, and is tried each minute", "cause", lastFailure)
		}
	}
}
