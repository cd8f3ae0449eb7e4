package session

// lock is a mutex that may be held while its holder waits. A goroutine that waits for a sync.Mutex stops the
// clock of testing/synctest, so a holder that waits for time to pass would never go on.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) Lock()   { l <- struct{}{} }
func (l lock) Unlock() { <-l }
