package pgstore

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msmq/msmq/internal/pgstore/pgtest"
	"github.com/msmq/msmq/internal/store"
)

func TestServersThatStartTogetherMakeOneSchemaAndOneHolder(t *testing.T) {
	t.Parallel()
	place := parse(t, pgtest.Need(t).URL("q"))
	var results []<-chan error
	for range 6 {
		results = append(results, inBackground(func() error {
			m, err := Open(t.Context(), place, once)
			if err == nil {
				t.Cleanup(func() { m.Close() })
			}
			return err
		}))
	}
	holders := 0
	for _, result := range results {
		if err := <-result; err == nil {
			holders++
		} else {
			assert.ErrorIs(t, err, store.ErrLocked)
		}
	}
	assert.Equal(t, 1, holders)
}

func TestTakingALease(t *testing.T) {
	t.Parallel()
	db := pgtest.Need(t)
	conn, place := connect(t, db), parse(t, db.URL("q"))
	require.NoError(t, open(t, t.Context(), db.URL("q")).Close())

	t.Run("its time runs from the database's start", func(t *testing.T) {
		exec(t, conn, `UPDATE msmq_leases SET token = 1, renewed = now() - interval '1 day'`)
		_, err := Open(t.Context(), place, once)
		require.ErrorIs(t, err, store.ErrLocked)
	})

	t.Run("a slow commit is waited for", func(t *testing.T) {
		exec(t, conn, `UPDATE msmq_leases SET token = NULL`)
		exec(t, conn, `BEGIN; SELECT FROM msmq_managers FOR UPDATE`)
		taken := inBackground(func() error {
			m, err := Open(t.Context(), place, once)
			if err == nil {
				err = m.Close()
			}
			return err
		})
		for waits := map[time.Time]bool{}; len(waits) < 2 && len(taken) == 0; time.Sleep(10 * time.Millisecond) {
			var began *time.Time
			require.NoError(t, conn.QueryRow(t.Context(), `SELECT max(waitstart) FROM pg_locks`).Scan(&began))
			if began != nil {
				waits[*began] = true
			}
		}
		exec(t, conn, `COMMIT`)
		require.NoError(t, <-taken)
	})

	t.Run("a long recovery does not use it up", func(t *testing.T) {
		exec(t, conn, `SELECT pg_sleep_until(pg_postmaster_start_time() + $1)`, leaseLength)
		exec(t, conn, `UPDATE msmq_leases SET token = 1, renewed = now() - interval '1 day'`)
		require.NoError(t, db.Admin(`ALTER DATABASE msmq ALLOW_CONNECTIONS false`))
		var back time.Time
		m, err := Open(t.Context(), place, Options{Standby: func(error) {
			if back.IsZero() {
				back = time.Now()
				require.NoError(t, db.Admin(`ALTER DATABASE msmq ALLOW_CONNECTIONS true`))
			}
		}})
		require.NoError(t, err)
		defer m.Close()
		assert.Greater(t, time.Since(back), leaseLength)
	})
}
