package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
)

func init() { register((*app).moveCommand) }

func (a *app) moveCommand() *cobra.Command {
	var s selector
	var showProgress bool
	cmd := &cobra.Command{
		Use:   "move SOURCE [TARGET]",
		Short: "Move messages to a subqueue or another queue, or replay dead letters",
		Long: `Move messages to a subqueue or another queue, or replay dead letters.

Between a queue and its subqueues, a message keeps its id and its timers. To any other target it is
sent anew, with a new id and fresh timers, in the commit that receives it: a crash leaves it in one
place or the other.

Without a target, messages go back: from a subqueue to its queue, and from a dead-letter queue, a
journal or system$;rejected to their original destination. The default is one message. It does not
wait for messages, and exits 3 if there are fewer than asked for.`,
		Example: `  msmq move orders 'orders;later' -n 2
  msmq move 'orders;later' --all
  msmq move 'system$;deadletter' --all`,
		Args: arguments(1, 2), ValidArgsFunction: a.completeQueues(2),
	}
	s.addFlags(cmd)
	progressFlag(cmd, &showProgress)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		if len(args) == 2 && args[1] == "" {
			return misuse("the target is empty")
		}
		if err := s.finish(cmd); err != nil {
			return err
		}
		return a.move(ctx, c, args[0], append(args, "")[1], &s, a.newProgress(showProgress, "moved"))
	})
	return cmd
}

func (a *app) move(ctx context.Context, c *api.Client, source, target string, s *selector, p *progress) error {
	if s.all { // what fails again at once is not replayed without end
		q, err := c.Queue(ctx, source)
		if err != nil {
			return err
		}
		s.count, p.total = min(s.count, q.Messages), q.Messages
	}
	var err error
	resent := false
	for moved := (api.Moved{Count: 1}); p.count < s.count && moved.Count > 0 && err == nil; {
		if err = ctx.Err(); err == nil {
			moved, err = c.Move(context.WithoutCancel(ctx), source, target, s.next(p.count))
			p.add(moved.Count)
			resent = resent || len(moved.IDs) > 0
		}
	}
	p.end()
	if err == nil || p.count > 0 {
		fmt.Fprintln(a.stdout, "moved", counted(p.count, "message"))
	}
	if resent {
		a.noteStranded(ctx, c)
	}
	if err == nil && !s.all && p.count < s.count {
		return exitError{fmt.Errorf("%s has no further message to move", source), exitTimeout}
	}
	return err
}

// noteStranded says so if messages wait for other hosts, and no server is there to send them.
func (a *app) noteStranded(ctx context.Context, c *api.Client) {
	if served, err := c.Served(ctx); served || err != nil {
		return
	}
	outgoing, _ := c.Outgoing(ctx) // it is only a note
	waiting := 0
	for _, o := range outgoing {
		waiting += o.Messages
	}
	if waiting > 0 {
		a.notef("%s for other hosts will leave when msmq serve runs; see msmq outgoing", counted(waiting, "message"))
	}
}
