package qm_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/security"
	"github.com/msmq/msmq/security/securitytest"
	"github.com/msmq/msmq/wire"
)

// domain is a listing that also takes one host's queues and key, and chooses instances as Active Directory does.
type domain struct {
	directory.Source
	mu     sync.Mutex
	outage error
	queues map[string]directory.Queue
	keys   []byte
}

func (l listing) domain() *domain {
	return &domain{Source: directory.NewFile(l.path), queues: map[string]directory.Queue{}}
}

func (d *domain) use(o *qm.Options) { o.Directory = directory.New(d) }

func (d *domain) do(f func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.outage == nil {
		f()
	}
	return d.outage
}

func (d *domain) fail(outage error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.outage = outage
}

func (d *domain) Publish(_ context.Context, _ wire.GUID, q directory.Queue) (wire.GUID, error) {
	err := d.do(func() {
		if q.Instance = d.queues[q.Name()].Instance; q.Instance.IsZero() {
			q.Instance = wire.NewGUID()
		}
		d.queues[q.Name()] = q
	})
	return q.Instance, err
}

func (d *domain) Withdraw(_ context.Context, _ wire.GUID, name string) error {
	return d.do(func() { delete(d.queues, name) })
}

func (d *domain) Published(context.Context, wire.GUID) (all []directory.Queue, _ error) {
	err := d.do(func() { all = slices.Collect(maps.Values(d.queues)) })
	return all, err
}

func (d *domain) PublishKeys(_ context.Context, _ wire.GUID, keys []byte) error {
	return d.do(func() { d.keys = keys })
}

func (d *domain) labels() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	labels := map[string]string{}
	for name, q := range d.queues {
		labels[name] = q.Label
	}
	return labels
}

func (h *host) formatName(name string) string {
	info, err := h.Queue(name)
	require.NoError(h.w, err)
	return info.FormatName
}

func TestTheDirectoryFollowsPublicQueues(t *testing.T) {
	inWorld(t, func(w *world) {
		d := w.listing().domain()
		b := w.bob(d.use).create(`.\q`, queue.Options{Label: "new"}).queues("private").create(`.\brief`, queue.Options{Temporary: true})
		assert.Equal(w, map[string]string{"q": "new"}, d.labels())
		assert.Equal(w, directory.PublicName(d.queues["q"].Instance).String(), b.formatName(`.\q`))
		require.NoError(w, b.UpdateQueue(w.Context(), `.\q`, queue.Options{Label: "changed"}))
		assert.Equal(w, map[string]string{"q": "changed"}, d.labels())
		require.NoError(w, b.DeleteQueue(w.Context(), `.\q`))
		assert.Empty(w, d.labels())

		for _, name := range []string{"bob", "carol"} {
			key := securitytest.ExchangeKey(w, name)
			require.NoError(w, b.options.Keys.SetExchange(key))
			w.pass(time.Minute)
			published, err := security.ParsePublicKeys(d.keys)
			require.NoError(w, err)
			assert.True(w, key.PublicKey.Equal(published), name)
		}
	})
}

func TestPublishingCatchesUpAfterAnOutage(t *testing.T) {
	inWorld(t, func(w *world) {
		d := w.listing().domain()
		a := w.host(1, d.use).queues(`.\old`)
		d.fail(directory.ErrOffline)
		require.NoError(w, a.DeleteQueue(w.Context(), `.\old`))
		former := a.queues(`.\q`).formatName(`.\q`)
		_, err := a.Publish(w.Context(), true)
		require.ErrorIs(w, err, directory.ErrOffline)
		w.pass(time.Minute)
		d.fail(nil)
		w.pass(time.Minute)
		assert.Equal(w, map[string]string{"old": "", "q": ""}, d.labels(), "only a prune withdraws a stray")

		a.crash()
		require.NotEqual(w, former, a.formatName(`.\q`))
		a.send(former, plain("by its former name")...)
		assert.Len(w, a.peek(`.\q`), 1)
		done, err := a.Publish(w.Context(), true)
		require.NoError(w, err)
		assert.Equal(w, qm.Publication{Queues: 1, Strays: []string{"old"}}, done)
		assert.Equal(w, map[string]string{"q": ""}, d.labels())

		_, err = w.host(2).Publish(w.Context(), false)
		assert.ErrorIs(w, err, directory.ErrNoDirectory)
	})
}

