package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/body"
	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/message"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
)

func init() { register((*app).sendCommand) }

// sending is one run of send.
type sending struct {
	properties
	destination                   string
	options                       api.SendOptions
	lines, jsonl, skipEmpty       bool
	quiet, showProgress, isRemote bool
	reader                        api.JSONReader
}

func (a *app) sendCommand() *cobra.Command {
	s := new(sending)
	cmd := &cobra.Command{
		Use:   "send DESTINATION [BODY]",
		Short: "Send messages to a local or remote queue",
		Long: `Send messages to a local or remote queue, and print their ids.

The destination is a local queue, a format name such as 'DIRECT=OS:winhost\private$\orders', or several
format names joined by commas. The body is the argument, or else all of standard input.

With a server running, send returns once the messages are safe on this host. With --wait, or with no
server, it also waits for the remote queue manager to take them. That does not prove that they entered
the queue, because Windows also acknowledges what it drops. Only --wait=queued and --wait=received do.

The formats of --format:
  ` + strings.ReplaceAll(body.FormatsHelp, "\n", "\n  "),
		Example: `  msmq send orders 'order 17' --label new --priority 5
  msmq send orders --format xml --wait=queued 'for a .NET reader'
  msmq send payments --tx --lines < lines.txt
  msmq send orders --jsonl < export.jsonl`,
		Args: arguments(1, 2), ValidArgsFunction: a.completeQueues(1),
	}
	s.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&s.lines, "lines", false, "send each line of standard input, without its line end, as one message")
	flags.BoolVar(&s.skipEmpty, "skip-empty", false, "with --lines, send no message for an empty line")
	flags.BoolVar(&s.jsonl, "jsonl", false, "read messages as peek --json writes them; flags override their properties")
	flags.StringVar((*string)(&s.options.Wait), "wait", "", "wait until the messages are `transferred`, or with --wait=queued or --wait=received, until then")
	flags.Lookup("wait").NoOptDefVal = string(api.WaitTransferred)
	flags.DurationVar(&s.options.Timeout, "timeout", api.DefaultTimeout, "how long to wait for the remote queue manager")
	flags.StringVar(&s.options.Key, "key", "", "an idempotency `key`: the same command with the same key sends nothing twice for a day")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "print no ids")
	progressFlag(cmd, &s.showProgress)
	cmd.MarkFlagsMutuallyExclusive("lines", "jsonl")
	cmd.MarkFlagsMutuallyExclusive("format", "jsonl")
	_ = cmd.RegisterFlagCompletionFunc("wait", fixedWords("transferred", "queued", "received")) // the flag exists
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := s.check(cmd, args); err != nil {
			return err
		}
		ctx := cmd.Context()
		return a.withClientFor(ctx, func(d *api.Directory) { a.goOnline(ctx, s, d) }, func(c *api.Client) error {
			if s.lines || s.jsonl {
				return a.sendStream(ctx, c, s)
			}
			return a.sendOne(ctx, c, s, args[1:])
		})
	}
	return cmd
}

