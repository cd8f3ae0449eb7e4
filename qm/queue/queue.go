// Package queue holds the plain values that describe queues, reads and failures. Package qm takes and
// returns them, and the HTTP API carries them as JSON.
package queue

import (
	"net/netip"
	"time"

	"github.com/msmq/msmq/wire"
)

// The system queues. They can be read, purged and given a quota, but not sent to or deleted.
const (
	Journal    = "system$;journal"    // copies of messages that were sent with Journal set
	DeadLetter = "system$;deadletter" // plain messages that failed here with DeadLetter set
	DeadXact   = "system$;deadxact"   // transactional messages from here that failed anywhere
	Rejected   = "system$;rejected"   // refused messages that Windows would drop without a trace
)

// Poison is the subqueue that takes a message once it is past its queue's RetryLimit.
const Poison = "poison"

// DefaultJournalQuota bounds each journal and system queue that has no quota of its own.
const DefaultJournalQuota = 1 << 30

// Options are the settings of a local queue. The zero value is a plain queue without limits.
type Options struct {
	// Transactional queues take only transactional messages, and others none (PROPID_Q_TRANSACTION).
	// It cannot be changed later.
	Transactional bool `json:"transactional,omitempty"`
	// Label describes the queue, in at most 124 UTF-16 units (PROPID_Q_LABEL).
	Label string `json:"label,omitempty"`
	// Type is a GUID that applications use to find queues of one service (PROPID_Q_TYPE).
	Type wire.GUID `json:"type,omitzero"`
	// Quota bounds the bytes of the packets in the queue and its subqueues (PROPID_Q_QUOTA).
	// Zero is no limit, or DefaultJournalQuota for a system queue.
	Quota int64 `json:"quota,omitempty"`
	// Journal keeps a copy of each received message in "name;journal" (PROPID_Q_JOURNAL).
	Journal bool `json:"journal,omitempty"`
	// JournalQuota bounds that journal's bytes (PROPID_Q_JOURNAL_QUOTA). Zero is DefaultJournalQuota.
	JournalQuota int64 `json:"journal_quota,omitempty"`
	// RetryLimit, from 1 to 250, is how often a message is handed out again after a receive that did
	// not commit. Then it moves to "name;poison". Zero is no limit.
	RetryLimit int `json:"retry_limit,omitempty"`
	// Temporary queues are deleted when the queue manager next opens.
	Temporary bool `json:"temporary,omitempty"`
	Access
}

// Info describes a local queue, a subqueue or a system queue.
type Info struct {
	Name string `json:"name"` // private$\orders, .\public, private$\orders;poison, system$;journal
	Options
	// FormatName is the queue's PRIVATE= or PUBLIC= name. Subqueues and system queues have none.
	FormatName string    `json:"format_name,omitempty"`
	Instance   wire.GUID `json:"instance,omitzero"` // of a public queue (PROPID_Q_INSTANCE)
	System     bool      `json:"system,omitempty"`
	Created    time.Time `json:"created,omitzero"`
	Modified   time.Time `json:"modified,omitzero"`

	Messages        int       `json:"messages"` // leased ones included, those in subqueues not
	Leased          int       `json:"leased"`
	Bytes           int64     `json:"bytes"`
	JournalMessages int       `json:"journal_messages"`
	JournalBytes    int64     `json:"journal_bytes"`
	Oldest          time.Time `json:"oldest,omitzero"` // when the oldest message arrived
	Subqueues       []string  `json:"subqueues,omitempty"`

	// Counts since the queue manager opened.
	Added   uint64 `json:"added"`
	Removed uint64 `json:"removed"`
	Dropped uint64 `json:"dropped,omitempty"` // copies that this queue or its journal had no room for
}

// State says what an outgoing queue is doing.
type State string

// The states of an outgoing queue.
const (
	Idle       State = "idle"       // nothing to send, and no session
	Connecting State = "connecting" // resolving, dialing or in the handshake
	Connected  State = "connected"
	Waiting    State = "waiting" // the last attempt failed, and another will follow
	Paused     State = "paused"
)

// Outgoing describes the messages that wait for one remote queue.
type Outgoing struct {
	Destination string `json:"destination"` // a format name
	// Reply marks a queue of acknowledgments that incoming messages asked for.
	Reply     bool      `json:"reply,omitempty"`
	State     State     `json:"state"`
	Address   string    `json:"address,omitempty"` // of the open session
	Messages  int       `json:"messages"`          // not yet acknowledged by the remote queue manager
	Bytes     int64     `json:"bytes"`
	Unordered int       `json:"awaiting_order_ack"` // the transactional ones among Messages
	Unread    int       `json:"awaiting_final_ack"` // arrived, and kept until they are received there
	Oldest    time.Time `json:"oldest,omitzero"`
	LastError string    `json:"last_error,omitempty"`
}

// Session describes an open session with another queue manager.
type Session struct {
	Address  netip.AddrPort `json:"address"`
	Peer     wire.GUID      `json:"peer"`
	Incoming bool           `json:"incoming"` // the peer opened it
	Opened   time.Time      `json:"opened"`
	Received uint64         `json:"received"`
	Sent     uint64         `json:"sent"`
}

// Stats are a queue manager's totals. The counts run from when it opened.
type Stats struct {
	ID         wire.GUID         `json:"id"`
	Bytes      int64             `json:"bytes"`      // of all packets in all queues
	DiskBytes  int64             `json:"disk_bytes"` // that the store takes
	Sessions   int               `json:"sessions"`
	Duplicates uint64            `json:"duplicates"`
	Refused    map[string]uint64 `json:"refused"` // incoming messages, by class name
	Failed     map[string]uint64 `json:"failed"`  // queued messages that left unreceived, by class name
	Dropped    uint64            `json:"dropped"` // copies and acknowledgments that found no room
}
