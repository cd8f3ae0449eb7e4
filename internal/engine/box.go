package engine

import (
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

// A box keeps its messages in lanes, each a list of the store. The first eight are the priorities, highest
// first. The other two are in outgoing queues only.
const (
	priorityLanes = 8
	laneUnordered = 8 // transactional messages that await their OrderAck
	laneUnread    = 9 // transactional messages that await their FinalAck
	laneCount     = 10
	laneBits      = 4
)

// What an index entry's Flags say, so that most messages leave without being read again.
const (
	flagConsequences  uint8 = 1 << iota // it asks for an acknowledgment, a journal copy or a dead letter
	flagTransactional                   // it has a TransactionHeader
	flagTraced                          // it asks for report messages
	flagAuthenticated
	flagFinalAck // it came from another host, which keeps its copy until told
)

type boxKind string

const (
	kindPrivate  boxKind = "private"
	kindPublic   boxKind = "public"
	kindSystem   boxKind = "system"
	kindSubqueue boxKind = "subqueue"
	kindJournal  boxKind = "journal" // a queue's own
	kindOutgoing boxKind = "outgoing"
)

// definition is the part of a box that is stored, as JSON.
type definition struct {
	Number   uint32        `json:"number"`
	Kind     boxKind       `json:"kind"`
	Name     string        `json:"name"` // a format name for an outgoing queue, else the last part of the path
	Parent   uint32        `json:"parent,omitempty"`
	Options  queue.Options `json:"options,omitzero"`
	Instance wire.GUID     `json:"instance,omitzero"`
	Former   []wire.GUID   `json:"former,omitempty"` // instances from before a directory gave it another
	Created  time.Time     `json:"created"`
	Modified time.Time     `json:"modified"`

	Reply  bool      `json:"reply,omitempty"`
	Via    wire.GUID `json:"via,omitzero"` // the queue manager to hand the messages to, if the name holds no host
	Paused bool      `json:"paused,omitempty"`
}

// box is a queue of any kind.
type box struct {
	definition
	lanes   [laneCount]*store.List
	root    *box            // the queue of a subqueue or journal, else the box itself
	subs    map[string]*box // by folded name, the journal included
	out     *outgoing
	charged int64 // bytes that count against this box's quota
	deleted bool

	changed   chan struct{} // closed to wake the readers of a root and its subqueues
	lastEpoch uint64        // of the last message put in it
	announce  func()

	added, removed, dropped uint64
	oldestID                uint64
	oldestAt                time.Time
}

func (b *box) key() string {
	return string(binary.BigEndian.AppendUint32([]byte(prefixBox), b.Number))
}

func (e *Engine) saveBox(b *box) {
	encoded, err := json.Marshal(&b.definition)
	if err != nil {
		panic(err)
	}
	e.store.Set(b.key(), encoded)
}

// holdsCopies reports whether the box is an archive: its messages have no timers, priorities or consequences.
func (b *box) holdsCopies() bool { return b.Kind == kindSystem || b.Kind == kindJournal }

// payer is the box whose quota this one's messages count against.
func (b *box) payer() *box {
	if b.Kind == kindSubqueue {
		return b.root
	}
	return b
}

func (b *box) quota() int64 {
	quota := b.Options.Quota
	if b.Kind == kindJournal {
		quota = b.root.Options.JournalQuota
	}
	if quota == 0 && (b.holdsCopies() || b.Reply) {
		return queue.DefaultJournalQuota
	}
	return quota
}

func (b *box) fits(size int64) bool {
	quota := b.quota()
	return quota == 0 || b.charged+size <= quota
}

func (b *box) size() (messages int, bytes int64) {
	for _, lane := range b.lanes {
		messages, bytes = messages+lane.Len(), bytes+lane.Bytes()
	}
	return messages, bytes
}

func (b *box) empty() bool {
	messages, _ := b.size()
	return messages == 0
}

// wake tells the readers that wait on the box to look again.
func (b *box) wake() {
	if root := b.root; root.changed != nil {
		close(root.changed)
		root.changed = nil
	}
}

func priorityLane(m *packet.UserMessage) int { return priorityLanes - 1 - int(m.Base.Priority) }

// put adds a message to a box and returns its ID in the store.
func (e *Engine) put(b *box, lane int, entry store.Entry, m *parcel) uint64 {
	if m.authenticated {
		entry.Flags |= flagAuthenticated
	}
	e.scratch.note = m.append(e.scratch.note[:0])
	id := b.lanes[lane].Append(entry, e.scratch.note, m.raw)
	e.charge(b, int64(len(m.raw)))
	b.added++
	if epoch := e.store.Epoch(); b.lastEpoch != epoch {
		b.lastEpoch, b.root.lastEpoch = epoch, epoch
		e.afterSync(b.announce)
	}
	return id
}

// erase takes a message out of a box, with no consequences.
func (e *Engine) erase(b *box, lane int, entry store.Entry) {
	if b.lanes[lane].Remove(entry.ID) {
		e.charge(b, -int64(entry.Size))
		b.removed++
		if lane == laneUnordered {
			b.out.sequence.thinned = e.store.Epoch()
		}
	}
}

func (e *Engine) charge(b *box, bytes int64) {
	b.payer().charged += bytes
	e.bytes += bytes
	e.active = true
}

// move puts a message at the back of another lane or box, and erases it where it was.
func (e *Engine) move(from *box, fromLane int, entry store.Entry, to *box, toLane int, as store.Entry) error {
	m, err := e.load(entry)
	if err != nil {
		return err
	}
	defer e.unload(m)
	as.Held = false
	e.put(to, toLane, as, m)
	e.erase(from, fromLane, entry)
	return nil
}

func first(l *store.List) (store.Entry, bool) { return next(l, 0) }

// next returns the first entry after an ID.
func next(l *store.List, id uint64) (store.Entry, bool) {
	for entry := range l.From(id + 1) {
		return entry, true
	}
	return store.Entry{}, false
}

// note is what we know about a message beyond its packet. The store keeps it beside the bytes.
type note struct {
	arrived time.Time
	origin  netip.Addr // zero for a message that a local program or we ourselves made
	secret  string     // the session key of an outgoing message that we encrypted
}

// noteSecret, in the top bits of the time, says that a secret stands in place of the origin.
const noteSecret = 1 << 62

func (n note) append(dst []byte) []byte {
	if n.secret != "" {
		return append(binary.LittleEndian.AppendUint64(dst, uint64(n.arrived.UnixMilli())|noteSecret), n.secret...)
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(n.arrived.UnixMilli()))
	dst, _ = n.origin.AppendBinary(dst) // never fails
	return dst
}

func parseNote(b []byte) (n note) {
	stamp := int64(binary.LittleEndian.Uint64(b))
	if stamp >= noteSecret {
		return note{arrived: time.UnixMilli(stamp - noteSecret), secret: string(b[8:])}
	}
	n.arrived = time.UnixMilli(stamp)
	_ = n.origin.UnmarshalBinary(b[8:]) // as append wrote it
	return n
}
