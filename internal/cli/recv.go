package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/qm/queue"
)

func init() {
	register((*app).recvCommand)
	register((*app).peekCommand)
}

// maxSettling bounds the batches that are written out and wait for their commit. They share syncs.
const maxSettling = 4

const outputHelp = `The default is one message, waiting until it comes. Bodies are written byte for byte, each followed
by a newline if several were asked for. On a terminal, .NET bodies are decoded and control characters escaped.`

// reading is one run of recv or peek.
type reading struct {
	selector
	printer
	queue                        string
	timeout                      time.Duration
	remove, reject, follow, show bool
	progress                     *progress
}

func (a *app) recvCommand() *cobra.Command {
	r := &reading{remove: true}
	cmd := a.readCommand(r, &cobra.Command{
		Use:     "recv QUEUE",
		Aliases: []string{"receive"},
		Short:   "Receive messages from a local queue",
		Long: "Receive messages from a local queue.\n\n" + outputHelp + `

A message is removed only after it is written out. If the command is killed, the others are back at once.`,
		Example: `  msmq recv orders
  msmq recv orders -n 2 --timeout 10s --json
  msmq recv orders --all`,
	})
	cmd.Flags().BoolVar(&r.reject, "reject", false, "remove the messages as rejected, into a dead-letter queue or system$;rejected")
	return cmd
}

func (a *app) peekCommand() *cobra.Command {
	return a.readCommand(&reading{}, &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Show messages, and leave them in their queue",
		Long: "Show messages, and leave them in their queue.\n\n" + outputHelp + `

"peek --all --json" exports a queue, and "send --jsonl" imports that.`,
		Example: `  msmq peek orders --last --decode
  msmq peek orders --all --json
  msmq peek 'system$;deadletter' --all --json`,
	})
}

func (a *app) readCommand(r *reading, cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments(1, 1), a.completeQueues(1)
	r.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&r.follow, "follow", "f", false, "go on until interrupted")
	flags.DurationVar(&r.timeout, "timeout", 0, "exit 3 when no message has come for this long; 0s does not wait (default: no limit)")
	flags.BoolVar(&r.json, "json", false, "print each message with its properties, as one JSON object a line")
	flags.BoolVar(&r.decode, "decode", false, "print the text of XML, ActiveX, binary and WCF bodies; with --json, add it and any NServiceBus or Rebus headers")
	progressFlag(cmd, &r.show)
	for _, other := range []string{"count", "all", "last", "lookup-id", "previous"} {
		cmd.MarkFlagsMutuallyExclusive("follow", other)
	}
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		if err := r.finish(cmd); err != nil {
			return err
		}
		switch {
		case r.timeout < 0:
			return misuse("--timeout cannot be negative")
		case r.all:
			r.timeout = 0
		case !flags.Changed("timeout"):
			r.timeout = api.Forever
		}
		if r.follow {
			r.count = math.MaxInt
		}
		r.queue, r.terminal = args[0], isTerminal(a.stdout)
		r.newline = r.count > 1 || r.all || r.terminal
		r.progress = a.newProgress(r.show, "wrote")
		return a.read(ctx, c, r)
	})
	return cmd
}

// read overlaps three stages: fetching the next batch, writing this one, and committing those before it.
func (a *app) read(ctx context.Context, c *api.Client, r *reading) error {
	fetching, stop := context.WithCancel(ctx)
	defer stop()
	batches, idle := make(chan *api.Batch), make(chan struct{})
	var fetchErr, writeErr error
	go func() {
		defer close(batches)
		fetchErr = r.fetch(fetching, c, batches, idle)
	}()

	settler := newSettler(a, r, stop)
	for batch := range waiting(batches, idle) {
		written := 0
		if fetching.Err() == nil {
			if written, writeErr = r.write(a.stdout, batch.Stored); writeErr != nil {
				stop()
			}
			r.progress.add(written)
		}
		if r.remove {
			settler.start(context.WithoutCancel(ctx), batch, written)
		} else {
			batch.Free()
		}
	}
	settleErr := settler.wait()
	r.progress.end()

	switch {
	case settleErr != nil:
		return settleErr
	case errors.Is(writeErr, syscall.EPIPE) && !r.remove: // as in "peek | head"
		return nil
	case writeErr != nil:
		return fmt.Errorf("after %s: %w; the others stay in %s", counted(r.progress.count, "message"), writeErr, r.queue)
	case ctx.Err() != nil && r.follow:
		return nil
	case ctx.Err() != nil && r.progress.count < r.count:
		return ctx.Err()
	case errors.Is(fetchErr, queue.ErrNoMessage):
		return r.ranOut()
	}
	return fetchErr
}

