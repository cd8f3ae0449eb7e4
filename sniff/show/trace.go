package show

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/sniff/track"
)

// Fate says in a few words what became of a message.
func Fate(m *track.Message) (string, Tone) {
	fate := m.Fate()
	switch {
	case fate.Kind == track.Refused:
		name, _ := fate.Reason()
		return "refused: " + name, Bad
	case m.Awaits() != "":
		return fate.Kind.String() + ", no " + m.Awaits(), Warn
	case m.Unobserved:
		return fate.Kind.String() + ", answer not captured", Plain
	}
	return fate.Kind.String(), Good
}

// AppendTrace appends a message's history as text.
func AppendTrace(dst []byte, m *track.Message, color Color) []byte {
	dst = color.Append(dst, Message, m.ID.String())
	if m.Queue != "" {
		dst = terminal.AppendEscaped(append(dst, " to "...), m.Queue)
	}
	if m.Label != "" {
		dst = append(terminal.AppendEscaped(append(dst, ` "`...), m.Label), '"')
	}
	if m.Has(track.Sent) {
		dst = fmt.Appendf(dst, ", %s, %d bytes", m.Delivery, m.BodySize)
	} else {
		dst = append(dst, ", sent outside the capture"...)
	}
	if m.Class != packet.ClassNormal {
		dst = fmt.Appendf(dst, ", %s", m.Class)
	}
	if m.Resends > 0 {
		dst = fmt.Appendf(dst, ", resent %s", Count(m.Resends, "time"))
	}
	fate, tone := Fate(m)
	dst = append(color.Append(append(dst, " ["...), tone, fate), "]\n"...)
	for i, step := range m.Steps {
		when := step.Time.UTC().Format("15:04:05.000000")
		if i > 0 {
			when = "+" + Duration(step.Time.Sub(m.Steps[0].Time))
		}
		dst = fmt.Appendf(dst, "  %15s  %-12s  frame %d, session %d", when, step.Kind, step.Frame, step.Session)
		switch {
		case step.Kind == track.Sent:
			dst = fmt.Appendf(dst, ", %s > %s", m.Src, m.Dst)
		case step.Kind == track.Refused:
			_, meaning := step.Reason()
			dst = fmt.Appendf(dst, ": %s", meaning)
		case step.Inferred:
			dst = append(dst, " (inferred: the capture lacks part of the session)"...)
		}
		dst = append(dst, '\n')
	}
	return dst
}

type traceJSON struct {
	ID          packet.MessageID `json:"id"`
	Destination string           `json:"destination,omitempty"`
	Label       string           `json:"label,omitempty"`
	Class       packet.Class     `json:"class"`
	Delivery    string           `json:"delivery,omitempty"`
	Src         netip.AddrPort   `json:"src"`
	Dst         netip.AddrPort   `json:"dst"`
	Fate        string           `json:"fate"`
	Reason      packet.Class     `json:"reason,omitempty"`
	Awaits      string           `json:"awaits,omitempty"`
	Unobserved  bool             `json:"answer_not_captured,omitempty"`
	Resends     int              `json:"resends"`
	Steps       []stepJSON       `json:"steps"`
}

type stepJSON struct {
	Step     string    `json:"step"`
	Frame    int64     `json:"frame"`
	Time     time.Time `json:"time"`
	Session  int       `json:"session"`
	Inferred bool      `json:"inferred,omitempty"`
}

// AppendTraceJSON appends a message's history as one line of JSON.
func AppendTraceJSON(dst []byte, m *track.Message) []byte {
	out := traceJSON{
		ID: m.ID, Destination: m.Queue, Label: m.Label, Class: m.Class, Src: m.Src, Dst: m.Dst,
		Fate: m.Fate().Kind.String(), Reason: m.Fate().Class, Awaits: m.Awaits(), Unobserved: m.Unobserved, Resends: m.Resends,
	}
	if m.Has(track.Sent) {
		out.Delivery = m.Delivery.String()
	}
	for _, step := range m.Steps {
		out.Steps = append(out.Steps, stepJSON{step.Kind.String(), step.Frame, step.Time, step.Session, step.Inferred})
	}
	return append(AppendJSON(dst, out), '\n')
}
