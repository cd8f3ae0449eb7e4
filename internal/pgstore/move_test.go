package pgstore

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pgstore/pgtest"
	"github.com/msmq/msmq/internal/store"
)

// A trigger fences the mover at its first change, then at its second, and so on until a move gets through.
const interruption = `
CREATE TABLE cut AS SELECT 0 AS step;
CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.step > 0 AND NEW.step = (SELECT step FROM cut) THEN RAISE 'cut' USING ERRCODE = 'MQ001'; END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER cut BEFORE UPDATE ON msmq_managers FOR EACH ROW EXECUTE FUNCTION cut()`

func TestAnInterruptedMoveLeavesAtMostOneSideAndCanBeFinished(t *testing.T) {
	t.Parallel()
	db, log := pgtest.Need(t), slog.New(slog.DiscardHandler)
	ctx, conn, place, dir := t.Context(), connect(t, db), parse(t, db.URL("q")), filepath.Join(t.TempDir(), "data")
	require.NoError(t, open(t, ctx, db.URL("q")).Close())
	exec(t, conn, interruption)

	medium, err := store.OpenOwnDir(dir)
	require.NoError(t, err)
	s, err := store.Open(medium, store.Options{SegmentSize: 32 << 10})
	require.NoError(t, err)
	s.List(1).Append(store.Entry{}, nil, make([]byte, 40<<10))
	require.NoError(t, s.Close())

	kept := files.Dir(t.TempDir())
	for name, content := range map[string]string{"keys/exchange.pem": "key", files.Token: "token", files.Listing: ""} {
		require.NoError(t, kept.Write(name, []byte(content)))
	}
	require.NoError(t, files.Copy(kept, files.Dir(dir)))

	serves := func(m store.Medium, err error) bool {
		if err != nil {
			return false
		}
		defer m.Close()
		var set files.Set = files.Dir(dir)
		if database, ok := m.(*Medium); ok {
			set = database.Files()
		}
		report, _ := store.Verify(m) // an unused place has no entries
		if report.Entries > 0 {
			require.NoError(t, files.Compare(kept, set), "the side that serves has every file")
		}
		return report.Entries == 1 && len(report.Problems) == 0
	}
	sides := func() string {
		return fmt.Sprint(serves(store.OpenOwnDir(dir)), serves(Open(ctx, place, Options{})))
	}
	directions := []struct {
		move  func(context.Context) error
		sides string
	}{
		{func(ctx context.Context) error { return MoveIn(ctx, dir, place, log) }, "false true"},
		{func(ctx context.Context) error { return MoveOut(ctx, place, dir, log) }, "true false"},
	}
	interrupted, neither := 0, 0
	for step, before := 1, -1; interrupted > before; step++ {
		before = interrupted
		for _, d := range directions {
			exec(t, conn, `UPDATE cut SET step = $1`, step)
			err := d.move(ctx)
			exec(t, conn, `UPDATE cut SET step = 0`)
			if err != nil {
				require.ErrorIs(t, err, ErrLost)
				interrupted++
				exec(t, conn, `UPDATE msmq_leases SET token = NULL`) // no need to wait for its sessions to end
				found := sides()
				require.NotEqual(t, "true true", found, "step %d", step)
				if found == "false false" {
					neither++
				}
				if found != d.sides {
					require.NoError(t, d.move(ctx), "step %d", step)
				}
			}
			require.Equal(t, d.sides, sides(), "step %d", step)
		}
	}
	var left int
	require.NoError(t, conn.QueryRow(ctx, `SELECT count(*) FROM msmq_files`).Scan(&left))
	require.Zero(t, left, "no secret stays behind")
	require.Greater(t, interrupted, 8)
	require.Positive(t, neither, "a move was cut between barring one side and freeing the other")
}
