package security

import "sync"

// maxCached bounds each cache of session keys. One that is full forgets an entry at random.
const maxCached = 10_000

// cache computes each value once. While it does, only those who want that value wait.
type cache[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]func() V
}

func (c *cache[K, V]) get(key K, compute func() V) V {
	c.mu.Lock()
	entry := c.entries[key]
	if entry == nil {
		if c.entries == nil {
			c.entries = map[K]func() V{}
		}
		for other := range c.entries {
			if len(c.entries) < maxCached {
				break
			}
			delete(c.entries, other)
		}
		entry = sync.OnceValue(compute)
		c.entries[key] = entry
	}
	c.mu.Unlock()
	return entry()
}
