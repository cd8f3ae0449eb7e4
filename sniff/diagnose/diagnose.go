// Package diagnose says why messages are stuck or gone, from what a capture shows.
//
// A finding that rests on something not happening is made only where the capture would have shown it happening.
package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/track"
	"github.com/msmq/msmq/wire"
)

// Certainty is how sure a finding is.
type Certainty uint8

// The levels of certainty.
const (
	Possible Certainty = iota // healthy traffic can look the same
	Likely                    // this is the usual cause of what the capture shows
	Certain                   // the packets say so
)

func (c Certainty) String() string { return [...]string{"possible", "likely", "certain"}[c] }

// MarshalText implements encoding.TextMarshaler.
func (c Certainty) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Finding is one failure of one subject, however often it occurred. Its text is not escaped.
type Finding struct {
	Code      Code      `json:"code"`
	Certainty Certainty `json:"certainty"`
	Title     string    `json:"title"`
	// Subject is the queue, host or queue manager that it is about.
	Subject string `json:"subject"`
	// Detail describes the first of the surest occurrences.
	Detail string  `json:"detail"`
	Count  int     `json:"count"`
	Frames []int64 `json:"frames"`
	Remedy string  `json:"remedy"`
}

const (
	maxFrames = 8
	// maxSubjects bounds the findings of each code. The subjects past it share one finding.
	maxSubjects = 100
	// maxRemembered bounds each table of hosts, ids and queues. Past it, new ones are not compared with others.
	maxRemembered = 1 << 16
)

type findingKey struct {
	code    Code
	subject string
}

// route is a pair of hosts, in a direction.
type route struct{ from, to netip.Addr }

// Doctor examines one capture. Give its Hooks to a tracker, and ask for Findings when that has finished.
type Doctor struct {
	findings map[findingKey]*Finding
	subjects map[Code]int
	now      time.Time

	sessions   map[*track.Session]*watch
	routes     map[route]*traffic
	identities map[wire.GUID]*identity
	servers    map[netip.AddrPort]*server
	attempts   map[target]*attempts
	pings      map[route]*attempts
	posts      map[postTarget]*failedPosts
	blind      map[netip.Addr]*blindSpots
	otherSpots blindSpots
	spotCount  int        // in blind and otherSpots
	breaks     blindSpots // where nothing may have been capturing
	streams    map[txStream]*txHistory
	answered   map[string]*capture.Stamp // the latest message to each host name, in lower case
}

// New returns a Doctor that has seen nothing yet.
func New() *Doctor {
	return &Doctor{
		findings: map[findingKey]*Finding{}, subjects: map[Code]int{}, sessions: map[*track.Session]*watch{},
		routes: map[route]*traffic{}, identities: map[wire.GUID]*identity{}, servers: map[netip.AddrPort]*server{},
		attempts: map[target]*attempts{}, pings: map[route]*attempts{}, blind: map[netip.Addr]*blindSpots{},
		streams: map[txStream]*txHistory{}, answered: map[string]*capture.Stamp{}, posts: map[postTarget]*failedPosts{},
	}
}

// Hooks returns what a tracker must call.
func (d *Doctor) Hooks() track.Hooks {
	return track.Hooks{
		Record: d.record, Sent: d.sent, Acknowledged: d.acknowledged, Ended: d.ended,
		Resumed: d.resumed, Finishing: d.advance, Done: d.done,
	}
}

func (d *Doctor) advance(to capture.Stamp) {
	if to.Time.After(d.now) {
		d.now = to.Time
	}
}

func (d *Doctor) record(r *sniff.Record, s *track.Session) {
	d.advance(r.Stamp)
	if s == nil {
		d.ping(r)
		return
	}
	d.notePause(r, s)
	d.noteBlindSpot(r, s)
	d.noteAttempt(r, s)
	d.notePost(r, s)
	switch r.Type {
	case sniff.Establish, sniff.Parameters:
		d.handshake(r, s)
	case sniff.OrderAck, sniff.FinalAck:
		d.txAck(r)
	case sniff.Malformed:
		d.report(MalformedPacket, Certain, r.Src.Addr().String(), frames(r.Stamp), "%s sent %s a packet that fails at %v.", r.Src, r.Dst, r.Err)
	}
}

// Findings returns the findings, the surest first. Call it once.
func (d *Doctor) Findings() []Finding {
	d.failedAttempts()
	d.unansweredPings()
	d.failingPosts()
	d.sharedIdentities()
	d.sharedAddresses()
	all := make([]Finding, 0, len(d.findings))
	for _, f := range d.findings {
		slices.Sort(f.Frames)
		all = append(all, *f)
	}
	slices.SortFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Certainty, a.Certainty), cmp.Compare(a.Frames[0], b.Frames[0]),
			cmp.Compare(a.Code, b.Code), cmp.Compare(a.Subject, b.Subject))
	})
	return all
}

func (d *Doctor) report(code Code, certainty Certainty, subject string, evidence []int64, format string, args ...any) {
	if d.findings[findingKey{code, subject}] == nil && d.subjects[code] >= maxSubjects {
		subject = "others"
	}
	f := d.findings[findingKey{code, subject}]
	if f == nil {
		f = &Finding{Code: code, Title: Catalogue[code].Title, Subject: subject, Remedy: Catalogue[code].Remedy}
		d.findings[findingKey{code, subject}] = f
		d.subjects[code]++
	}
	if f.Count++; f.Count == 1 || certainty > f.Certainty {
		f.Certainty, f.Detail, f.Frames = certainty, fmt.Sprintf(format, args...), nil
	}
	f.Frames = addFrames(f.Frames, evidence...)
}

func addFrames(to []int64, more ...int64) []int64 {
	for _, frame := range more {
		if len(to) < maxFrames && frame != 0 && !slices.Contains(to, frame) {
			to = append(to, frame)
		}
	}
	return to
}

func frames(stamps ...capture.Stamp) (numbers []int64) {
	for _, stamp := range stamps {
		numbers = append(numbers, stamp.Frame)
	}
	return numbers
}

// entry returns a table's value for a key, which it adds if there is room.
func entry[K comparable, V any](table map[K]*V, key K) *V {
	value := table[key]
	if value == nil {
		if value = new(V); len(table) < maxRemembered {
			table[key] = value
		}
	}
	return value
}
