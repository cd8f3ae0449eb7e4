package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/terminal"
)

// isTerminal takes a standard stream. Tests give theirs an IsTerminal method.
func isTerminal[T any](stream T) bool {
	switch s := any(stream).(type) {
	case interface{ IsTerminal() bool }:
		return s.IsTerminal()
	case *os.File:
		return term.IsTerminal(int(s.Fd()))
	}
	return false
}

// commandLogger shows the errors of a queue manager that a command opened. Its warnings would repeat the command's own.
func (a *app) commandLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print one JSON object a line")
}

func printJSON[T any](w io.Writer, values ...T) error {
	encoder := json.NewEncoder(w)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// printTable escapes the cells and lines them up.
func printTable(w io.Writer, rows [][]string) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = terminal.Escape(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	err := table.Flush()
	for line := range strings.Lines(text.String()) {
		if err == nil {
			_, err = fmt.Fprintln(w, strings.TrimRight(line, " \n"))
		}
	}
	return err
}

// listCommand makes a command that prints a list as a table or as JSON.
func listCommand[T any](a *app, cmd *cobra.Command, list func(*api.Client, context.Context) ([]T, error), header []string, row func(T) []string) *cobra.Command {
	asJSON := jsonFlag(cmd)
	cmd.Args, cmd.ValidArgsFunction = arguments(0, 0), cobra.NoFileCompletions
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, _ []string) error {
		values, err := list(c, ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, values...)
		}
		rows := [][]string{header}
		for _, value := range values {
			rows = append(rows, row(value))
		}
		return printTable(a.stdout, rows)
	})
	return cmd
}

func age(since time.Time) string {
	if since.IsZero() {
		return "-"
	}
	return max(time.Since(since), 0).Round(time.Second).String()
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask first")
}

// confirm asks on a terminal before something that cannot be undone.
func (a *app) confirm(ctx context.Context, yes bool, action string) error {
	if yes {
		return nil
	}
	if !isTerminal(a.stdin) {
		return misuse("this would %s; add --yes, since there is no terminal to ask on", action)
	}
	fmt.Fprintf(a.stderr, "This will %s. Go on? [y/N] ", terminal.Escape(action))
	answer, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') })
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return errors.New("nothing was changed")
}

// interruptible abandons a blocked read when ctx ends.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// progress reports a long import or export on standard error, once a second.
type progress struct {
	w           io.Writer // nil keeps it quiet
	inPlace     bool
	verb        string
	count       int
	total       int // zero if unknown
	began, last time.Time
}

func progressFlag(cmd *cobra.Command, forced *bool) {
	cmd.Flags().BoolVar(forced, "progress", false, "report progress even when standard error is no terminal")
}

// newProgress stays quiet by default when the results scroll by on the terminal too.
func (a *app) newProgress(forced bool, verb string) *progress {
	p := &progress{inPlace: isTerminal(a.stderr), verb: verb, began: time.Now()}
	if p.last = p.began; forced || p.inPlace && !isTerminal(a.stdout) {
		p.w = a.stderr
	}
	if forced {
		p.last = time.Time{}
	}
	return p
}

func (p *progress) add(n int) {
	if p.count += n; p.w != nil && time.Since(p.last) >= time.Second {
		p.print(!p.inPlace)
	}
}

func (p *progress) end() {
	if p.w != nil && p.last != p.began {
		p.print(true)
	}
}

func (p *progress) print(endLine bool) {
	p.last = time.Now()
	line := fmt.Sprintf("%s %s", p.verb, counted(p.count, "message"))
	if p.total > 0 {
		line += fmt.Sprintf(" of %d", p.total)
	}
	line += fmt.Sprintf(", %.0f a second", float64(p.count)/max(p.last.Sub(p.began).Seconds(), 1e-6))
	if p.inPlace {
		line = fmt.Sprintf("\r%-70s", line)
	}
	if endLine {
		line += "\n"
	}
	fmt.Fprint(p.w, line)
}
