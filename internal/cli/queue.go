package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/qm/queue"
)

func init() { register((*app).queueCommand) }

func (a *app) queueCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "queue",
		Short: "Create, list, show, update, purge and delete local queues",
		Long: `Create, list, show, update, purge and delete local queues.

"orders" is the private queue private$\orders, and '.\orders' a queue under a public path.
Letter case does not matter.`,
	}, a.queueCreate(), a.queueList(), a.queueShow(), a.queueUpdate(), a.queuePurge(), a.queueDelete())
}

func addQueueFlags(flags *pflag.FlagSet, o *queue.Options) {
	flags.StringVar(&o.Label, "label", "", "a description of the queue")
	textVar(flags, &o.Type, "type", "the `GUID` of the queue's service type")
	textVar(flags, (*byteSize)(&o.Quota), "quota", "refuse messages past this `size`, such as 500MiB; 0 is no limit")
	flags.BoolVar(&o.Journal, "journal", false, `keep a copy of each received message in "NAME;journal"`)
	textVar(flags, (*byteSize)(&o.JournalQuota), "journal-quota", "the `size` of that journal (default 1GiB)")
	flags.IntVar(&o.RetryLimit, "retry-limit", 0, "move a message to \"NAME;poison\" when it has been given back more than `N` times; 0 is no limit")
	addAccessFlags(flags, &o.Access)
}

func (a *app) queueCreate() *cobra.Command {
	var options queue.Options
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a queue", Args: arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		Example: `  msmq queue create invoices --quota 500MiB --retry-limit 5
  msmq queue create ledger --tx --journal`,
		RunE: a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
			_, err := c.CreateQueue(ctx, args[0], options)
			return err
		}),
	}
	cmd.Flags().BoolVar(&options.Transactional, "tx", false, "take transactional messages, and no others; this cannot be changed later")
	addQueueFlags(cmd.Flags(), &options)
	return cmd
}

func ifChanged[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (a *app) queueUpdate() *cobra.Command {
	var o queue.Options
	cmd := &cobra.Command{
		Use: "update NAME", Short: "Change some of a queue's settings", Args: arguments(1, 1), ValidArgsFunction: a.completeQueues(1),
		Example: `  msmq queue update orders --label 'Web orders' --journal=false
  msmq queue update 'system$;rejected' --quota 100MiB`,
	}
	addQueueFlags(cmd.Flags(), &o)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		change := api.QueueChange{
			Label: ifChanged(cmd, "label", &o.Label), Type: ifChanged(cmd, "type", &o.Type),
			Quota: ifChanged(cmd, "quota", &o.Quota), Journal: ifChanged(cmd, "journal", &o.Journal),
			JournalQuota: ifChanged(cmd, "journal-quota", &o.JournalQuota), RetryLimit: ifChanged(cmd, "retry-limit", &o.RetryLimit),
			Authenticate: ifChanged(cmd, "authenticate", &o.Authenticate), Privacy: ifChanged(cmd, "privacy", &o.Privacy),
			AllowFrom: ifChanged(cmd, "allow-from", &o.AllowFrom), AllowSenders: ifChanged(cmd, "allow-sender", &o.AllowSenders),
		}
		if change == (api.QueueChange{}) {
			return misuse("give a flag that says what to change")
		}
		_, err := c.UpdateQueue(ctx, args[0], change)
		return err
	})
	return cmd
}

func queueKind(q queue.Info) string {
	switch {
	case q.System:
		return "system"
	case q.Transactional:
		return "transactional"
	}
	return "plain"
}

func (a *app) queueList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the queues", Example: "  msmq queue list\n  msmq queue list --json"}
	return listCommand(a, cmd, (*api.Client).Queues, []string{"QUEUE", "KIND", "MESSAGES", "SIZE", "OLDEST", "LABEL"}, func(q queue.Info) []string {
		return []string{shortName(q.Name), queueKind(q), strconv.Itoa(q.Messages), byteSize(q.Bytes).String(), age(q.Oldest), q.Label}
	})
}

func (a *app) queueShow() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME", Short: "Show a queue's settings and counts", Args: arguments(1, 1), ValidArgsFunction: a.completeQueues(1),
		Example: "  msmq queue show orders\n  msmq queue show 'system$;deadletter' --json",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		q, err := c.Queue(ctx, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, q)
		}
		return printTable(a.stdout, describeQueue(q))
	})
	return cmd
}

func describeQueue(q queue.Info) (rows [][]string) {
	add := func(shown bool, name, value string) {
		if shown {
			rows = append(rows, []string{name, value})
		}
	}
	add(true, "name", q.Name)
	add(true, "kind", queueKind(q))
	add(q.FormatName != "", "format name", q.FormatName)
	add(q.Label != "", "label", q.Label)
	add(!q.Type.IsZero(), "type", q.Type.String())
	add(true, "messages", fmt.Sprintf("%d (%s), %d leased", q.Messages, byteSize(q.Bytes), q.Leased))
	add(!q.Oldest.IsZero(), "oldest", age(q.Oldest))
	add(q.Quota > 0, "quota", byteSize(q.Quota).String())
	add(q.Journal || q.JournalMessages > 0, "journal", fmt.Sprintf("%s (%s)", counted(q.JournalMessages, "message"), byteSize(q.JournalBytes)))
	add(q.JournalQuota > 0, "journal quota", byteSize(q.JournalQuota).String())
	add(q.RetryLimit > 0, "retry limit", strconv.Itoa(q.RetryLimit))
	add(q.Authenticate, "authentication", "required")
	add(q.Privacy != queue.PrivacyOptional, "privacy", q.Privacy.String())
	add(len(q.AllowFrom) > 0, "allowed from", (*networks)(&q.AllowFrom).String())
	add(len(q.AllowSenders) > 0, "allowed senders", strings.Join(q.AllowSenders, ","))
	add(len(q.Subqueues) > 0, "subqueues", strings.Join(q.Subqueues, ", "))
	add(q.Dropped > 0, "dropped", fmt.Sprintf("%d, for lack of room", q.Dropped))
	add(!q.Created.IsZero(), "created", q.Created.Local().Format(time.RFC3339))
	return rows
}

func (a *app) queuePurge() *cobra.Command {
	cmd := &cobra.Command{
		Use: "purge NAME", Short: "Remove all messages from a queue", Args: arguments(1, 1), ValidArgsFunction: a.completeQueues(1),
		Example: "  msmq queue purge orders --yes\n  msmq queue purge 'system$;journal' --yes",
	}
	yes := yesFlag(cmd)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		q, err := c.Queue(ctx, args[0])
		if err == nil {
			err = a.confirm(ctx, *yes, fmt.Sprintf("remove %s from %s", counted(q.Messages, "message"), q.Name))
		}
		if err != nil {
			return err
		}
		return a.printPurged(c.PurgeQueue(ctx, args[0]))
	})
	return cmd
}

func (a *app) printPurged(n int, err error) error {
	if err == nil {
		_, err = fmt.Fprintln(a.stdout, "purged", counted(n, "message"))
	}
	return err
}

func (a *app) queueDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a queue with its messages, journal and subqueues", Args: arguments(1, 1),
		ValidArgsFunction: a.completeQueues(1), Example: "  msmq queue delete orders --yes",
	}
	yes := yesFlag(cmd)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
		q, err := c.Queue(ctx, args[0])
		if err == nil {
			err = a.confirm(ctx, *yes, fmt.Sprintf("delete %s with %s, its journal and its subqueues", q.Name, counted(q.Messages, "message")))
		}
		if err != nil {
			return err
		}
		return c.DeleteQueue(ctx, args[0])
	})
	return cmd
}