func fixedWords(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func (s *sending) confirms() bool {
	return s.options.Wait == api.WaitQueued || s.options.Wait == api.WaitReceived
}

func (s *sending) check(cmd *cobra.Command, args []string) error {
	s.destination = args[0]
	s.options.Wait = api.Wait(strings.ToLower(string(s.options.Wait)))
	switch {
	case !s.options.Wait.Valid():
		return misuse("--wait=%s is none of transferred, queued and received", s.options.Wait)
	case s.options.Wait == api.WaitTransferred && len(args) == 2 && args[1] != "" && api.Wait(args[1]).Valid():
		return misuse("write --wait=%s with an equals sign; to send that word as the body, give it on standard input", args[1])
	case s.options.Timeout < time.Millisecond || s.options.Timeout > api.MaxTimeout:
		return misuse("--timeout must be from 1ms to %v", api.MaxTimeout)
	case s.confirms() && (s.template.AdminQueue != "" || s.template.Ack != 0 || s.options.Key != ""):
		return misuse("--wait=%s sets up its own acknowledgments, and cannot take --ack, --admin-queue or --key", s.options.Wait)
	case len(args) == 2 && (s.lines || s.jsonl):
		return misuse("--lines and --jsonl read standard input, and take no body argument; for a file, write < FILE")
	case s.skipEmpty && !s.lines:
		return misuse("--skip-empty goes with --lines")
	}
	if packet.IsFormatName(s.destination) {
		if _, err := packet.ParseFormatNames(s.destination); err != nil {
			return misuse("%w", err)
		}
		s.isRemote = true
	} else if path, err := packet.ParsePathName(s.destination); err != nil {
		return misuse("%w", err)
	} else {
		s.isRemote = path.Host != "."
	}
	return s.properties.check(cmd, s.jsonl)
}

// goOnline lets a queue manager that this command opens reach the destination, and hear back from it.
func (a *app) goOnline(ctx context.Context, s *sending, d *api.Directory) {
	if !s.isRemote {
		return
	}
	d.Online, d.Own = true, s.confirms()
	online := qm.Options{Logger: a.commandLogger(), Directory: ldap.InFolder(d.Path)}
	wayBack := sync.OnceValues(func() (qm.Options, error) { return qm.WayBack(ctx, s.destination, online) })
	d.Open = func() (*qm.Manager, error) {
		// An OrderAck may come on a session of its own, but mostly comes on ours.
		if !s.confirms() && !s.tx {
			return a.openManager(d.Path, online)
		}
		options, deaf := wayBack()
		if deaf != nil && s.confirms() {
			return nil, s.cannotListen(deaf)
		}
		manager, err := a.openManager(d.Path, options)
		if err != nil || !options.Address.IsValid() {
			return manager, err
		}
		listener, deaf := net.Listen("tcp", netip.AddrPortFrom(options.Address, qm.Port).String())
		if deaf == nil {
			go func() { _ = manager.Serve(context.WithoutCancel(ctx), listener) }() // it ends with the Manager
		} else if s.confirms() {
			return nil, errors.Join(s.cannotListen(deaf), manager.Close())
		}
		return manager, nil
	}
}

func (s *sending) cannotListen(cause error) error {
	return fmt.Errorf("nothing was sent: --wait=%s must listen for the acknowledgment, and cannot: %w. Run msmq serve on this directory where the destination can reach it",
		s.options.Wait, cause)
}

func (a *app) sendOne(ctx context.Context, c *api.Client, s *sending, args []string) error {
	text, err := a.readBody(ctx, args)
	if err != nil {
		return err
	}
	m := s.template
	if m.Body, err = s.encode(text); err != nil {
		return err
	}
	var batch api.Outbound
	batch.SetProperties(m)
	batch.Add(m.Body)
	ids, err := c.Send(ctx, s.destination, &batch, s.options)
	if errors.Is(err, api.ErrUncertain) {
		return fmt.Errorf("%w; the message may or may not be queued (--key makes sending again safe)", err)
	}
	return errors.Join(err, (&idPrinter{w: a.stdout, quiet: s.quiet}).print(ids, err))
}

func (a *app) readBody(ctx context.Context, args []string) ([]byte, error) {
	if len(args) > 0 {
		return []byte(args[0]), nil
	}
	if isTerminal(a.stdin) {
		a.notef("type the body, then end the input (Ctrl-D; Ctrl-Z on Windows)")
	}
	text, err := interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(a.stdin, maxLine+1)) })
	if len(text) > maxLine {
		return nil, errTooLarge
	}
	return text, err
}

var errTooLarge = fmt.Errorf("the message is over MSMQ's limit of %d bytes (4 MB), headers included", packet.MaxSize)

// idPrinter prints a batch's ids in one system call.
type idPrinter struct {
	w     io.Writer
	quiet bool
	text  []byte
}

// print leaves out the messages that a failed send withdrew.
func (p *idPrinter) print(ids []packet.MessageID, sendErr error) error {
	if p.quiet || len(ids) == 0 {
		return nil
	}
	var withdrawn map[packet.MessageID]bool
	if problem, ok := errors.AsType[*api.Problem](sendErr); ok && problem.Transfer != nil {
		withdrawn = setOf(problem.Transfer.Withdrawn)
	}
	p.text = p.text[:0]
	for _, id := range ids {
		if !withdrawn[id] {
			p.text, _ = id.AppendText(p.text)
			p.text = append(p.text, '\n')
		}
	}
	if _, err := p.w.Write(p.text); err != nil {
		return fmt.Errorf("the ids of queued messages cannot be printed: %w", err)
	}
	return nil
}

func setOf(ids []packet.MessageID) map[packet.MessageID]bool {
	set := make(map[packet.MessageID]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// validate refuses a message that is past a limit, before the rest of its batch goes with it.
func validate(m *message.Message) error {
	plain := m.Unprotected()
	return plain.ToPacket(new(packet.UserMessage))
}
