package engine

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const (
	maxQueues     = 100_000
	maxSubqueues  = 1_000 // of one queue
	maxQueueLabel = 124
	maxRetryLimit = 250
	orderQueue    = "order_queue$"
	// orderQueueNumber is its PrivateQueueIdentifier (MS-MQQB 2.2.4).
	orderQueueNumber = 4
)

// catalog finds the boxes.
type catalog struct {
	byNumber   map[uint32]*box
	byPath     map[packet.QueuePath]*box
	byInstance map[wire.GUID]*box
	subqueues  []*box

	journal, deadLetter, deadXact, rejected *box

	destinations map[string]*destination // a cache, by the name's bytes on the wire
}

func (e *Engine) loadCatalog(now time.Time) error {
	e.catalog = catalog{
		byNumber: map[uint32]*box{}, byPath: map[packet.QueuePath]*box{}, byInstance: map[wire.GUID]*box{},
		destinations: map[string]*destination{},
	}
	for key, value := range e.store.Values(prefixBox) { // by number, so a queue comes before its subqueues
		var d definition
		if json.Unmarshal(value, &d) != nil || d.Parent != 0 && e.byNumber[d.Parent] == nil {
			return damagedValue(key)
		}
		if _, err := e.mount(now, d); err != nil {
			return err
		}
	}
	e.journal, e.deadLetter = e.systemBox(now, journalName), e.systemBox(now, "deadletter")
	e.deadXact, e.rejected = e.systemBox(now, "deadxact"), e.systemBox(now, "rejected")
	return nil
}

func (e *Engine) systemBox(now time.Time, name string) *box {
	if b := e.byPath[packet.QueuePath{Kind: packet.PathSystem, Name: name}]; b != nil {
		return b
	}
	return e.create(now, definition{Kind: kindSystem, Name: name})
}

// create makes and stores a box whose definition has been checked.
func (e *Engine) create(now time.Time, d definition) *box {
	e.counters.Box++
	e.dirty = true
	d.Number, d.Created, d.Modified = e.counters.Box, now.UTC(), now.UTC()
	b, err := e.mount(now, d)
	if err != nil {
		panic(err)
	}
	e.saveBox(b)
	return b
}

func (e *Engine) mount(now time.Time, d definition) (*box, error) {
	b := &box{definition: d}
	b.root, b.announce = b, b.wake
	for lane := range b.lanes {
		b.lanes[lane] = e.store.List(store.ListID(d.Number)<<laneBits | store.ListID(lane))
	}
	switch d.Kind {
	case kindOutgoing:
		if err := e.mountOutgoing(now, b); err != nil {
			return nil, err
		}
	case kindSubqueue, kindJournal:
		b.root = e.byNumber[d.Parent]
		b.root.subs[fold(d.Name)] = b
		e.subqueues = append(e.subqueues, b)
	default:
		b.subs = map[string]*box{}
		e.byPath[pathKey(b.path())] = b
		if d.Kind == kindPublic {
			e.byInstance[d.Instance] = b
			for _, id := range d.Former {
				e.byInstance[id] = b
			}
		}
		clear(e.destinations)
	}
	e.byNumber[d.Number] = b
	_, bytes := b.size()
	e.charge(b, bytes)
	return b, nil
}

// drop forgets an empty box. The lists that hold it lose it at the next housekeeping.
func (e *Engine) drop(b *box) {
	b.deleted = true
	delete(e.byNumber, b.Number)
	switch b.Kind {
	case kindOutgoing:
		e.unmountOutgoing(b)
	case kindSubqueue, kindJournal:
		delete(b.root.subs, fold(b.Name))
	default:
		delete(e.byPath, pathKey(b.path()))
		for _, id := range append(b.Former, b.Instance) {
			delete(e.byInstance, id)
		}
		clear(e.destinations)
		b.wake()
	}
	for _, lane := range b.lanes {
		e.store.Drop(lane.ID())
	}
	e.store.Delete(b.key())
}

