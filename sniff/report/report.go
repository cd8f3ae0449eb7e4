// Package report builds one self-contained HTML page from a capture: findings, rates, a sequence diagram for each
// session, and a searchable table of messages.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"time"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/diagnose"
	"github.com/msmq/msmq/sniff/stats"
	"github.com/msmq/msmq/sniff/track"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

const maxQueues = 200

// Report gathers a page's content from a tracker.
type Report struct {
	diagrams diagrams
	table    table
	rates    rates
}

// New returns an empty Report, for a tracker with the same filter.
func New(filter *sniff.Filter) *Report {
	return &Report{diagrams: diagrams{filter: filter, bySession: map[int]*diagram{}}, table: table{bodies: map[*track.Message]string{}}}
}

// Hooks returns what a tracker must call.
func (r *Report) Hooks() track.Hooks {
	return track.Hooks{
		Record: r.diagrams.add,
		Sent: func(record *sniff.Record, _ *track.Session, m *track.Message) {
			if m.Selected {
				r.rates.add(record.Time, len(record.Raw))
				r.table.sent(record, m)
			}
		},
		Done: r.table.add,
	}
}

// Facts are what others have learned of the same capture.
type Facts struct {
	Title    string
	Summary  sniff.Summary
	Warnings []string
	Findings []diagnose.Finding
	Stats    stats.Result
}

// pageData is what page.js reads.
type pageData struct {
	stats.Result
	Title        string             `json:"title"`
	Start        time.Time          `json:"start"`
	End          time.Time          `json:"end"`
	Frames       int64              `json:"frames"`
	Gaps         int64              `json:"gaps"`
	Warnings     []string           `json:"warnings"`
	Findings     []diagnose.Finding `json:"findings"`
	Rates        rates              `json:"rates"`
	Sessions     []session          `json:"sessions"`
	Messages     []row              `json:"messages"`
	MessageCount int                `json:"message_count"`
}

// Write writes the page.
func (r *Report) Write(w io.Writer, facts Facts) error {
	data := pageData{
		Result: facts.Stats, Title: terminal.Escape(facts.Title), Start: facts.Summary.First.Time, End: facts.Summary.Last.Time,
		Frames: facts.Summary.Last.Frame, Gaps: facts.Summary.Gaps, Warnings: append([]string{}, facts.Warnings...),
		Findings: []diagnose.Finding{}, Rates: r.rates.until(facts.Summary.Last.Time),
		Sessions: r.diagrams.of(facts.Stats.Sessions), Messages: r.table.sorted(), MessageCount: r.table.count,
	}
	// A browser would obey the characters that reorder text, so they are escaped as for a terminal.
	for _, f := range facts.Findings {
		f.Subject, f.Detail = terminal.Escape(f.Subject), terminal.Escape(f.Detail)
		data.Findings = append(data.Findings, f)
	}
	data.Queues = []*stats.Queue{}
	for _, q := range facts.Stats.Queues[:min(len(facts.Stats.Queues), maxQueues)] {
		data.Queues = append(data.Queues, &stats.Queue{Name: terminal.Escape(q.Name), Counts: q.Counts})
	}
	return template.Must(template.New("page").Parse(pageHTML)).Execute(w, struct {
		Policy string
		Style  template.CSS
		Script template.JS
		Data   pageData
	}{
		fmt.Sprintf("default-src 'none'; style-src '%s'; script-src '%s'", digest(pageCSS), digest(pageJS)),
		template.CSS(pageCSS), template.JS(pageJS), data,
	})
}

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
