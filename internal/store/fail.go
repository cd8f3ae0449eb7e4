package store

// Fail stops the store as a failed write does, so that the open commit is never written.
// It is for a caller that cannot finish a change that must be atomic.
func (s *Store) Fail(err error) { s.fail(err) }
