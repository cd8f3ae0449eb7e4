package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/packet"
)

// lineAccount says what became of each line when a send fails.
type lineAccount struct {
	spans []span
}

type span struct {
	first, last int
	fate        string
}

const (
	fateQueued    = "queued"
	fateNotQueued = "not queued"
)

func (a *lineAccount) extend(last int, fate string) {
	first := 1
	if n := len(a.spans); n > 0 && a.spans[n-1].fate == fate {
		a.spans[n-1].last = last
		return
	} else if n > 0 {
		first = a.spans[n-1].last + 1
	}
	a.spans = append(a.spans, span{first, last, fate})
}

func (a *lineAccount) record(lines []int, ids []packet.MessageID, err error) {
	problem, _ := errors.AsType[*api.Problem](err)
	switch {
	case err == nil:
		a.extend(lines[len(lines)-1], fateQueued)
	case errors.Is(err, api.ErrUncertain):
		a.extend(lines[len(lines)-1], "perhaps queued, all or none")
	case len(ids) == len(lines):
		fates := fatesOf(problem)
		for i, id := range ids {
			a.extend(lines[i], cmp.Or(fates[id], fateQueued))
		}
	}
}

func fatesOf(p *api.Problem) map[packet.MessageID]string {
	fates := map[packet.MessageID]string{}
	mark := func(fate string, ids ...packet.MessageID) {
		for _, id := range ids {
			fates[id] = fate
		}
	}
	if t := p.Transfer; t != nil {
		mark(fateNotQueued, t.Withdrawn...)
		mark("queued here, and may have arrived", t.Queued...)
		mark("sent, and failed", t.Failed...)
	}
	if c := p.Confirmation; c != nil {
		mark("sent, but not confirmed", c.Silent...)
		mark("queued, but not received", c.Unread...)
		for _, refusal := range c.Refused {
			mark("sent, and failed", refusal.ID)
		}
	}
	return fates
}

func (a *lineAccount) explain(cause error) error {
	a.extend(-1, fateNotQueued)
	if len(a.spans) == 1 {
		return fmt.Errorf("%w\nno line was queued", cause)
	}
	var text strings.Builder
	for _, s := range a.spans {
		switch s.last {
		case -1:
			fmt.Fprintf(&text, "\nfrom line %d on: %s", s.first, s.fate)
		case s.first:
			fmt.Fprintf(&text, "\nline %d: %s", s.first, s.fate)
		default:
			fmt.Fprintf(&text, "\nlines %d to %d: %s", s.first, s.last, s.fate)
		}
	}
	return fmt.Errorf("%w%s", cause, text.String())
}
