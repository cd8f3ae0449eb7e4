// Package cli is the msmq command. Each subcommand has a file, which registers it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/terminal"
	"github.com/msmq/msmq/internal/version"
)

// The exit statuses.
const (
	exitFailed  = 1
	exitMisuse  = 2
	exitTimeout = 3
)

// app is one run of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	target         target
}

var commands []func(*app) *cobra.Command

// register adds a subcommand. Call it from init.
func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

// exitError is a failure with a status other than exitFailed.
type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

func misuse(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitMisuse}
}

// passwords finds those in the URL of a database or broker, which an error quotes when it stands in the wrong place.
var passwords = regexp.MustCompile(`(?i)((?:postgres|postgresql|amqps?)://[^\s:/]*:)\S*(@)|([?&](?:ssl)?password=)[^\s&"]*`)

// Run runs the command line and returns its exit status. When ctx ends, the command stops cleanly.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root, started := a.root(), false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	status := exitFailed
	if exit, ok := errors.AsType[exitError](err); ok {
		status = exit.status
	} else if !started {
		status = exitMisuse
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		a.notef("interrupted")
	} else {
		a.notef("%s", passwords.ReplaceAllString(err.Error(), "${1}${3}xxxxx${2}"))
	}
	if _, damaged := errors.AsType[*store.DamageError](err); damaged && !strings.Contains(cmd.CommandPath(), " store ") {
		fmt.Fprintln(stderr, "See 'msmq store verify' for all the damage, and 'msmq store salvage' to copy out the rest.")
	}
	if status == exitMisuse {
		fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	return status
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "msmq",
		Short: "A queue manager that talks to Windows's MSMQ",
		Long: `A queue manager that talks to Windows's MSMQ.

Every command works on the queue manager in one data directory. If "msmq serve" runs on it, the
others talk to that server; if not, they open the directory themselves.

Exit status: 0 done, 1 failed, 2 misuse, 3 a receive or peek timed out.`,
		Example: `  msmq queue create invoices
  msmq send invoices 'hello'
  msmq recv invoices`,
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	a.target.addFlags(root)
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	addProfileFlag(root)
	return root
}

// group makes a command that only holds others. Left alone, cobra would take a misspelt one for a call for help.
func group(cmd *cobra.Command, members ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(members...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names := make([]string, len(members))
		for i, member := range members {
			names[i] = member.Name()
		}
		if len(args) > 0 {
			return misuse("%s has no command %q, only %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
		}
		return misuse("%s needs a command: %s", cmd.CommandPath(), strings.Join(names, ", "))
	}
	return cmd
}

// arguments checks the count of a command's arguments, of which the first must not be empty.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("%q is one argument too many (quote text that has spaces): %s", args[most], cmd.UseLine())
		case len(args) > 0 && args[0] == "":
			return fmt.Errorf("the first argument is empty: %s", cmd.UseLine())
		}
		return nil
	}
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walk(child, visit)
	}
}

// notef writes to standard error. The text may quote names from the wire, so it is escaped.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, "msmq: %s\n", appendLines(nil, strings.TrimRight(fmt.Sprintf(format, args...), "\n")))
}

// appendLines appends text that is safe for a terminal, and keeps its line breaks and tabs.
func appendLines(dst []byte, text string) []byte {
	for {
		i := strings.IndexAny(text, "\n\t")
		if i < 0 {
			return terminal.AppendEscaped(dst, text)
		}
		before := text[:i]
		if text[i] == '\n' {
			before = strings.TrimSuffix(before, "\r")
		}
		dst, text = append(terminal.AppendEscaped(dst, before), text[i]), text[i+1:]
	}
}
