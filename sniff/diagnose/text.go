package diagnose

import (
	"fmt"
	"strings"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/sniff/show"
)

// AppendText appends the finding as a paragraph that is safe for a terminal.
func (f *Finding) AppendText(dst []byte, color show.Color) []byte {
	tone := [...]show.Tone{Possible: show.Message, Likely: show.Warn, Certain: show.Bad}[f.Certainty]
	dst = fmt.Appendf(dst, "%s (%s): %s\n  %s\n", color.Paint(tone, string(f.Code)), f.Certainty, f.Title, terminal.Escape(f.Detail))
	evidence := strings.ReplaceAll(strings.Trim(fmt.Sprint(f.Frames), "[]"), " ", ", ")
	if f.Count > 1 {
		evidence += fmt.Sprintf(" (%d times in all)", f.Count)
	}
	return fmt.Appendf(dst, "  Frames: %s\n  Remedy: %s\n", evidence, f.Remedy)
}
