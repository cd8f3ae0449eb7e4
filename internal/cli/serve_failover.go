package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/msmq/msmq/directory/ldap"
	"github.com/msmq/msmq/internal/config"
	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pgstore"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/security"
)

// claimPatience outlasts the commands that hold a directory's lock just to look at it.
const claimPatience = 2 * time.Second

// failover is the state of a server with --store.
type failover struct {
	place  pgstore.Place
	marker pgstore.Marker
	medium atomic.Pointer[pgstore.Medium] // of the present term
}

// sound is false while a server with --store acknowledges nothing.
func (f *failover) sound() bool {
	if f == nil {
		return true
	}
	medium := f.medium.Load()
	return medium != nil && medium.Sound()
}

func (s *server) checkStore(context.Context) error {
	if s.settings.Store == "" {
		return nil
	}
	place, err := pgstore.Parse(s.settings.Store)
	if err != nil {
		return misuse("--store: %w", err)
	}
	s.failover = &failover{place: place}
	return nil
}

// serveInTerms goes back to standby each time that the lease is lost.
func (s *server) serveInTerms(ctx context.Context) (err error) {
	if s.dir, err = s.app.target.directory(); err != nil {
		return err
	}
	unlock, err := store.LockDir(s.dir)
	for began := time.Now(); errors.Is(err, store.ErrLocked) && time.Since(began) < claimPatience; {
		time.Sleep(10 * time.Millisecond)
		unlock, err = store.LockDir(s.dir)
	}
	if err != nil {
		return fmt.Errorf("%w; each server needs a --dir of its own", err)
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := s.markDirectory(); err != nil {
		return err
	}
	for f := s.failover; ; {
		s.stops, s.mux, s.failed = nil, http.NewServeMux(), make(chan error, 1)
		err := s.serve(ctx)
		switch medium := f.medium.Swap(nil); {
		case errors.Is(err, pgstore.ErrLost), medium != nil && errors.Is(medium.Err(), pgstore.ErrLost):
			s.log.Warn("no longer active: the lease is lost")
			if ctx.Err() != nil {
				return nil
			}
		case medium == nil && ctx.Err() != nil: // stopped on standby
			return nil
		case medium != nil && errors.Is(medium.Err(), pgstore.ErrAway):
			return medium.Err() // every part that stopped has repeated it
		default:
			return err
		}
	}
}

// markDirectory keeps commands from making a queue manager in it.
func (s *server) markDirectory() (err error) {
	f := s.failover
	if f.marker, err = pgstore.ReadMarker(s.dir); err != nil {
		return err
	}
	if err := f.marker.Unfinished(s.dir); err != nil {
		return err
	}
	if found, err := store.HasLog(s.dir); err != nil {
		return err
	} else if found {
		return fmt.Errorf(`%s holds a queue manager of its own; move it with "msmq store migrate --to", or choose another --dir`, s.dir)
	}
	switch own, err := files.Own(files.Dir(s.dir)); {
	case err != nil:
		return err
	case len(own) > 0 && f.marker.Store == "":
		return fmt.Errorf(`%s has keys, tokens or directory settings, %.200q, and with --store only those in the database count; make a queue manager of them there with "msmq store migrate --to", or choose another --dir`, s.dir, own)
	case len(own) > 0: // a stray file must not keep a server from coming back
		s.log.Warn(`files in the data directory are not used with --store; see "msmq key" and "msmq directory import"`, "files", own)
	}
	if !f.marker.Seen {
		f.marker.Store = f.place.String()
	}
	f.marker.Standby = ""
	return f.marker.Write(s.dir)
}

// tell updates the marker. A full local disk must not hold up a takeover.
func (s *server) tell(standby string) {
	s.failover.marker.Standby = standby
	if err := s.failover.marker.Write(s.dir); err != nil {
		s.log.Warn("cannot tell commands whether this server is active", "error", err)
	}
}

// takeOver is openManager with --store. It waits on standby until it has the lease.
func (s *server) takeOver(ctx context.Context) (err error) {
	f := s.failover
	medium, err := pgstore.Open(ctx, f.place, pgstore.Options{
		Create: !f.marker.Seen, Holder: s.listen.String(), Logger: s.log,
		Standby: func(reason error) {
			s.log.Info("on standby", "store", f.place.String(), "cause", reason.Error())
			s.tell(reason.Error())
		},
	})
	if err == nil && f.marker.Seen {
		var empty bool
		if empty, err = medium.Empty(); err != nil {
			_ = medium.Close() // it has ended
		} else if empty {
			err = errors.Join(fmt.Errorf("%s: %w", f.place, store.ErrNoStore), medium.Close())
		}
	}
	if errors.Is(err, store.ErrNoStore) {
		return fmt.Errorf("%w, and %s has served %s; correct --store, or choose another --dir to make a new queue manager", err, s.dir, f.marker.Store)
	} else if err != nil {
		return err
	}
	f.medium.Store(medium)
	s.log.Info("taking over", "store", f.place.String())
	s.files = medium.Files()
	options := s.options
	options.Keys, options.Directory = security.FolderIn(s.files), ldap.In(s.files, s.dir)
	if s.manager, err = qm.OpenMedium(medium, store.Options{}, withBackEnds(s.dir, options)); err != nil {
		return err
	}
	s.onStop(s.manager.Close)
	f.marker.Store, f.marker.Seen = f.place.String(), true
	s.tell("")
	return nil
}

// refuseStandIn covers the time before a server has marked its directory, as in a container that has just started.
func refuseStandIn(dir string) error {
	variable := config.Variable("store")
	if os.Getenv(variable) == "" {
		return nil
	}
	local, _ := store.HasLog(dir) // a directory that cannot be read has none to offer
	if marker, err := pgstore.ReadMarker(dir); err != nil || local || marker.Store != "" {
		return err
	}
	return fmt.Errorf(`$%s names a database, and no server runs on %s; start "msmq serve" first, or use --server`, variable, dir)
}

// explainElsewhere words the failure to open a directory whose queue manager is in a database.
// It keeps store.ErrLocked, on which commands wait, only for a server that is about to answer them.
func explainElsewhere(dir string, err error) error {
	locked := errors.Is(err, store.ErrLocked)
	if !locked && !errors.Is(err, store.ErrElsewhere) {
		return err
	}
	marker, readErr := pgstore.ReadMarker(dir)
	switch {
	case readErr != nil:
		return readErr
	case locked && marker.Standby != "":
		return fmt.Errorf("the server on %s is a standby for %s, and %s; run the command where the server is active, or use --server", dir, marker.Store, marker.Standby)
	case locked:
		return err
	case marker.Unfinished(dir) != nil:
		return marker.Unfinished(dir)
	}
	return fmt.Errorf(`the queue manager of %s is kept in %s, and no server runs here; start "msmq serve --store" with that database's URL, or use --server`, dir, marker.Store)
}
