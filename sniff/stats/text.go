package stats

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/sniff/show"
)

const countsHeading = "MESSAGES\tRESENT\tBYTES\tMSG/S\tBYTES/S\tACK MEAN\tACK MAX\tSTALLS\tSTALLED"

// WriteText writes a table of sessions and one of queues.
func (r Result) WriteText(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "SESSION\tCLIENT\tSERVER\tDURATION\tPACKETS\t%s\tEND\n", countsHeading)
	for _, s := range r.Sessions {
		fmt.Fprintf(w, "%d\t%s\t%s\t%s\t%d\t%s\t%s\n", s.Number, s.Client, s.Server, show.Duration(s.End.Sub(s.Start)), s.Packets, s.cells(), s.Ending)
	}
	if left := r.Connections - len(r.Sessions); left > 0 {
		fmt.Fprintf(w, "and %d more\n", left)
	}
	fmt.Fprintf(w, "\nQUEUE\t%s\n", countsHeading)
	for _, q := range r.Queues {
		fmt.Fprintf(w, "%s\t%s\n", terminal.Escape(q.Name), q.cells())
	}
	fmt.Fprintf(w, "total\t%s\n", r.Total.cells())
	return w.Flush()
}

func (c *Counts) cells() string {
	rates, delays := "-\t-", "-\t-"
	if c.MessageRate > 0 {
		rates = fmt.Sprintf("%.1f\t%.0f", c.MessageRate, c.ByteRate)
	}
	if c.AckDelay.Count > 0 {
		delays = show.Duration(c.AckDelay.Mean()) + "\t" + show.Duration(c.AckDelay.Max)
	}
	return fmt.Sprintf("%d\t%d\t%d\t%s\t%s\t%d\t%s", c.Messages, c.Resent, c.Bytes, rates, delays, c.Stalls.Count, show.Duration(c.Stalls.Total))
}
