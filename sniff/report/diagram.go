package report

import (
	"time"

	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stats"
	"github.com/msmq/msmq/sniff/stream"
	"github.com/msmq/msmq/sniff/track"
)

const (
	maxDiagrams = 200
	// A long diagram keeps its start and its end, since sessions go wrong at one or the other.
	headSteps, tailSteps = 120, 60
	// Past this many messages in a row, the rest join the last arrow.
	maxRun      = 4
	maxStepText = 400
)

// step is an arrow in a diagram.
type step struct {
	Frame         int64     `json:"frame"`
	LastFrame     int64     `json:"last_frame"`
	Time          time.Time `json:"time"`
	LastTime      time.Time `json:"last_time"`
	FromClient    bool      `json:"from_client"`
	Tone          show.Tone `json:"tone"`
	Text          string    `json:"text"`
	Repeats       int       `json:"repeats,omitempty"`
	OmittedBefore int       `json:"omitted_before,omitempty"`
}

type diagram struct {
	head, tail []step
	omitted    int
	run        int
}

type session struct {
	*stats.Session
	Steps []step `json:"steps"`
}

type diagrams struct {
	filter    *sniff.Filter
	bySession map[int]*diagram
	text      show.Text
}

func (all *diagrams) add(r *sniff.Record, s *track.Session) {
	if s == nil || r.Event == stream.End || !all.filter.MatchPlace(r.Src, r.Dst, r.Time, r.Time) {
		return
	}
	d := all.bySession[s.Number]
	if d == nil && len(all.bySession) >= maxDiagrams {
		return
	} else if d == nil {
		d = &diagram{}
		all.bySession[s.Number] = d
	}
	next := step{Frame: r.Frame, LastFrame: r.Frame, Time: r.Time, LastTime: r.Time, FromClient: r.From == stream.Client, Tone: show.ToneOf(r)}
	if !d.joinRun(next) {
		next.Text = shorten(string(all.text.AppendSummary(append([]byte(r.Type), ' '), r)), maxStepText)
		d.append(next)
	}
}

func (d *diagram) joinRun(next step) bool {
	steps := d.tail
	if len(steps) == 0 {
		steps = d.head
	}
	if len(steps) == 0 {
		return false
	}
	last := &steps[len(steps)-1]
	if next.Tone != show.Message || last.Tone != show.Message || next.FromClient != last.FromClient || next.Time.Sub(last.LastTime) >= time.Second {
		d.run = 0
	}
	if d.run++; d.run <= maxRun {
		return false
	}
	last.Repeats, last.LastFrame, last.LastTime = last.Repeats+1, next.Frame, next.Time
	return true
}

func (d *diagram) append(next step) {
	if len(d.head) < headSteps {
		d.head = append(d.head, next)
	} else if d.tail = append(d.tail, next); len(d.tail) > tailSteps {
		d.tail = d.tail[1:]
		d.omitted++
	}
}

// of returns those of the sessions that have a diagram.
func (all *diagrams) of(sessions []*stats.Session) []session {
	drawn := []session{}
	for _, s := range sessions {
		if d := all.bySession[s.Number]; d != nil {
			if d.omitted > 0 {
				d.tail[0].OmittedBefore = d.omitted
			}
			drawn = append(drawn, session{s, append(d.head, d.tail...)})
		}
	}
	return drawn
}
