package store

// Take holds the first entries that are not held and have an ID up to maxID,
// and appends them to dst. It stops at maxCount entries or maxBytes of bodies,
// but takes one if there is one. Holds are not stored: a restart releases them.
func (l *List) Take(dst []Entry, maxID uint64, maxCount, maxBytes int) []Entry {
	taken, bytes := 0, int64(0)
	for ; l.firstFree < len(l.pages); l.firstFree++ {
		p := l.pages[l.firstFree]
		if p.held == p.count {
			continue
		}
		if !l.store.loadPage(p) {
			break
		}
		for i := p.free.next(0); i >= 0; i = p.free.next(i + 1) {
			bytes += int64(p.slots[i].size)
			if p.slots[i].id > maxID || taken > 0 && (taken >= maxCount || bytes > int64(maxBytes)) {
				return dst
			}
			l.hold(p, i)
			dst = append(dst, p.entry(i))
			taken++
		}
	}
	return dst
}

// Hold holds an entry. It reports false if the entry is absent or already held.
func (l *List) Hold(id uint64) bool {
	n, i := l.find(id)
	if i < 0 || !l.pages[n].free.has(i) {
		return false
	}
	l.hold(l.pages[n], i)
	return true
}

func (l *List) hold(p *page, i int) {
	if p.stored != 0 {
		p.unlink() // Eviction would forget the hold.
	}
	p.free.clear(i)
	p.held++
	l.held++
}

// Release ends the hold on an entry, if there is one.
func (l *List) Release(id uint64) {
	n, i := l.find(id)
	if i < 0 || l.pages[n].free.has(i) {
		return
	}
	p := l.pages[n]
	p.free.set(i)
	p.held--
	l.held--
	l.offer(n, &p.slots[i])
	if p.held == 0 && p.stored != 0 {
		l.store.index.clean.push(p)
	}
}

// Due is an entry whose deadline has passed.
type Due struct {
	List *List
	Entry
}

// Due appends up to limit entries that are not held and have 0 < Deadline < now.
// They stay due until they are held or removed.
func (s *Store) Due(dst []Due, now uint32, limit int) []Due {
	if s.nextDue >= now {
		return dst
	}
	start, next := len(dst), uint32(never)
	for _, l := range s.order {
		if l.nextDue < now {
			dst = l.due(dst, now, limit-(len(dst)-start))
		}
		if len(dst)-start >= limit {
			return dst
		}
		next = min(next, l.nextDue)
	}
	s.nextDue = next
	return dst
}

// due tightens the bound of each page that it reads through, and the list's if it gets to the end.
func (l *List) due(dst []Due, now uint32, limit int) []Due {
	listNext := uint32(never)
	for _, p := range l.pages {
		if p.nextDue < now && l.store.loadPage(p) {
			pageNext := uint32(never)
			for i := p.free.next(0); i >= 0; i = p.free.next(i + 1) {
				due := p.slots[i].due()
				if pageNext = min(pageNext, due); due >= now {
					continue
				}
				if limit--; limit < 0 {
					return dst
				}
				dst = append(dst, Due{l, p.entry(i)})
			}
			p.nextDue = pageNext
		}
		listNext = min(listNext, p.nextDue)
	}
	l.nextDue = listNext
	return dst
}
