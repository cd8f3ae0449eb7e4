package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/qm/queue"
)

func init() { register((*app).outgoingCommand) }

func (a *app) outgoingCommand() *cobra.Command {
	cmd := a.outgoingList(&cobra.Command{
		Use:   "outgoing",
		Short: "List, pause, resume and purge the messages that wait for other hosts",
		Long: `List, pause, resume and purge the messages that wait for other hosts. Alone, it lists them.

MESSAGES are not yet acknowledged by the remote queue manager. UNORDERED are the transactional ones
among them. UNREAD have arrived, and are kept until they are received there.`,
		Example: `  msmq outgoing pause 'DIRECT=OS:winhost\private$\orders'
  msmq outgoing
  msmq outgoing purge 'DIRECT=OS:winhost\private$\orders' --yes
  msmq outgoing resume 'DIRECT=OS:winhost\private$\orders'`,
	})
	cmd.AddCommand(
		a.outgoingList(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the outgoing queues with their state and last error"}),
		a.outgoingPause("pause", "Stop sending to a destination, also after a restart", true),
		a.outgoingPause("resume", "Send to a destination again", false),
		a.outgoingPurge(),
	)
	return cmd
}

func (a *app) outgoingList(cmd *cobra.Command) *cobra.Command {
	header := []string{"DESTINATION", "STATE", "MESSAGES", "UNORDERED", "UNREAD", "SIZE", "OLDEST", "LAST ERROR"}
	return listCommand(a, cmd, (*api.Client).Outgoing, header, func(o queue.Outgoing) []string {
		return []string{
			o.Destination, string(o.State), strconv.Itoa(o.Messages), strconv.Itoa(o.Unordered), strconv.Itoa(o.Unread),
			byteSize(o.Bytes).String(), age(o.Oldest), o.LastError,
		}
	})
}

func (a *app) outgoingPause(verb, short string, paused bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " DESTINATION", Short: short, Args: arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
			return c.PauseOutgoing(ctx, args[0], paused)
		}),
	}
}

func (a *app) outgoingPurge() *cobra.Command {
	cmd := &cobra.Command{
		Use: "purge DESTINATION", Short: "Remove the messages that wait for a destination", Args: arguments(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	yes := yesFlag(cmd)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		if err := a.confirm(ctx, *yes, "remove all messages that wait for "+args[0]); err != nil {
			return err
		}
		return a.printPurged(c.PurgeOutgoing(ctx, args[0]))
	})
	return cmd
}
