package engine

import (
	"encoding/json"

	"github.com/msmq/msmq/internal/store"
)

// QueueNames returns the name of the queue that each list belongs to, for a store that is not open.
// It leaves out what damage hides.
func QueueNames(m store.Medium) map[store.ListID]string {
	values, _ := store.ReadValues(m, prefixBox) // Verify says why
	boxes := map[uint32]*box{}
	for _, value := range values {
		if b := new(box); json.Unmarshal(value, &b.definition) == nil {
			b.root, boxes[b.Number] = b, b
		}
	}
	names := map[store.ListID]string{}
	for _, b := range boxes {
		if parent := boxes[b.Parent]; parent != nil {
			b.root = parent
		}
		for lane := range store.ListID(laneCount) {
			names[store.ListID(b.Number)<<laneBits|lane] = b.String()
		}
	}
	return names
}
