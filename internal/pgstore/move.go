package pgstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

// A move bars the target, copies, bars the source, frees the target and erases the source. So at every
// moment at most one side can serve, one side is whole, and running the move again finishes it.

type state string

const (
	stateHere     state = "here"
	stateArriving state = "arriving"
	stateLeft     state = "left"
)

// mover is a move that holds both sides.
type mover struct {
	dir      string
	marker   Marker
	database *Medium
	log      store.Medium
}

// MoveIn moves the queue manager of a directory into a database.
func MoveIn(ctx context.Context, dir string, to Place, log *slog.Logger) error {
	if found, err := store.HasLog(dir); !found {
		marker, _ := ReadMarker(dir) // only one that can be read excuses the lack
		if marker.Store == "" {
			return errors.Join(fmt.Errorf("%w in %s", store.ErrNoStore, dir), err)
		}
	}
	return move(ctx, dir, to, Options{Create: true, Logger: log}, (*mover).intoDatabase)
}

// MoveOut moves a queue manager from a database into a directory that has none.
func MoveOut(ctx context.Context, from Place, dir string, log *slog.Logger) error {
	return move(ctx, dir, from, Options{Logger: log}, (*mover).outOfDatabase)
}

func move(ctx context.Context, dir string, place Place, options Options, run func(*mover) error) (err error) {
	v := &mover{dir: dir}
	if v.log, err = store.OpenDir(vfs.OS, dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, v.log.Close()) }()
	if v.marker, err = ReadMarker(dir); err != nil {
		return err
	}
	options.Holder = "msmq store migrate"
	if v.database, err = take(ctx, place, options); err != nil {
		return err
	}
	defer v.database.Close()
	defer context.AfterFunc(ctx, func() { v.database.end(ctx.Err()) })()
	if v.marker.Store != place.String() {
		if err := v.marker.Unfinished(dir); err != nil {
			return err
		}
	}
	return run(v)
}

// name tells this move from every other, and people where the directory is.
func (v *mover) name() string {
	host, _ := os.Hostname()       // it only informs,
	path, _ := filepath.Abs(v.dir) // as does this
	return fmt.Sprintf("%s on %s (move %.10s)", path, host, rand.Text())
}

func (v *mover) intoDatabase() error {
	db, place := v.database, v.database.place.String()
	if v.marker.Store != "" && v.marker.MovingOut == "" {
		return cmp.Or(v.marker.Unfinished(v.dir), fmt.Errorf("the queue manager of %s is in %s already", v.dir, v.marker.Store))
	}
	if v.marker.MovingOut != "" && db.state == stateLeft {
		return fmt.Errorf("%s holds an old copy: the queue manager reached %s, and has moved on to %s", v.dir, place, db.move)
	}
	// With this move's name on it, the database has the verified copy.
	if name := v.marker.MovingOut; name == "" || db.move != name {
		name = v.name()
		if err := v.fillDatabase(name); err != nil {
			return err
		}
		if err := (Marker{Store: place, MovingOut: name}).Write(v.dir); err != nil {
			return err
		}
	}
	if err := db.setState(stateHere, db.move); err != nil {
		return err
	}
	if err := v.eraseDirectory(); err != nil {
		return err
	}
	return Marker{Store: place, Seen: true}.Write(v.dir)
}

func (v *mover) fillDatabase(name string) error {
	db := v.database
	if db.state == stateHere {
		if empty, err := db.Empty(); err != nil || !empty {
			return cmp.Or(err, fmt.Errorf("%s: %w; choose another %s", db.place, store.ErrNotEmpty, nameParameter))
		}
	}
	if err := db.setState(stateArriving, name); err != nil {
		return err
	}
	if err := db.erase(); err != nil {
		return err
	}
	if err := store.Copy(v.log, db); err != nil {
		return err
	}
	return v.copyFiles(files.Dir(v.dir), db.files)
}

// copyFiles verifies the copy by reading both sides anew.
func (v *mover) copyFiles(from, to files.Set) error {
	if err := files.Copy(from, to); err != nil {
		return err
	}
	if err := v.database.loadFiles(); err != nil {
		return err
	}
	return files.Compare(files.Dir(v.dir), v.database.files)
}

func (v *mover) outOfDatabase() error {
	db, name := v.database, v.marker.MovingIn
	switch {
	case v.marker.MovingOut != "":
		return v.marker.Unfinished(v.dir)
	case db.state == stateArriving:
		return fmt.Errorf("%s: the move from %s is unfinished", db.place, db.move)
	case db.state == stateLeft && db.move != name:
		return fmt.Errorf("%s: the queue manager has moved to %s", db.place, db.move)
	case db.state == stateHere:
		if err := v.fillDirectory(); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(v.dir, store.ElsewhereFile)); err != nil {
		return err
	}
	if err := vfs.OS.SyncDir(v.dir); err != nil {
		return err
	}
	return db.erase()
}

func (v *mover) fillDirectory() error {
	db, name := v.database, v.name()
	if empty, err := db.Empty(); err != nil || empty {
		return cmp.Or(err, fmt.Errorf("%s: %w", db.place, store.ErrNoStore))
	}
	if found, err := store.HasLog(v.dir); err != nil || found && v.marker.MovingIn == "" {
		return cmp.Or(err, fmt.Errorf("%s: %w; choose another --dir", v.dir, store.ErrNotEmpty))
	}
	if own, err := files.Own(files.Dir(v.dir)); err != nil || len(own) > 0 && v.marker.MovingIn == "" {
		return cmp.Or(err, fmt.Errorf("%s has keys, tokens or directory settings of its own, %.200q; remove them, or choose another --dir", v.dir, own))
	}
	if err := (Marker{Store: db.place.String(), MovingIn: name}).Write(v.dir); err != nil {
		return err
	}
	if err := v.eraseDirectory(); err != nil { // of an interrupted copy
		return err
	}
	if err := store.Copy(db, v.log); err != nil {
		return err
	}
	if err := v.copyFiles(db.files, files.Dir(v.dir)); err != nil {
		return err
	}
	return db.setState(stateLeft, name)
}

// eraseDirectory closes the log first, as Windows demands. The marker keeps others off meanwhile.
func (v *mover) eraseDirectory() error {
	if err := errors.Join(v.log.Close(), store.EraseLog(v.dir), files.Erase(files.Dir(v.dir))); err != nil {
		return err
	}
	log, err := store.OpenDir(vfs.OS, v.dir)
	if err == nil {
		v.log = log
	}
	return err
}

// Empty reports whether the place has never held a store.
func (m *Medium) Empty() (bool, error) {
	slots, err := m.ReadHead()
	segments, _ := m.Segments() // they are in memory
	return slots[0] == nil && slots[1] == nil && len(segments) == 0, err
}

func (m *Medium) setState(to state, move string) error {
	m.state, m.move = to, move
	return m.commit(sql(`UPDATE msmq_managers SET state = $2, move = $3 WHERE id = $1`, to, move))
}

func (m *Medium) erase() error {
	err := m.commit(sql(`UPDATE msmq_managers SET head0 = NULL, head1 = NULL WHERE id = $1`), sql(`DELETE FROM msmq_files WHERE manager = $1`))
	if err == nil {
		err = m.loadFiles()
	}
	segments, _ := m.Segments() // they are in memory
	for _, segment := range segments {
		if err == nil {
			err = m.Retire(segment)
		}
	}
	return err
}
