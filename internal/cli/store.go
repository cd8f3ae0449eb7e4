package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/engine"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/terminal"
)

func init() { register((*app).storeCommand) }

const restoreHelp = `The copy is a data directory with the queues, messages, private keys and directory settings, so
guard it as you do the original. It has none of the tokens for the HTTP API.

Use the copy in place of the original, never beside it: both have one GUID. It skips the ids that
the original may have used since. Its outgoing transactional messages may have been delivered
already, so they move to system$;deadxact, from where "msmq move" sends them again.`

const lostQueues = "the names and options of queues are lost, though their messages were copied"

func (a *app) storeCommand() *cobra.Command {
	return group(&cobra.Command{
		Use: "store", Short: "Verify, back up, salvage or move the store",
		Example: `  msmq store backup /backups/monday
  msmq store verify --dir /backups/monday
  msmq store salvage --dir /var/lib/msmq /var/lib/msmq-salvaged`,
	}, a.storeVerify(), a.storeBackup(), a.storeSalvage(), a.storeMigrate())
}

func completeDirectory(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func (a *app) storeVerify() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify", Short: "Read every message of a stopped queue manager, and list the damage",
		Long: "Read every message of a stopped queue manager, and list the damage.\n\nIt changes nothing, and exits 1 if it finds damage.",
		Args: arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON, url := jsonFlag(cmd), storeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.withStoppedStoreAt(cmd.Context(), *url, func(m store.Medium) error {
			report, err := store.Verify(m)
			if err != nil {
				return err
			}
			return a.printStoreReport(describeStore(report, m), *asJSON, "verified", `"msmq store salvage NEW_DIR" copies out what can be read`)
		})
	}
	return cmd
}

func (a *app) storeSalvage() *cobra.Command {
	cmd := &cobra.Command{
		Use: "salvage NEW_DIR", Short: "Copy what can be read to a new directory, and list what cannot",
		Long: `Copy what can be read to a new directory, and list what cannot.

It changes nothing in the original. It exits 1 if it met damage, though the copy is then usable.
Where the record of a receive is lost, that message comes back.

` + restoreHelp,
		Args: arguments(1, 1), ValidArgsFunction: completeDirectory,
	}
	asJSON, url := jsonFlag(cmd), storeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withStoppedStoreAt(cmd.Context(), *url, func(from store.Medium) error {
			var found storeReport
			err := store.FillDirFrom(cmd.Context(), args[0], from, func(to store.Medium) error {
				report, err := store.Salvage(from, to)
				found = describeStore(report, to)
				return err
			})
			if err != nil {
				return err
			}
			return a.printStoreReport(found, *asJSON, "copied", "all that could be read is in "+args[0])
		})
	}
	return cmd
}

func (a *app) storeBackup() *cobra.Command {
	return &cobra.Command{
		Use: "backup NEW_DIR", Short: "Write a consistent copy, while the server runs or not",
		Long: `Write a consistent copy to a new or empty directory, and verify it.

A running server writes the copy itself, as its own user, and goes on serving.

` + restoreHelp,
		Args: arguments(1, 1), ValidArgsFunction: completeDirectory,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A mistyped --dir must not yield the backup of a new, empty queue manager.
			err := a.withStoppedStore(func(store.Medium) error { return nil })
			if err != nil && !errors.Is(err, store.ErrLocked) {
				return err
			}
			err = a.withClient(cmd.Context(), func(c *api.Client) error { return c.Backup(cmd.Context(), args[0]) })
			if err == nil {
				a.notef("the backup in %s is complete and verified", args[0])
			}
			return err
		},
	}
}

func (a *app) stoppedDirectory() (string, error) {
	if a.target.remoteURL() != "" {
		return "", misuse("this command works on a data directory, not through --server or $MSMQ_SERVER; run it on the server's host with --dir")
	}
	return a.target.directory()
}

func (a *app) withStoppedStore(f func(store.Medium) error) error {
	dir, err := a.stoppedDirectory()
	if err != nil {
		return err
	}
	m, err := store.OpenExistingDir(dir)
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf(`%w; stop it first, or use "msmq store backup", which verifies a running store's copy`, err)
	} else if err != nil {
		return err
	}
	return errors.Join(f(m), m.Close())
}

type storeReport struct {
	Messages  int64          `json:"messages"` // that could be read
	Bytes     int64          `json:"bytes"`
	CleanStop bool           `json:"clean_stop"`
	Problems  []storeProblem `json:"problems"`
}

type storeProblem struct {
	Cause    string `json:"cause"`
	Queue    string `json:"queue,omitempty"`
	Messages int    `json:"messages,omitempty"` // zero where the damage hides what was there
}

// describeStore takes the names of the queues from a medium.
func describeStore(report store.Report, m store.Medium) storeReport {
	described := storeReport{Messages: report.Entries, Bytes: report.Bytes, CleanStop: report.Clean, Problems: []storeProblem{}}
	if len(report.Problems) > 0 {
		names := engine.QueueNames(m)
		for _, p := range report.Problems {
			described.Problems = append(described.Problems, storeProblem{p.Err.Error(), names[p.List], p.Entries})
		}
		homeless := 0
		for list, count := range report.Copied {
			if names[list] == "" {
				homeless += count
			}
		}
		if homeless > 0 {
			described.Problems = append(described.Problems, storeProblem{Cause: lostQueues, Messages: homeless})
		}
	}
	return described
}

func (a *app) printStoreReport(r storeReport, asJSON bool, verb, advice string) (err error) {
	if asJSON {
		err = printJSON(a.stdout, r)
	} else {
		var text []byte
		for _, p := range r.Problems {
			if text = terminal.AppendEscaped(text, p.Cause); p.Messages > 0 {
				text = fmt.Appendf(text, " (%s", counted(p.Messages, "message"))
				if p.Queue != "" {
					text = terminal.AppendEscaped(text, " of "+p.Queue)
				}
				text = append(text, ')')
			}
			text = append(text, '\n')
		}
		_, err = fmt.Fprintf(a.stdout, "%s%s %s, %s\n", text, verb, counted(int(r.Messages), "message"), byteSize(r.Bytes))
	}
	if err == nil && len(r.Problems) > 0 {
		err = fmt.Errorf("the store is damaged in %s; %s", counted(len(r.Problems), "place"), advice)
	}
	return err
}
