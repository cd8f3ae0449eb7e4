package qm_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/qm/queue"
)

// Damage to one page of values takes any run of the counters and the definitions.
func TestASalvagedCopyThatLostDefinitionsHidesNoMessage(t *testing.T) {
	for name, lost := range map[string]func(key, value string) bool{
		"all":          func(string, string) bool { return true },
		"the counters": func(key, _ string) bool { return key == "c" },
		"a parent":     func(_, value string) bool { return strings.Contains(value, `"orders"`) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := w.host(1).create("orders", queue.Options{Journal: true})
				h.send("orders", plain("journaled", "waiting")...)
				h.take("orders", 1)
				h.send(`DIRECT=TCP:127.0.0.2\private$\q`, plain("outgoing")...)
				h.send(`DIRECT=TCP:127.0.0.2\private$\tx`, transactional("outgoing transactional")...)
				dir := h.backup()
				medium, err := store.OpenExistingDir(dir)
				require.NoError(w, err)
				s, err := store.Open(medium, store.Options{})
				require.NoError(w, err)
				for key, value := range s.Values("") {
					if lost(key, string(value)) {
						s.Delete(key)
					}
				}
				require.NoError(w, s.Close())

				h.restore(dir)
				h.crash()
				for _, name := range []string{"a", "b", "c", "d", "e"} {
					assert.Empty(w, bodies(h.queues(name).peek(name)), "a new queue inherits nothing")
				}
				h.crash()
				queues, err := h.Queues()
				require.NoError(w, err)
				var found []string
				for _, q := range queues {
					found = append(found, bodies(h.peek(q.Name))...)
					if name != "all" && q.Name == `private$\orders` || name == "a parent" && strings.Contains(q.Name, "salvaged") {
						found = append(found, bodies(h.peek(q.Name+";journal"))...)
					}
				}
				if name != "all" {
					assert.Equal(w, 1, h.outgoing(`DIRECT=TCP:127.0.0.2\private$\q`).Messages)
					found = append(found, "outgoing")
				}
				assert.ElementsMatch(w, []string{"journaled", "waiting", "outgoing", "outgoing transactional"}, found)
			})
		})
	}
}
