package report

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/track"
)

const (
	// maxRows is how many messages in trouble the table holds, and how many others.
	maxRows = 5000
	// The first maxRows messages show the start of their bodies.
	maxBodyText, maxBodyBytes = 1000, 64
)

type row struct {
	ID       packet.MessageID `json:"id"`
	Frame    int64            `json:"frame"`
	Time     time.Time        `json:"time"`
	Queue    string           `json:"queue"`
	Label    string           `json:"label"`
	Delivery string           `json:"delivery"`
	Size     int              `json:"size"`
	Fate     string           `json:"fate"`
	Tone     show.Tone        `json:"tone"`
	Trace    string           `json:"trace"`
	Body     string           `json:"body"`
}

type table struct {
	fine, troubled []row
	count          int
	bodies         map[*track.Message]string
	previews       int
}

func (t *table) sent(r *sniff.Record, m *track.Message) {
	if m.Resends == 0 && t.previews < maxRows {
		t.previews++
		t.bodies[m] = preview(r.Message())
	}
}

func preview(m *packet.UserMessage) string {
	content := sniff.ContentOf(m)
	text := shorten(content.Body.Text, maxBodyText)
	if raw := m.Properties.MessageBody; content.Body.Format == body.Bytes {
		text = hex.Dump(raw[:min(len(raw), maxBodyBytes)])
	}
	for _, pair := range content.Headers.Pairs {
		if len(text) < 2*maxBodyText {
			text += "\n" + shorten(pair.Key+": "+pair.Value, maxBodyText)
		}
	}
	var safe []string
	for line := range strings.Lines(text) {
		safe = append(safe, terminal.Escape(strings.TrimRight(line, "\r\n")))
	}
	return strings.Join(safe, "\n")
}

func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func (t *table) add(m *track.Message) {
	preview := t.bodies[m]
	delete(t.bodies, m)
	if !m.Selected {
		return
	}
	t.count++
	fate, tone := show.Fate(m)
	rows := &t.fine
	if m.Troubled() {
		rows = &t.troubled
	}
	if len(*rows) >= maxRows {
		return
	}
	r := row{
		ID: m.ID, Frame: m.Steps[0].Frame, Time: m.Steps[0].Time, Queue: terminal.Escape(m.Queue), Label: terminal.Escape(m.Label),
		Size: m.BodySize, Fate: fate, Tone: tone, Trace: string(show.AppendTrace(nil, m, false)), Body: preview,
	}
	if m.Has(track.Sent) {
		r.Delivery = m.Delivery.String()
	}
	*rows = append(*rows, r)
}

func (t *table) sorted() []row {
	rows := append(append([]row{}, t.fine...), t.troubled...)
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.Frame, b.Frame) })
	return rows
}
