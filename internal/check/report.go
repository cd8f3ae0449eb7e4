package check

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/wire"
)

// Status is how a step ended.
type Status string

// The statuses.
const (
	Passed   Status = "ok"
	Failed   Status = "failed"
	Unproven Status = "unproven"
	Skipped  Status = "skipped"
)

// Verdict is what a trial says of a reading of the specification.
type Verdict string

// The verdicts.
const (
	Confirmed    Verdict = "confirmed"
	Contradicted Verdict = "contradicted"
	Undetermined Verdict = "not determinable"
)

const interrupted = "the check was interrupted"

// Report is the outcome of a check. Its text may quote the wire.
type Report struct {
	OK          bool      `json:"ok"`
	Interrupted bool      `json:"interrupted,omitempty"`
	Destination string    `json:"destination"`
	Time        time.Time `json:"time"`
	ID          wire.GUID `json:"id"` // that the check spoke as
	Peer        wire.GUID `json:"peer,omitzero"`
	Steps       []Step    `json:"steps"`
	Trials      []Trial   `json:"trials,omitempty"`
	// Capture is a pcap file of the check's connections, or nil if it tried none.
	Capture []byte `json:"-"`
}

// Step is one stage of a message's way. One that failed has a Problem.
type Step struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
	Problem
}

// Problem explains a failure.
type Problem struct {
	Code   string `json:"code,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// Trial is the outcome of trying one open reading.
type Trial struct {
	Name    string  `json:"name"`
	Reading string  `json:"reading"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
}

func passed(format string, args ...any) Step {
	return Step{Status: Passed, Detail: fmt.Sprintf(format, args...)}
}

func unproven(detail string) Step { return Step{Status: Unproven, Detail: detail} }

func (p Problem) seen(format string, args ...any) Step {
	return Step{Status: Failed, Detail: fmt.Sprintf(format, args...), Problem: p}
}

// Failure returns the step that failed, or nil.
func (r *Report) Failure() *Step {
	if i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Status == Failed }); i >= 0 {
		return &r.Steps[i]
	}
	return nil
}

func (r *Report) count(verdict Verdict) (n int) {
	for _, t := range r.Trials {
		if t.Verdict == verdict {
			n++
		}
	}
	return n
}

func (r *Report) heading() string {
	return terminal.Escape(fmt.Sprintf("Checking %s at %s, as queue manager %s", r.Destination, r.Time.UTC().Format(time.RFC3339), r.ID)) + "\n\n"
}

func row(name, outcome, detail string) string {
	return strings.TrimRight(fmt.Sprintf("%-16s %-16s %s", name, outcome, terminal.Escape(detail)), " ") + "\n"
}

func (s Step) line() string { return row(s.Name, string(s.Status), s.Detail) }

func (t Trial) line() string {
	return "\n" + row(t.Name, string(t.Verdict), t.Detail) + row("", "our reading:", t.Reading)
}

// Conclusion is the text that follows the steps and trials.
func (r *Report) Conclusion() string {
	switch failure := r.Failure(); {
	case failure != nil:
		return fmt.Sprintf("\nThe %s step failed (%s).\nLikely cause: %s\nRemedy: %s\n", failure.Name, failure.Code, failure.Cause, failure.Remedy)
	case r.Interrupted:
		return "\nThe check was interrupted.\n"
	case !r.OK:
		return "\nMessages arrive, but the destination contradicts a reading. Please report that, with the report and the capture.\n"
	case slices.ContainsFunc(r.Steps, func(s Step) bool { return s.Status == Unproven }):
		return "\nMessages arrive. The way back is not proven.\n"
	}
	return "\nMessages arrive, and acknowledgments come back.\n"
}

// String returns the whole report, safe for a terminal.
func (r *Report) String() string {
	text := []string{r.heading()}
	for _, s := range r.Steps {
		text = append(text, s.line())
	}
	for _, t := range r.Trials {
		text = append(text, t.line())
	}
	return strings.Join(text, "") + r.Conclusion()
}
