package fuzz_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/captures"
	"github.com/msmq/msmq/captures/script"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/sniff"
	"github.com/msmq/msmq/sniff/diagnose"
	"github.com/msmq/msmq/sniff/report"
	"github.com/msmq/msmq/sniff/show"
	"github.com/msmq/msmq/sniff/stats"
	"github.com/msmq/msmq/sniff/track"
)

// FuzzCapture takes a file all the way to findings. Whatever it holds, all output is safe for a terminal,
// all JSON parses, each message and session is reported once, and evidence lies within the capture.
func FuzzCapture(f *testing.F) {
	for _, s := range captures.All() {
		f.Add(s.Bytes())
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		safe := func(text []byte) []byte {
			require.False(t, strings.ContainsFunc(string(text), func(r rune) bool { return r != '\n' && terminal.Unsafe(r) }), "%q", text)
			return text
		}
		parses := func(line []byte) { require.True(t, json.Valid(safe(line)), "%q", line) }
		text, object := show.Text{Fields: true}, show.JSON{Content: true}
		messages, sessions := map[*track.Message]bool{}, map[*track.Session]bool{}
		doctor, counter, page := diagnose.New(), stats.New(), report.New(&sniff.Filter{})

		summary, _ := script.Follow(file, doctor.Hooks(), counter.Hooks(), page.Hooks(), track.Hooks{
			Record: func(r *sniff.Record, s *track.Session) {
				safe(text.Append(nil, r))
				parses(object.Append(nil, r))
				if s != nil {
					sessions[s] = true
				}
			},
			Sent:  func(_ *sniff.Record, _ *track.Session, m *track.Message) { messages[m] = true },
			Ended: func(s *track.Session) { delete(sessions, s) },
			Done: func(m *track.Message) {
				require.Equal(t, m.Has(track.Sent), messages[m])
				delete(messages, m)
				safe(show.AppendTrace(nil, m, false))
				parses(show.AppendTraceJSON(nil, m))
			},
		})
		require.Empty(t, messages)
		require.Empty(t, sessions)

		findings := doctor.Findings()
		for _, finding := range findings {
			safe(finding.AppendText(nil, false))
			for _, frame := range finding.Frames {
				require.True(t, 1 <= frame && frame <= summary.Last.Frame, "%s cites frame %d", finding.Code, frame)
			}
		}
		require.NoError(t, page.Write(io.Discard, report.Facts{Summary: summary, Findings: findings, Stats: counter.Result()}))
	})
}
