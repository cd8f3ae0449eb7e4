package cli

import (
	"context"
	"errors"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/pgstore"
)

// inDatabase says that a data directory's queue manager has its files at this place.
type inDatabase string

func (e inDatabase) Error() string { return "the keys and directory settings are in " + string(e) }

// localDirectory returns the data directory, and an error unless the keys and directory settings are there.
func (a *app) localDirectory() (string, error) {
	if a.target.remoteURL() != "" {
		return "", misuse("keys and directory settings are managed on the queue manager's own host: run this there, or name a data directory with --dir")
	}
	dir, err := a.target.directory()
	if err != nil {
		return "", err
	}
	if marker, err := pgstore.ReadMarker(dir); err != nil {
		return dir, err
	} else if marker.Store != "" {
		return dir, inDatabase(marker.Store)
	}
	return dir, refuseStandIn(dir)
}

// withFiles runs f on the queue manager's files: those in the data directory, or through the active server
// those in its database.
func (a *app) withFiles(ctx context.Context, f func(files.Set) error) error {
	dir, err := a.localDirectory()
	if place, ok := errors.AsType[inDatabase](err); ok {
		return a.withClient(ctx, func(c *api.Client) error { return f(c.Files(ctx, string(place))) })
	} else if err != nil {
		return err
	}
	return f(files.Dir(dir))
}