func TestAServerPublishesAtItsStartAndAWayBackDoesNot(t *testing.T) {
	inWorld(t, func(w *world) {
		d, b := w.listing().domain(), w.bob().queues(`.\q`)
		b.kill()
		d.use(&b.options)
		server := b.options
		var err error
		b.options, err = qm.WayBack(w.Context(), "q", server)
		require.NoError(w, err)
		b.start()
		assert.Empty(w, d.labels())

		b.options = server
		b.crash()
		assert.Equal(w, map[string]string{"q": ""}, d.labels())
		assert.NotEmpty(w, d.keys)
	})
}

func TestLocateGivesOwnAndListedQueuesOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		l := w.listing()
		a := w.host(1, l.use).queues("private")
		_, own := a.public(queue.Options{})
		_, other := w.host(2).public(queue.Options{})
		l.write(own, other)
		var paths []string
		for page, err := range a.Locate(w.Context(), directory.Query{}) {
			require.NoError(w, err)
			for _, q := range page {
				paths = append(paths, q.Path)
			}
		}
		assert.ElementsMatch(w, []string{`127.0.0.1\q`, `host2\q`}, paths)

		var failure error
		for _, failure = range a.Locate(w.Context(), directory.Query{Where: []directory.Restriction{{Property: directory.Created, Comparison: directory.Equal, Value: "soon"}}}) {
			break
		}
		assert.ErrorIs(w, failure, queue.ErrInvalid)
	})
}

func TestAListedHostsKeyServesItsPublicQueues(t *testing.T) {
	inWorld(t, func(w *world) {
		l, b := w.listing(), w.bob()
		a := w.host(1, l.use, func(o *qm.Options) { o.Keys = securitytest.Folder(w, "alice") })
		public, sections := b.public(queue.Options{Access: strict})
		_, err := a.Send(w.Context(), public, protected(true, true))
		require.ErrorIs(w, err, queue.ErrNotFound)
		withoutHost := "[queue host2\\q]\nid = " + public[len("PUBLIC="):]
		l.write(withoutHost)
		_, err = a.Send(w.Context(), public, protected(true, true))
		require.ErrorContains(w, err, "--recipient host2 FILE")

		require.NoError(w, a.options.Keys.SetRecipient("HOST2", &securitytest.ExchangeKey(w, "bob").PublicKey))
		w.pass(6 * time.Second) // the folder's time may not have changed, and the bubble's clock hides that it is recent
		for _, listed := range []string{withoutHost, sections} {
			l.write(listed)
			for _, destination := range []string{public, `host2\q`} {
				a.send(destination, protected(true, true))
				got := b.take(`.\q`, 1)[0]
				assert.Equal(w, message.Message{Body: []byte(secretText), Authenticated: true}, message.Message{Body: got.Body, Authenticated: got.Authenticated})
			}
		}
	})
}

// slowDomain takes a minute for each queue.
type slowDomain struct{ *domain }

func (d slowDomain) Publish(ctx context.Context, manager wire.GUID, q directory.Queue) (wire.GUID, error) {
	select {
	case <-time.After(time.Minute):
		return d.domain.Publish(ctx, manager, q)
	case <-ctx.Done():
		return q.Instance, ctx.Err()
	}
}

func TestACallDoesNotOutlastItsContextBehindASlowDirectory(t *testing.T) {
	inWorld(t, func(w *world) {
		source := slowDomain{w.listing().domain()}
		h := w.host(1, func(o *qm.Options) { o.Directory = directory.New(source) })
		first := make(chan error)
		go func() { first <- h.CreateQueue(w.Context(), `.\first`, queue.Options{}) }()
		time.Sleep(time.Second)

		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		began := time.Now()
		assert.NoError(w, h.CreateQueue(ctx, `.\second`, queue.Options{}), "the queue stands, unpublished")
		assert.Equal(w, time.Second, time.Since(began))
		require.NoError(w, <-first)
	})
}
