// Package stats counts messages, bytes, acknowledgment delays and window stalls for each session and each queue.
package stats

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/capture"
	"github.com/msmq/msmq/sniff/track"
	"github.com/msmq/msmq/wire"
)

// MaxRows bounds the sessions and the queues that are listed. The total covers those past it too.
const MaxRows = 50_000

// Waits sums up durations.
type Waits struct {
	Count      int64
	Total, Max time.Duration
}

func (w *Waits) add(d time.Duration) {
	d = max(d, 0)
	w.Count, w.Total, w.Max = w.Count+1, w.Total+d, max(w.Max, d)
}

// Mean is 0 if there were none.
func (w Waits) Mean() time.Duration { return w.Total / time.Duration(max(w.Count, 1)) }

// MarshalJSON gives the durations in seconds.
func (w Waits) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]float64{
		"count": float64(w.Count), "total_seconds": w.Total.Seconds(), "mean_seconds": w.Mean().Seconds(), "max_seconds": w.Max.Seconds(),
	})
}

// Counts describes a set of user messages. OrderAcks and FinalAcks are left out.
type Counts struct {
	// Messages includes the Resent ones, and Bytes is their size with all MSMQ headers.
	Messages int64 `json:"messages"`
	Resent   int64 `json:"resent"`
	Bytes    int64 `json:"bytes"`
	// The rates run from the first message to the last, and are 0 if no time lies between them.
	MessageRate float64 `json:"messages_per_second"`
	ByteRate    float64 `json:"bytes_per_second"`
	// AckDelay is from a message's last byte to the SessionHeader that counts it.
	AckDelay Waits `json:"ack_delay"`
	// Stalls are the times during which the sender's window was full.
	Stalls Waits `json:"stalls"`

	first, last time.Time
}

func (c *Counts) add(r *sniff.Record, m *track.Message) {
	if c.Messages++; c.Messages == 1 {
		c.first = r.Time
	}
	c.Bytes += int64(len(r.Raw))
	c.Resent += int64(min(m.Resends, 1))
	c.last = r.Time
}

func (c *Counts) setRates() {
	// Between n messages lie n-1 intervals.
	if seconds := c.last.Sub(c.first).Seconds(); seconds > 0 {
		c.MessageRate = float64(c.Messages-1) / seconds
		c.ByteRate = c.MessageRate * float64(c.Bytes) / float64(c.Messages)
	}
}

// Session is the counts of one connection, both directions together.
type Session struct {
	Number   int            `json:"session"`
	Client   netip.AddrPort `json:"client"`
	Server   netip.AddrPort `json:"server"`
	ClientID wire.GUID      `json:"client_id,omitzero"`
	ServerID wire.GUID      `json:"server_id,omitzero"`
	Start    time.Time      `json:"start"`
	End      time.Time      `json:"end"`
	Ending   string         `json:"ending"`
	Packets  int64          `json:"packets"`
	Counts
}

// Queue is the counts of one destination. Letter case makes no difference.
type Queue struct {
	Name string `json:"queue"`
	Counts
}

// Result is all the counts.
type Result struct {
	Total    Counts     `json:"total"`
	Sessions []*Session `json:"sessions"`
	Queues   []*Queue   `json:"queues"`
	// Connections counts the sessions and the attempts at one, listed or not, and Established the sessions alone.
	Connections int `json:"connection_count"`
	Established int `json:"session_count"`
}

// Counter gathers a Result from a tracker, for the messages that its filter selects.
type Counter struct {
	result   Result
	open     map[*track.Session]*Counts
	queues   map[string]*Queue // by name in lower case
	latest   *Queue
	unlisted Queue
}

// New returns an empty Counter.
func New() *Counter {
	return &Counter{open: map[*track.Session]*Counts{}, queues: map[string]*Queue{}}
}

// Hooks returns what a tracker must call.
func (c *Counter) Hooks() track.Hooks {
	return track.Hooks{
		Sent: func(r *sniff.Record, s *track.Session, m *track.Message) {
			c.each(s, m, func(counts *Counts) { counts.add(r, m) })
		},
		Acknowledged: func(s *track.Session, t track.Transmission, at capture.Stamp) {
			if s.LastGap < t.Frame { // Otherwise the real acknowledgment may have been lost.
				c.each(s, t.Message, func(counts *Counts) { counts.AckDelay.add(at.Time.Sub(t.Time)) })
			}
		},
		Stalled: func(s *track.Session, t track.Transmission, at capture.Stamp) {
			if s.LastGap < t.Frame {
				c.each(s, t.Message, func(counts *Counts) { counts.Stalls.add(at.Time.Sub(t.Time)) })
			}
		},
		Ended: c.ended,
	}
}

// each updates the counts that a message belongs to.
func (c *Counter) each(s *track.Session, m *track.Message, update func(*Counts)) {
	if m == nil || !m.Selected {
		return
	}
	if c.open[s] == nil {
		c.open[s] = &Counts{}
	}
	update(&c.result.Total)
	update(c.open[s])
	update(&c.queue(m.Queue).Counts)
}

func (c *Counter) queue(name string) *Queue {
	if c.latest != nil && c.latest.Name == name {
		return c.latest
	}
	key := strings.ToLower(name)
	if c.queues[key] == nil && len(c.queues) >= MaxRows {
		return &c.unlisted
	} else if c.queues[key] == nil {
		c.queues[key] = &Queue{Name: name}
	}
	c.latest = c.queues[key]
	return c.latest
}

func (c *Counter) ended(s *track.Session) {
	counts := cmp.Or(c.open[s], &Counts{})
	delete(c.open, s)
	if !s.Selected {
		return
	}
	if c.result.Connections++; s.Established() {
		c.result.Established++
	}
	if len(c.result.Sessions) < MaxRows {
		counts.setRates()
		c.result.Sessions = append(c.result.Sessions,
			&Session{s.Number, s.Client(), s.Server(), s.IDs[0], s.IDs[1], s.First.Time, s.Last.Time, s.Ending(), s.Packets, *counts})
	}
}

// Result returns the counts, with sessions in their order and the busiest queue first.
func (c *Counter) Result() Result {
	r := c.result
	r.Total.setRates()
	r.Sessions, r.Queues = append([]*Session{}, r.Sessions...), []*Queue{}
	slices.SortFunc(r.Sessions, func(a, b *Session) int { return cmp.Compare(a.Number, b.Number) })
	for q := range maps.Values(c.queues) {
		q.setRates()
		r.Queues = append(r.Queues, q)
	}
	slices.SortFunc(r.Queues, func(a, b *Queue) int { return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Name, b.Name)) })
	return r
}
