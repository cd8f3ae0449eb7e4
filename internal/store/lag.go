package store

// Trailing reports whether an entry is still in memory, but so far behind the end of the log that more
// writing would soon leave it on the disk alone. The entry may be from before the last Maintain.
func (s *Store) Trailing(e Entry) bool {
	behind := int64(s.log.pos - e.pos)
	return behind > s.segmentSize()/2 && behind < (keptImages-1)*s.segmentSize()
}
