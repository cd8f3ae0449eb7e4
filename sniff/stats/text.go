package stats

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/sniff/show"
)

const countsHeading = "MESSAGES\tRESENT\tBYTES\tMSG/S\tBYTES/S\tACK MEAN\tACK MAX\tSTALLS\tSTALLED"

// WriteText writes a table of sessions and one of queues.
func (r Result) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out)
	writeTable(w, "SESSION\tCLIENT\tSERVER\tDURATION\tPACKETS\t"+countsHeading+"\tEND", r.Sessions, func(s *Session) string {
		return fmt.Sprintf("%d\t%s\t%s\t%s\t%d\t%s\t%s", s.Number, s.Client, s.Server, show.Duration(s.End.Sub(s.Start)), s.Packets, s.cells(), s.Ending)
	})
	if left := r.Connections - len(r.Sessions); left > 0 {
		fmt.Fprintf(w, "and %d more\n", left)
	}
	fmt.Fprintln(w)
	writeTable(w, "QUEUE\t"+countsHeading, append(slices.Clip(r.Queues), &Queue{"total", r.Total}), func(q *Queue) string {
		return terminal.Escape(q.Name) + "\t" + q.cells()
	})
	return w.Flush()
}

// writeTable aligns cells that tabs divide. It formats each row twice, because text/tabwriter would hold over
// a kilobyte for each.
func writeTable[T any](w io.Writer, heading string, rows []T, format func(T) string) {
	widths := make([]int, strings.Count(heading, "\t"))
	measure := func(cells []string) {
		for i := range widths {
			widths[i] = max(widths[i], utf8.RuneCountInString(cells[i]))
		}
	}
	write := func(cells []string) {
		for i, width := range widths {
			fmt.Fprintf(w, "%-*s  ", width, cells[i])
		}
		fmt.Fprintln(w, cells[len(widths)])
	}
	for _, pass := range []func([]string){measure, write} {
		pass(strings.Split(heading, "\t"))
		for _, row := range rows {
			pass(strings.Split(format(row), "\t"))
		}
	}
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
