package directory

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/msmq/msmq/internal/vfs"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/wire"
)

const (
	freshFor  = 5 * time.Minute
	absentFor = 10 * time.Second
	// retryAfter spares each caller the wait for a source that has just been found offline.
	retryAfter = 15 * time.Second
	// trustFor bounds how long an outage can hide that a certificate was revoked.
	trustFor  = 24 * time.Hour
	forever   = time.Duration(1<<63 - 1)
	saveAfter = 2 * time.Second
	maxCached = 100_000
)

// Cache is a Source that remembers another's answers for five minutes, and goes on giving them while that
// is offline: certificates for a day, and the rest without limit. Searches are never cached.
type Cache struct {
	Source
	path string

	load      sync.Once
	saving    sync.Mutex
	mu        sync.Mutex
	answers   map[string]answer
	absent    map[string]time.Time // apart, so that strangers' questions push out no answer
	asking    map[string]*question
	outage    error
	outageAt  time.Time
	saveTimer *time.Timer // nil while all is saved
}

type answer struct {
	Time         time.Time           `json:"time"`
	Place        Place               `json:"place,omitzero"`
	Members      []packet.FormatName `json:"members,omitempty"`
	Keys         []byte              `json:"keys,omitempty"`
	Certificates [][]byte            `json:"certificates,omitempty"`
}

// question is one that is being asked, for all who want its answer.
type question struct {
	done chan struct{}
	err  error
	answer
}

// NewCache returns a Cache that keeps its answers in the file at path, or only in memory if that is empty.
func NewCache(source Source, path string) *Cache {
	return &Cache{Source: source, path: path, answers: map[string]answer{}, absent: map[string]time.Time{}, asking: map[string]*question{}}
}

// Find implements Source.
func (c *Cache) Find(ctx context.Context, name packet.FormatName) (Place, error) {
	a, err := c.get(ctx, "place "+name.Key(), forever, func(ctx context.Context, a *answer) (err error) {
		a.Place, err = c.Source.Find(ctx, name)
		return err
	})
	return a.Place, err
}

// Members implements Source.
func (c *Cache) Members(ctx context.Context, list wire.GUID) ([]packet.FormatName, error) {
	a, err := c.get(ctx, "list "+list.String(), forever, func(ctx context.Context, a *answer) (err error) {
		a.Members, err = c.Source.Members(ctx, list)
		return err
	})
	return a.Members, err
}

// ExchangeKeys implements Source.
func (c *Cache) ExchangeKeys(ctx context.Context, queue packet.FormatName) ([]byte, error) {
	a, err := c.get(ctx, "keys "+queue.Key(), forever, func(ctx context.Context, a *answer) (err error) {
		a.Keys, err = c.Source.ExchangeKeys(ctx, queue)
		return err
	})
	return a.Keys, err
}

// Certificates implements Source.
func (c *Cache) Certificates(ctx context.Context, user wire.SID) ([][]byte, error) {
	key := "user " + user.String()
	own := append(wire.SID(nil), user...) // the question may outlast the caller's packet
	a, err := c.get(ctx, key, trustFor, func(ctx context.Context, a *answer) (err error) {
		a.Certificates, err = c.Source.Certificates(ctx, own)
		return err
	})
	return a.Certificates, err
}

// within is false for a time in the future, so that a clock that was set back prolongs nothing.
func within(since time.Time, d time.Duration) bool {
	age := time.Since(since)
	return d == forever || age >= 0 && age < d
}

func (c *Cache) get(ctx context.Context, key string, keep time.Duration, fetch func(context.Context, *answer) error) (answer, error) {
	c.load.Do(c.read)
	c.mu.Lock()
	old, known := c.answers[key]
	usable := known && within(old.Time, keep)
	q, outage := c.asking[key], c.outage
	switch {
	case known && within(old.Time, freshFor), usable && q != nil:
		c.mu.Unlock()
		return old, nil
	case within(c.absent[key], absentFor):
		c.mu.Unlock()
		return answer{}, ErrNotFound
	case outage != nil && within(c.outageAt, retryAfter):
		q = &question{done: make(chan struct{}), err: outage}
		close(q.done)
	case q == nil:
		q = &question{done: make(chan struct{})}
		c.asking[key] = q
		go func() {
			q.err = fetch(context.WithoutCancel(ctx), &q.answer)
			c.record(key, q)
		}()
	}
	c.mu.Unlock()
	select {
	case <-ctx.Done():
		return answer{}, ctx.Err()
	case <-q.done:
	}
	if usable && errors.Is(q.err, ErrOffline) {
		return old, nil
	}
	return q.answer, q.err
}

func (c *Cache) record(key string, q *question) {
	defer close(q.done)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.asking, key)
	if q.Time = time.Now(); errors.Is(q.err, ErrOffline) {
		c.outage, c.outageAt = q.err, q.Time
		return
	}
	_, had := c.answers[key]
	delete(c.answers, key)
	if c.outage = nil; q.err == nil {
		put(c.answers, key, q.answer)
	} else if errors.Is(q.err, ErrNotFound) {
		put(c.absent, key, q.Time)
	}
	if (had || q.err == nil) && c.path != "" && c.saveTimer == nil {
		c.saveTimer = time.AfterFunc(saveAfter, func() { _ = c.save() }) // the next answer tries again
	}
}

// put forgets an entry at random if the map is full.
func put[V any](m map[string]V, key string, value V) {
	if len(m) >= maxCached {
		for other := range m {
			delete(m, other)
			break
		}
	}
	m[key] = value
}

// read takes a missing or damaged file as an empty one: all in it can be asked again.
func (c *Cache) read() {
	var saved map[string]answer
	if data, err := os.ReadFile(c.path); err == nil && json.Unmarshal(data, &saved) == nil && saved != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.answers = saved
	}
}

func (c *Cache) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.mu.Lock()
	if c.saveTimer == nil {
		c.mu.Unlock()
		return nil
	}
	c.saveTimer.Stop()
	c.saveTimer = nil
	answers := maps.Clone(c.answers)
	c.mu.Unlock()
	data, err := json.Marshal(answers)
	if err != nil {
		return err
	}
	return vfs.Replace(c.path, data)
}

// Rest implements Source.
func (c *Cache) Rest() error { return errors.Join(c.save(), c.Source.Rest()) }