// waiting yields the batches, and between them tells whoever asks on idle that the last one is done with.
func waiting(batches <-chan *api.Batch, idle chan<- struct{}) iter.Seq[*api.Batch] {
	return func(yield func(*api.Batch) bool) {
		for {
			select {
			case idle <- struct{}{}:
			case batch, ok := <-batches:
				if !ok || !yield(batch) {
					return
				}
			}
		}
	}
}

func (r *reading) ranOut() error {
	if r.all {
		return nil
	}
	text := r.queue + " has no such message"
	if r.read.Seek == queue.First || r.read.Seek == queue.After {
		text = fmt.Sprintf("no message came to %s within %v", r.queue, r.timeout)
	}
	if r.progress.count > 0 {
		text += ", after " + counted(r.progress.count, "message")
	}
	return exitError{errors.New(text), exitTimeout}
}

// fetch never asks for more messages than are still wanted. Under a retry limit it does not read ahead,
// since a kill would count against messages that never had their turn.
func (r *reading) fetch(ctx context.Context, c *api.Client, batches chan<- *api.Batch, idle <-chan struct{}) error {
	read := c.Peek
	if r.remove {
		read = c.Receive
	}
	var q queue.Info
	for taken := 0; taken < r.count; {
		if r.remove && q.RetryLimit > 0 {
			<-idle
		}
		batch, err := read(ctx, r.queue, r.next(taken), r.timeout)
		if err != nil {
			return err
		}
		// The count comes after the first read, which waits for all that was queued before the command.
		if taken == 0 && (r.all || r.remove && len(batch.Stored) < r.count) {
			if q, err = c.Queue(ctx, r.queue); err == nil && r.all {
				r.count, r.progress.total = min(r.count, q.Messages), q.Messages
			}
		}
		if taken += len(batch.Stored); !r.remove {
			r.passed(batch.Stored[len(batch.Stored)-1].LookupID)
		}
		if batches <- batch; err != nil {
			return err
		}
	}
	return nil
}

// settler commits written batches in the background.
type settler struct {
	reading *reading
	file    *os.File // standard output, if a power loss could undo a write to it
	failed  func()
	slots   chan struct{}
	group   sync.WaitGroup

	mu   sync.Mutex
	kept int
	err  error
}

func newSettler(a *app, r *reading, failed func()) *settler {
	s := &settler{reading: r, failed: failed, slots: make(chan struct{}, maxSettling)}
	if file, ok := a.stdout.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			s.file = file
		}
	}
	return s
}

func (s *settler) start(ctx context.Context, batch *api.Batch, written int) {
	s.slots <- struct{}{}
	s.group.Go(func() {
		defer func() { <-s.slots }()
		defer batch.Free()
		var err error
		durable := written
		if s.file != nil && written > 0 {
			if err = s.file.Sync(); err != nil {
				durable = 0
			}
		}
		if err = cmp.Or(err, batch.Settle(ctx, durable, s.reading.reject)); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.kept, s.err = s.kept+written, cmp.Or(s.err, err)
			s.failed()
		}
	})
}

func (s *settler) wait() error {
	if s.group.Wait(); s.err != nil {
		return fmt.Errorf("%s written out may still be in %s: %w", counted(s.kept, "message"), s.reading.queue, s.err)
	}
	return nil
}
