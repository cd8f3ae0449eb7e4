package pgstore

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/msmq/msmq/internal/store"
)

// Options say how to take a queue manager. The zero value tries once, for one that exists.
type Options struct {
	// Create makes the queue manager's rows if the name is new.
	Create bool
	// Holder tells the other servers who has the lease. The host's name and the process id are added.
	Holder string
	// Standby, if set, makes Open wait for the lease. It is called whenever the reason for the wait changes.
	Standby func(reason error)
	// Logger hears of outages.
	Logger *slog.Logger

	// lapse, if set, replaces leaseLength in judging another's lease.
	lapse time.Duration
}

// HeldError is a store.ErrLocked that says by whom.
type HeldError struct{ Holder string }

func (e *HeldError) Error() string { return "the active server is " + e.Holder }
func (e *HeldError) Unwrap() error { return store.ErrLocked }

// ErrAway means that the database does not answer, or refuses our statements.
var ErrAway = errors.New("the database is away")

// Open takes a queue manager's lease. The Medium then waits out every outage, until ctx has ended:
// from then on it works only while the database does.
func Open(ctx context.Context, place Place, options Options) (*Medium, error) {
	m, err := take(ctx, place, options)
	if err != nil {
		return nil, err
	}
	switch m.state {
	case stateArriving:
		err = fmt.Errorf(`%s: a move into it was interrupted; run that "msmq store migrate" again`, place)
	case stateLeft:
		err = fmt.Errorf(`%s: the queue manager has moved to %s; serve it there, or bring it back with "msmq store migrate"`, place, m.move)
	default:
		return m, nil
	}
	return nil, errors.Join(err, m.Close())
}

// take is Open whatever the state of a move.
func take(ctx context.Context, place Place, options Options) (*Medium, error) {
	token := 1 + rand.Int64N(1<<63-1) // a counter would repeat itself in a restored database
	m := &Medium{
		place: place, token: token, log: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		keeper: newLane(place, token), writer: newLane(place, token), reader: newLane(place, token),
	}
	if err := m.awaitLease(ctx, options); err != nil {
		m.keeper.close()
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	m.startKeeping(ctx)
	if err := cmp.Or(m.load(), m.loadFiles()); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Medium) awaitLease(ctx context.Context, options Options) error {
	host, _ := os.Hostname() // it only informs
	holder := fmt.Sprintf("%s (process %d on %s)", cmp.Or(options.Holder, "a command"), os.Getpid(), host)
	var told string
	var graceTo time.Duration
	for reached := false; ; {
		// The holder could not renew during an outage, and the database's start time comes before its recovery.
		// So the holder gets a whole lease from the moment that the database answers again.
		lapse := cmp.Or(options.lapse, leaseLength)
		if uptime() < graceTo {
			lapse = time.Hour
		}
		err, wait := m.tryLease(ctx, options.Create, holder, lapse), retryPause
		held := errors.Is(err, store.ErrLocked)
		if !held {
			graceTo = forever
		} else {
			graceTo = min(graceTo, uptime()+leaseLength)
		}
		switch reached = reached || held; {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case options.Standby == nil, errors.Is(err, store.ErrVersion), errors.Is(err, store.ErrNoStore), !reached && misconfigured(err):
			return err
		}
		kind := err.Error()
		if !held {
			kind, err, wait = "away"+sqlState(err), fmt.Errorf("%w: %w", ErrAway, err), renewEvery
		}
		if kind != told {
			told = kind
			options.Standby(err)
		}
		pause(ctx, wait)
	}
}

// misconfigured reports a refusal that waiting will not mend: of the login, the database's name,
// a privilege, a setting or the certificate.
func misconfigured(err error) bool {
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	code := sqlState(err)
	return distrusted || code != "" && slices.Contains([]string{"22", "28", "3D", "3F", "42", "MQ"}, code[:2])
}

// The statements on the lease use the simple protocol: each is one message, which the database
// runs through its commit without waiting for a client that may have frozen.
func (m *Medium) tryLease(ctx context.Context, create bool, holder string, lapse time.Duration) error {
	var heldBy *string
	fresh := m.keeper.conn == nil
	err := m.keeper.try(ctx, connectLimit, func(ctx context.Context, conn *pgx.Conn) error {
		if fresh {
			if err := upgradeSchema(ctx, conn); err != nil {
				return err
			}
		}
		for {
			m.keeper.trustUntil(uptime() + leaseLength)
			err := conn.QueryRow(ctx, `SELECT * FROM msmq_take($1, $2, $3, $4, $5)`, pgx.QueryExecModeSimpleProtocol,
				m.place.name, create, m.token, holder, lapse.String()).Scan(&m.id, &heldBy)
			// A rival's slow commit, or an evicted session that is slow to end, says nothing of who has the lease.
			if sqlState(err) != codeLockTimeout {
				return err
			}
		}
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("%w of that name", store.ErrNoStore)
	case err == nil && heldBy != nil:
		return &HeldError{*heldBy}
	}
	return err
}
