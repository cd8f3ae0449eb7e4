package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/directory"
	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/files"
)

func init() { register((*app).locateCommand) }

// locatePage is how many rows a table lines up together.
const locatePage = 1000

func (a *app) locateCommand() *cobra.Command {
	var label string
	var where, columns, order []string
	cmd := &cobra.Command{
		Use: "locate", Short: "Find public queues in the directory", Args: arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		Long: `Find public queues: this queue manager's own, those in the data directory's ` + directory.FileName + `,
and those in Active Directory once "msmq directory set" has named a server.

The properties are ` + strings.Join(directory.Properties()[:8], ", ") + `,
` + strings.Join(directory.Properties()[8:], ", ") + `.
Text must match as a whole, in any letter case. Quotas are in bytes, and a bare date is midnight UTC.`,
		Example: `  msmq locate --label Orders
  msmq locate --where transactional=true --where 'created>=2026-01-31' --sort -created
  msmq locate --columns format_name,label --json`,
	}
	flags, asJSON := cmd.Flags(), jsonFlag(cmd)
	flags.StringVar(&label, "label", "", "only queues with this label `text`")
	flags.StringArrayVar(&where, "where", nil, "only queues that meet a `restriction`: a property, one of = != < <= > >=, and a value; repeat for more")
	flags.StringSliceVar(&columns, "columns", nil, "the `properties` to show (default: path,format_name,label, or all with --json)")
	flags.StringSliceVar(&order, "sort", nil, "sort by these `properties`; a - before one means descending")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(columns) == 0 && !*asJSON {
			columns = []string{"path", "format_name", "label"}
		}
		query, err := locateQuery(where, columns, order)
		if err != nil {
			return misuse("%w", err)
		}
		if flags.Changed("label") {
			query.Where = append(query.Where, directory.Restriction{Property: directory.Label, Comparison: directory.Equal, Value: label})
		}
		return a.withClient(cmd.Context(), func(c *api.Client) error { return a.locate(cmd.Context(), c, query, *asJSON) })
	}
	return cmd
}

func locateQuery(where, columns, order []string) (directory.Query, error) {
	query := directory.Query{PageSize: locatePage}
	for _, text := range where {
		r, err := directory.ParseRestriction(text)
		if err != nil {
			return query, err
		}
		query.Where = append(query.Where, r)
	}
	for _, name := range columns {
		query.Columns = append(query.Columns, directory.Property(name))
	}
	for _, text := range order {
		name, descending := strings.CutPrefix(strings.TrimSpace(text), "-")
		query.Sort = append(query.Sort, directory.SortKey{Property: directory.Property(name), Descending: descending})
	}
	return query, query.Validate()
}

func (a *app) locate(ctx context.Context, c *api.Client, query directory.Query, asJSON bool) error {
	found := false
	err := c.Locate(ctx, query, func(page []directory.Queue) error {
		first := !found
		if found = true; asJSON {
			return printJSON(a.stdout, page...)
		}
		row := func(cell func(directory.Property) string) (cells []string) {
			for _, column := range query.Columns {
				cells = append(cells, cell(column))
			}
			return cells
		}
		var rows [][]string
		if first {
			rows = append(rows, row(func(p directory.Property) string { return strings.ToUpper(string(p)) }))
		}
		for _, q := range page {
			rows = append(rows, row(q.Text))
		}
		return printTable(a.stdout, rows)
	})
	if err == nil && !found {
		a.notef("no queue matches%s", a.locateScope(ctx, c))
	}
	return err
}

// locateScope keeps an empty result from passing for a domain's.
func (a *app) locateScope(ctx context.Context, c *api.Client) string {
	dir, err := a.localDirectory()
	var set files.Set = files.Dir(dir)
	if place, ok := errors.AsType[inDatabase](err); ok {
		set, err = c.Files(ctx, string(place)), nil
	}
	if err != nil || files.Has(set, files.Listing) || files.Has(set, files.LDAP) {
		return ""
	}
	return " among this queue manager's own public queues, and no other directory is set up; see msmq directory --help"
}
