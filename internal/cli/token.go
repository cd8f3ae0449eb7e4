package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
)

func init() { register((*app).tokenCommand) }

func (a *app) tokenCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the tokens other than the first"}
	listCommand(a, list, (*api.Client).Tokens, []string{"NAME", "ACCESS", "QUEUES", "CREATED"}, func(g api.Grant) []string {
		access := map[bool]string{true: "read-only", false: "read-write"}[g.ReadOnly]
		if g.MetricsOnly {
			access = "metrics-only"
		}
		return []string{g.Name, access, cmp.Or(strings.Join(g.Queues, ", "), "all"), g.Created.Local().Format(time.RFC3339)}
	})
	revoke := &cobra.Command{
		Use: "revoke NAME", Short: `End a token at once; "first" is replaced by a new one`, Args: arguments(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onClient(func(ctx context.Context, c *api.Client, args []string) error { return c.RevokeToken(ctx, args[0]) }),
	}
	return group(&cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens for the HTTP API",
		Long: `Create, list and revoke tokens for the HTTP API.

"msmq serve --http" makes the first token, which may do everything, in the file "token" in the data
directory. Further ones can be limited.`,
		Example: `  msmq token create shop --queue orders
  msmq token create dashboard --read-only
  msmq token create prometheus --metrics-only
  msmq token list
  msmq token revoke shop`,
	}, a.tokenCreate(), list, revoke)
}

func (a *app) tokenCreate() *cobra.Command {
	var grant api.Grant
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Make a token and print it; it cannot be shown again", Args: arguments(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.onClient(func(ctx context.Context, c *api.Client, args []string) error {
			grant.Name = args[0]
			issued, err := c.CreateToken(ctx, grant)
			if err == nil {
				_, err = fmt.Fprintln(a.stdout, issued.Token)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&grant.ReadOnly, "read-only", false, "let it list, peek and search, but change nothing")
	cmd.Flags().StringArrayVar(&grant.Queues, "queue", nil, "limit it to the messages of this `queue` or remote destination; repeat for more")
	cmd.Flags().BoolVar(&grant.MetricsOnly, "metrics-only", false, "let it read /metrics, and nothing else")
	cmd.MarkFlagsMutuallyExclusive("metrics-only", "read-only")
	cmd.MarkFlagsMutuallyExclusive("metrics-only", "queue")
	return cmd
}
