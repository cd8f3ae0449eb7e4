package sim

import (
	"fmt"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm/queue"
)

// model knows what programs sent and what they found. It never looks inside a queue manager.
type model struct {
	letters   []*letter // by number, which is also the label
	ids       map[packet.MessageID]owner
	lastOrder map[stream]int // the number of the last transactional message that showed up

	crashes       int
	dropped       int   // copies and acknowledgments for which a queue manager said that it had no room
	latest        int64 // that any clock has shown
	clockWentBack bool
}

type stream struct {
	from *node
	to   place
}

// letter is a message that a program tried to send.
type letter struct {
	number   int
	from     *node
	id       packet.MessageID
	checksum uint32
	copies   []copyOf

	delivery            message.Delivery
	acks                packet.AckFlags
	journal, deadLetter bool
	reachBy, receiveBy  int64 // the last second

	crashesBefore     int
	stored, withdrawn bool
}

// copyOf is a letter on its way to one of its destinations.
type copyOf struct {
	*letter
	to     place
	traces []trace // what programs took from any queue, for good

	seen, held                          bool // held lasts unless the receive is undone
	purgedAtSource, purgedAtDestination bool // perhaps
}

// owner is the message that has an id: a letter, or an acknowledgment about one of its copies.
type owner struct {
	letter *letter
	about  *copyOf
	class  packet.Class
}

func (o owner) String() string {
	if o.letter != nil {
		return o.letter.String()
	}
	return fmt.Sprintf("the %v for #%d", o.class, o.about.number)
}

// site is where a message, a copy of it or an acknowledgment for it turned up.
type site string

const (
	byProgram         site = "received"
	rejectedByProgram site = "rejected"
	inAdmin           site = "acknowledgment"
	inQueueJournal    site = "queue journal"
	inJournal         site = "source journal"
	inSourceDead      site = "dead letter at the source"
	inDestinationDead site = "dead letter at the destination"
	inDeadXact        site = "transactional dead letter"
	inRejected        site = "kept as refused"
)

type trace struct {
	where site
	class packet.Class
}

func (t trace) String() string { return fmt.Sprintf("%s (%v)", t.where, t.class) }

type sighting struct {
	copy *copyOf
	trace
}

func (s sighting) String() string { return fmt.Sprintf("#%d", s.copy.number) }

func (l *letter) String() string {
	text := fmt.Sprintf("#%d (%v, acks %d, journal %t, dead letter %t, timers %t) from %s to",
		l.number, l.delivery, l.acks, l.journal, l.deadLetter, l.reachBy != math.MaxInt64, l.from.name)
	for i := range l.copies {
		text += " " + l.copies[i].to.String()
	}
	return text
}

func (l *letter) copyFor(to place) *copyOf {
	for i := range l.copies {
		if l.copies[i].to == to {
			return &l.copies[i]
		}
	}
	return nil
}

func (m *model) init() { m.ids, m.lastOrder = map[packet.MessageID]owner{}, map[stream]int{} }

// write gives a message its label and body, and notes it.
func (m *model) write(from *node, now time.Time, msg *message.Message, to []place) *letter {
	number := len(m.letters)
	msg.Label = strconv.Itoa(number)
	for i := range msg.Body {
		msg.Body[i] = byte(number + i*i)
	}
	l := &letter{
		number: number, from: from, checksum: crc32.ChecksumIEEE(msg.Body), crashesBefore: m.crashes,
		delivery: msg.Delivery, acks: msg.Ack, journal: msg.Journal, deadLetter: msg.DeadLetter,
		receiveBy: lastSecond(now, msg.TimeToBeReceived),
	}
	l.reachBy = min(lastSecond(now, msg.TimeToReachQueue), l.receiveBy)
	for _, at := range to {
		l.copies = append(l.copies, copyOf{letter: l, to: at})
	}
	m.letters = append(m.letters, l)
	return l
}

func lastSecond(now time.Time, limit time.Duration) int64 {
	if limit == 0 {
		return math.MaxInt64
	}
	return now.Add(max(limit, 0)).Unix()
}

func (m *model) claim(id packet.MessageID, by owner) {
	if first, used := m.ids[id]; used && first != by {
		fail(freshIDs, "%v is the id of both %s and %s", id, first, by)
	}
	m.ids[id] = by
}

// sight checks a message that a program has just leased from a queue.
func (m *model) sight(at *node, now time.Time, name string, msg *message.Message) sighting {
	number, err := strconv.Atoi(msg.Label)
	must(err)
	l, destination := m.letters[number], msg.Destination
	if !l.stored || l.withdrawn {
		fail(allOrNone, "%v is in %s on %s, and was refused, withdrawn or never synced", l, name, at.name)
	}
	id := msg.ID
	if name == adminQueue {
		id, destination = msg.CorrelationID, msg.ResponseQueue
	}
	s := sighting{trace: trace{class: msg.Class}}
	for i := range l.copies {
		if l.copies[i].to.String() == destination {
			s.copy = &l.copies[i]
		}
	}
	hasBody := name != adminQueue || msg.Class.Negative()
	if s.copy == nil || id != l.id || hasBody && crc32.ChecksumIEEE(msg.Body) != l.checksum {
		fail(nothingLost, "%v has changed in %s on %s: %+v", l, name, at.name, msg)
	}
	if s.where = s.copy.siteOf(at, name); s.where == inAdmin {
		m.claim(msg.ID, owner{about: s.copy, class: msg.Class})
	} else if s.where == byProgram {
		m.checkDelivery(s.copy, now)
	}
	return s
}

func (c *copyOf) siteOf(at *node, name string) site {
	root, subqueue, _ := strings.Cut(name, ";")
	switch source, destination := at == c.from, at == c.to.node; {
	case name == adminQueue:
		return inAdmin
	case name == queue.Journal && source:
		return inJournal
	case name == queue.DeadXact && source:
		return inDeadXact
	case name == queue.DeadLetter && destination:
		return inDestinationDead
	case name == queue.DeadLetter && source:
		return inSourceDead
	case name == queue.Rejected && destination:
		return inRejected
	case root != c.to.queue || !destination:
		fail(consequences, "%v has no business in %s on %s", c.letter, name, at.name)
	case subqueue == "journal":
		return inQueueJournal
	}
	return byProgram
}

func (m *model) checkDelivery(c *copyOf, now time.Time) {
	switch {
	case c.held:
		fail(onlyOnce, "%v is in %v, though it is leased or was received there", c.letter, c.to)
	case now.Unix() > c.receiveBy:
		fail(consequences, "%v was received after its time", c.letter)
	case c.delivery == message.Transactional && !c.seen:
		from := stream{c.from, c.to}
		hiddenForAWhile := m.clockWentBack && c.receiveBy < m.latest
		if c.number < m.lastOrder[from] && !hiddenForAWhile {
			fail(inOrder, "%v came after #%d", c.letter, m.lastOrder[from])
		}
		m.lastOrder[from] = max(m.lastOrder[from], c.number)
	}
	c.seen, c.held = true, true
}
