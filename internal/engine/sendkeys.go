package engine

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
	"github.com/msmq/msmq/wire"
)

const (
	maxSendKeys = 100_000
	sendKeyAge  = 24 * time.Hour
)

// sentWithKey is what an idempotency key was used for.
type sentWithKey struct {
	Serial      uint64 // orders the keys
	Time        uint32
	Fingerprint uint32
	// Acknowledgments may have taken ordinals between those of the messages, so runs of them follow.
}

// run is consecutive ordinals.
type run struct{ First, Count uint32 }

// sendKeys are the idempotency keys of recent sends. Their values are in the store.
type sendKeys struct {
	store  *store.Store
	order  []agedKey // oldest first
	serial uint64
}

type agedKey struct {
	key string
	sentWithKey
}

const sentWithKeySize, runSize = 16, 8

func storedSendKey(key string) string {
	sum := sha256.Sum256([]byte(key))
	return prefixSendKey + string(sum[:16])
}

func (e *Engine) loadSendKeys(time.Time) error {
	k := &e.sendKeys
	k.store = e.store
	for key, value := range e.store.Values(prefixSendKey) {
		aged := agedKey{key: key}
		if decodeFixed(value, &aged.sentWithKey) != nil || len(value)%runSize != 0 {
			return damagedValue(key)
		}
		k.order, k.serial = append(k.order, aged), max(k.serial, aged.Serial)
	}
	slices.SortFunc(k.order, func(a, b agedKey) int { return cmp.Compare(a.Serial, b.Serial) })
	return nil
}

// seen reports whether a draft's key was used before, or by an earlier draft of the same submission.
func (k *sendKeys) seen(d *Draft, earlier map[string]*Draft) (bool, error) {
	var sent sentWithKey
	if value, ok := k.store.Value(storedSendKey(d.key)); ok {
		_ = decodeFixed(value, &sent) // checked when it was loaded
	} else if other := earlier[d.key]; other != nil {
		sent.Fingerprint = other.fingerprint
	} else {
		earlier[d.key] = d
		return false, nil
	}
	if sent.Fingerprint != d.fingerprint {
		return false, queue.ErrKeyReused
	}
	return true, nil
}

// replay appends the ids that a draft's key got the first time.
func (k *sendKeys) replay(ids []packet.MessageID, source wire.GUID, d *Draft) []packet.MessageID {
	value, _ := k.store.Value(storedSendKey(d.key))
	for runs := range slices.Chunk(value[sentWithKeySize:], runSize) {
		var r run
		_ = decodeFixed(runs, &r)
		for i := range r.Count {
			ids = append(ids, packet.MessageID{Source: source, Ordinal: r.First + i})
		}
	}
	return ids
}

func (k *sendKeys) add(now uint32, d *Draft, ids []packet.MessageID) {
	if d.key == "" {
		return
	}
	k.serial++
	aged := agedKey{storedSendKey(d.key), sentWithKey{k.serial, now, d.fingerprint}}
	value := encodeFixed(&aged.sentWithKey)
	for len(ids) > 0 {
		r := run{First: ids[0].Ordinal}
		for ; len(ids) > 0 && ids[0].Ordinal == r.First+r.Count; ids = ids[1:] {
			r.Count++
		}
		value = append(value, encodeFixed(&r)...)
	}
	k.store.Set(aged.key, value)
	k.order = append(k.order, aged)
}

func (k *sendKeys) trim(now uint32) {
	for len(k.order) > maxSendKeys || len(k.order) > 0 && olderThan(now, k.order[0].Time, sendKeyAge) {
		k.store.Delete(k.order[0].key)
		k.order = k.order[1:]
	}
}
