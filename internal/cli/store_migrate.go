package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pgstore"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/qm"
)

func (a *app) storeMigrate() *cobra.Command {
	var to, from string
	cmd := &cobra.Command{
		Use: "migrate", Short: "Move a stopped queue manager from the data directory to PostgreSQL, or back",
		Long: `Move a stopped queue manager from the data directory to PostgreSQL, or back.

It keeps its GUID, queues, messages, history, tokens, keys and directory settings. The copy is
verified, and then the original is erased and marked, so that it cannot serve again. If the move is
interrupted, run it again. Whoever can read the database's tables can read the private keys.`,
		Example: `  msmq store migrate --to 'postgres://msmq@db.example.com/msmq?queue_manager=shop'
  msmq store migrate --from 'postgres://msmq@db.example.com/msmq?queue_manager=shop'`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 || (to == "") == (from == "") { // an argument is not quoted: it may hold a password
				return misuse("give either --to URL or --from URL, and the data directory with --dir")
			}
			dir, err := a.stoppedDirectory()
			if err != nil {
				return err
			}
			place, err := pgstore.Parse(to + from)
			if err != nil {
				return misuse("%w", err)
			}
			target := dir
			if to != "" {
				target, err = place.String(), a.moveIn(cmd.Context(), dir, place)
			} else {
				err = pgstore.MoveOut(cmd.Context(), place, dir, a.commandLogger())
			}
			if errors.Is(err, store.ErrLocked) {
				return fmt.Errorf("%w; stop every server of this queue manager first", err)
			} else if err == nil {
				a.notef("the queue manager is now in %s", target)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "move it into the database at this `URL`")
	cmd.Flags().StringVar(&from, "from", "", "move it out of the database at this `URL`")
	return cmd
}

// moveIn also takes a directory that so far has only keys or settings.
func (a *app) moveIn(ctx context.Context, dir string, to pgstore.Place) error {
	own, _ := files.Own(files.Dir(dir)) // the move reports what cannot be read
	if found, _ := store.HasLog(dir); !found && len(own) > 0 {
		manager, err := qm.Open(dir, qm.Options{Offline: true})
		if err == nil {
			err = manager.Close()
		}
		if err != nil && !errors.Is(err, store.ErrElsewhere) {
			return err
		}
	}
	return pgstore.MoveIn(ctx, dir, to, a.commandLogger())
}

// storeFlag lets a command read a stopped queue manager in a database.
func storeFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("store", "", "read the queue manager in the PostgreSQL database at this `URL`, not in the data directory")
}

// withStoppedStoreAt is withStoppedStore, unless there is a URL.
func (a *app) withStoppedStoreAt(ctx context.Context, url string, f func(store.Medium) error) error {
	if url == "" {
		return a.withStoppedStore(f)
	}
	const instead = `use "msmq store backup", which verifies a running store's copy`
	return a.withStoppedDatabase(ctx, url, instead, func(m *pgstore.Medium) error { return f(m) })
}

// withStoppedDatabase holds a queue manager's lease while f runs. The advice is for when a server has it.
func (a *app) withStoppedDatabase(ctx context.Context, url, advice string, f func(*pgstore.Medium) error) error {
	place, err := pgstore.Parse(url)
	if err != nil {
		return misuse("--store: %w", err)
	}
	m, err := pgstore.Open(ctx, place, pgstore.Options{Logger: a.commandLogger()})
	if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("%w; stop every server first, or %s", err, advice)
	} else if err != nil {
		return err
	}
	return errors.Join(f(m), m.Close())
}
