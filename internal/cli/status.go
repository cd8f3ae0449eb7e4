package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/qm/queue"
)

func init() {
	register((*app).statusCommand)
	register((*app).sessionsCommand)
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Short: "Show the queue manager's GUID and totals", Args: arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions, Example: "  msmq status\n  msmq status --json",
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.onClient(func(ctx context.Context, c *api.Client, _ []string) error {
		stats, err := c.Stats(ctx)
		if err != nil {
			return err
		}
		served, err := c.Served(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, struct {
				queue.Stats
				Serving bool `json:"serving"`
			}{stats, served})
		}
		rows := [][]string{
			{"id", stats.ID.String()},
			{"server", map[bool]string{true: "running", false: "not running"}[served]},
			{"queued", fmt.Sprintf("%s, in %s on disk", byteSize(stats.Bytes), byteSize(stats.DiskBytes))},
			{"sessions", strconv.Itoa(stats.Sessions)},
			{"duplicates", fmt.Sprint(stats.Duplicates)},
			{"dropped", fmt.Sprint(stats.Dropped)},
		}
		return printTable(a.stdout, slices.Concat(rows, countRows("refused", stats.Refused), countRows("failed", stats.Failed)))
	})
	return cmd
}

func countRows(name string, counts map[string]uint64) (rows [][]string) {
	for _, class := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, []string{name, fmt.Sprintf("%d %s", counts[class], class)})
	}
	return rows
}

func (a *app) sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "sessions", Short: "List the open sessions with other queue managers", Example: "  msmq sessions"}
	return listCommand(a, cmd, (*api.Client).Sessions, []string{"ADDRESS", "PEER", "OPENED BY", "AGE", "RECEIVED", "SENT"}, func(s queue.Session) []string {
		return []string{s.Address.String(), s.Peer.String(), map[bool]string{true: "peer", false: "us"}[s.Incoming], age(s.Opened), fmt.Sprint(s.Received), fmt.Sprint(s.Sent)}
	})
}