func isDeleted(b *box) bool { return b.deleted }

func (e *Engine) dropUnusedBoxes(now time.Time) {
	for _, b := range e.subqueues {
		if !b.deleted && b.empty() {
			e.drop(b)
		}
	}
	e.subqueues = slices.DeleteFunc(e.subqueues, isDeleted)
	e.dropUnusedOutgoing(now)
}

// openSub returns a subqueue, making it if need be.
func (e *Engine) openSub(now time.Time, root *box, name string) *box {
	if b := root.sub(name); b != nil {
		return b
	}
	kind := kindSubqueue
	if fold(name) == journalName {
		kind = kindJournal
	}
	return e.create(now, definition{Kind: kind, Name: name, Parent: root.Number})
}

// CreateQueue makes a local queue.
func (e *Engine) CreateQueue(now time.Time, text string, options queue.Options) error {
	name, err := e.parseLocal(text)
	if err != nil {
		return err
	}
	switch {
	case name.Kind != packet.FormatDirect || name.Path.Kind == packet.PathSystem || fold(name.Path.Name) == orderQueue:
		return invalid("%q is not a name that a new queue can have", text)
	case name.Path.Subqueue != "":
		return invalid("%q is a subqueue, which appears when a message is moved to it", text)
	case e.rootOf(name) != nil:
		return fmt.Errorf("%w: %q", queue.ErrExists, text)
	case len(e.byPath) >= maxQueues:
		return fmt.Errorf("%w: there are %d queues", queue.ErrLimit, maxQueues)
	case !e.store.Reserve(definitionSize):
		return queue.ErrDiskFull
	}
	if err := checkOptions(&options); err != nil {
		return err
	}
	d := definition{Kind: kindPrivate, Name: name.Path.Name, Options: options}
	if name.Path.Kind == packet.PathPublic {
		d.Kind, d.Instance = kindPublic, e.config.NewGUID()
	}
	e.create(now, d)
	return nil
}

// definitionSize is ample room for a stored definition.
const definitionSize = 4096

// checkOptions also gives them lists of their own.
func checkOptions(o *queue.Options) (err error) {
	switch {
	case len(wire.EncodeUTF16(o.Label)) > 2*maxQueueLabel:
		return invalid("a queue's label is limited to %d UTF-16 units", maxQueueLabel)
	case o.Quota < 0 || o.JournalQuota < 0:
		return invalid("a quota cannot be negative")
	case o.RetryLimit < 0 || o.RetryLimit > maxRetryLimit:
		return invalid("the retry limit is %d, and must be from 0 (none) to %d", o.RetryLimit, maxRetryLimit)
	}
	o.Access, err = checkAccess(o.Access)
	return err
}

// UpdateQueue replaces a queue's options.
func (e *Engine) UpdateQueue(now time.Time, text string, options queue.Options) error {
	b, subqueue, err := e.find(text)
	switch {
	case err != nil:
		return err
	case subqueue != "":
		return invalid("%q is a subqueue, and has the options of its queue", text)
	case options.Transactional != b.Options.Transactional:
		return invalid("whether %q is transactional cannot be changed", text)
	case b.Kind == kindSystem && !onlyQuota(options):
		return invalid("%q is a system queue, and has no option but its quota", text)
	}
	if err := checkOptions(&options); err != nil {
		return err
	}
	b.Options, b.Modified = options, now.UTC()
	e.saveBox(b)
	return nil
}

func onlyQuota(o queue.Options) bool { return reflect.DeepEqual(o, queue.Options{Quota: o.Quota}) }

// family returns a queue's subqueues and journal, by name.
func (b *box) family() []*box {
	subs := make([]*box, 0, len(b.subs))
	for _, sub := range b.subs {
		subs = append(subs, sub)
	}
	slices.SortFunc(subs, byFoldedName)
	return subs
}

func byFoldedName(a, b *box) int { return strings.Compare(fold(a.String()), fold(b.String())) }
