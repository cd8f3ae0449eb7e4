// Package engine is the queue manager's rules, without goroutines, locks, sockets or a clock. Package qm
// drives it for real, and the simulation drives it from a seed.
//
// The caller holds one lock around every call, except where a method says otherwise. All that happens
// between two flushes is one commit of the store, so an event and its consequences survive a crash
// together or not at all. Nothing is shown to a receiver or a peer before its commit is synced.
//
// Every message comes in through admit or forward, and leaves through remove.
package engine

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// The first letter of a key in the store says what its value is.
const (
	keyCounters    = "c"
	prefixBox      = "b"
	prefixHistory  = "h"
	prefixSequence = "s"
	prefixSender   = "w"
	prefixSendKey  = "k"
	prefixPlace    = "p"
)

// Config is what an Engine needs to know about its host.
type Config struct {
	ID            wire.GUID // for a new store; zero takes NewGUID's
	NewGUID       func() wire.GUID
	Host          string   // how peers reach us
	Aliases       []string // other names of this host
	Quota         int64
	InsecureNacks bool
	Logger        *slog.Logger
	SRMP          packet.FormatName // any queue behind our SRMP listener; zero without one
}

// Engine is one queue manager.
type Engine struct {
	config  Config
	id      wire.GUID
	aliases map[string]bool
	store   *store.Store

	counters      counters
	syncedOrdinal uint32
	dirty         bool
	// Callbacks for when the open commit, and the one being written, are synced.
	afterOpen, afterWriting []func()

	catalog
	history   history
	sequences incomingSequences
	senders   senders
	sendKeys  sendKeys
	places    map[wire.GUID]datedPlace
	network

	bytes   int64
	tally   tally
	scratch scratch

	bulkReceiver receiverPlace

	active              bool // a message came or went since the last housekeeping
	idle                bool
	housekept, tidiedUp time.Time
}

// Open loads a queue manager from its store, or starts one in an empty store.
func Open(now time.Time, s *store.Store, config Config) (*Engine, error) {
	e := &Engine{config: config, store: s, dirty: true, aliases: map[string]bool{".": true, "localhost": true}}
	for _, alias := range config.Aliases {
		e.aliases[hostKey(alias)] = true
	}
	e.aliases[hostKey(config.Host)] = true
	e.init()
	e.tally.init()
	if _, err := e.ownName(packet.QueuePath{Kind: packet.PathPrivate, Name: "q"}); err != nil {
		return nil, fmt.Errorf("the host name %q cannot stand in a format name: %w", config.Host, err)
	}
	for _, load := range []func(time.Time) error{
		e.loadCounters, e.loadSenders, e.loadPlaces, e.adoptOrphans, e.loadCatalog, e.loadHistory, e.loadSequences, e.loadSendKeys,
		e.fileStranded, e.startOver, e.deleteTemporaryQueues,
	} {
		if err := load(now); err != nil {
			return nil, err
		}
	}
	return e, s.Err()
}

// ID returns the queue manager's GUID. It needs no lock.
func (e *Engine) ID() wire.GUID { return e.id }

// Commit returns the epoch whose sync makes all that has happened so far durable.
func (e *Engine) Commit() uint64 {
	e.dirty = true
	return e.store.Epoch()
}

func (e *Engine) afterSync(f func()) {
	e.dirty = true
	e.afterOpen = append(e.afterOpen, f)
}

// Dirty reports whether a flush has something to write.
func (e *Engine) Dirty() bool { return e.dirty || e.store.Dirty() }

// BeginFlush closes the open commit. It returns nil if there is nothing to write. The caller then calls
// the flush's Write, without the lock, and EndFlush.
func (e *Engine) BeginFlush() *store.Flush {
	if e.dirty {
		e.history.save(e.store)
		e.saveSequences()
		e.saveCounters()
		e.dirty = false
	}
	e.afterOpen, e.afterWriting = e.afterWriting, e.afterOpen
	return e.store.BeginFlush()
}

// EndFlush takes the result of a flush's Write, and shows receivers and peers what is now durable.
func (e *Engine) EndFlush(f *store.Flush, err error) {
	e.store.EndFlush(f, err)
	if err == nil {
		for _, announce := range e.afterWriting {
			announce()
		}
	}
	clear(e.afterWriting)
	e.afterWriting = e.afterWriting[:0]
}

// Tick runs the timers and a step of the store's upkeep. Call it before each flush, and several times a
// second. It reports whether work is left for another call at once.
func (e *Engine) Tick(now time.Time) (more bool) {
	more = e.expire(now)
	if passed(now, e.housekept, time.Second) {
		e.housekept, e.idle, e.active = now, !e.active, false
		e.resendUnordered(now)
		e.dropUnusedBoxes(now)
	}
	if passed(now, e.tidiedUp, time.Hour) {
		e.tidiedUp = now
		e.history.forget(e.store, unix(now))
		e.forgetSequences(unix(now))
		e.forgetSenders(unix(now))
		e.forgetOldPlaces(unix(now))
		e.sendKeys.trim(unix(now))
	}
	return e.store.Maintain(e.idle && !e.active) || more
}

// Stats returns the totals.
func (e *Engine) Stats() queue.Stats {
	return queue.Stats{
		ID: e.id, Bytes: e.bytes, DiskBytes: e.store.Stats().DiskBytes, Sessions: len(e.links),
		Duplicates: e.tally.duplicates, Dropped: e.tally.dropped,
		Refused: byName(e.tally.refused), Failed: byName(e.tally.failed),
	}
}

// passed reports whether d has gone by. A clock that was set back counts, or a timer might stall for years.
func passed(now, since time.Time, d time.Duration) bool {
	return now.Sub(since) >= d || now.Before(since)
}

// unix is the time as SentTime counts it.
func unix(now time.Time) uint32 { return uint32(now.Unix()) }

// olderThan reports whether a time in seconds lies more than age back.
func olderThan(now, then uint32, age time.Duration) bool {
	return int64(now)-int64(then) > int64(age/time.Second)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %w", queue.ErrInvalid, fmt.Errorf(format, args...))
}

func damagedValue(key string) error {
	return fmt.Errorf("the store's value %q is not in a format that this version knows", strings.ToValidUTF8(key, "?"))
}
