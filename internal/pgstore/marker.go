package pgstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/msmq/msmq/internal/store"
	"github.com/msmq/msmq/internal/vfs"
)

// Marker is a data directory's store.ElsewhereFile. Only the holder of the directory's lock writes it.
type Marker struct {
	Store string `json:"store"` // a Place, so without the password
	// Seen says that the queue manager existed, so that a mistyped name does not make an empty one.
	Seen bool `json:"seen,omitempty"`
	// Standby is why the server on this directory is not active.
	Standby string `json:"standby,omitempty"`
	// MovingOut and MovingIn name a migration that is under way or was interrupted.
	MovingOut string `json:"moving_out,omitempty"`
	MovingIn  string `json:"moving_in,omitempty"`
}

// ReadMarker returns the zero Marker for a directory that has none.
func ReadMarker(dir string) (marker Marker, err error) {
	path := filepath.Join(dir, store.ElsewhereFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return marker, nil
	} else if err != nil {
		return marker, err
	}
	if json.Unmarshal(text, &marker) != nil || marker.Store == "" {
		return marker, fmt.Errorf("%s is damaged: it should name the database that keeps this directory's queue manager", path)
	}
	return marker, nil
}

// Write stores the marker durably.
func (k Marker) Write(dir string) error {
	text, err := json.MarshalIndent(k, "", "  ")
	if err != nil {
		return err
	}
	return vfs.Replace(filepath.Join(dir, store.ElsewhereFile), append(text, '\n'))
}

// Unfinished returns an error if a migration has yet to end.
func (k Marker) Unfinished(dir string) error {
	flag := "--to"
	switch {
	case k.MovingIn != "":
		flag = "--from"
	case k.MovingOut == "":
		return nil
	}
	return fmt.Errorf(`%s is in the middle of a move; finish it with "msmq store migrate %s" and the URL of %s`, dir, flag, k.Store)
}
