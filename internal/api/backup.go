package api

import (
	"context"
	"net/http"
	"path/filepath"
)

type backupRequest struct {
	Dir string `json:"dir"`
}

// backup writes to a path of the caller's choice, which no token may do.
func (s *Server) backup(c *call) error {
	if c.request.Context().Value(grantKey{}) != nil {
		return errForbidden.because(`a backup writes to the server's disk, so run "msmq store backup" on that host`)
	}
	var r backupRequest
	if err := decodeBody(c, maxSettingsBody, &r); err != nil {
		return err
	}
	if !filepath.IsAbs(r.Dir) {
		return errInvalid.because("dir is %q, and must be an absolute path", r.Dir)
	}
	defer s.beginSend()() // a stop waits for it
	return c.done(s.Manager.Backup(c.request.Context(), r.Dir))
}

// Backup has the queue manager's process write a consistent copy to a new or empty directory.
func (c *Client) Backup(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = exchangeJSON[struct{}](ctx, c, http.MethodPost, "/v1/backup", backupRequest{dir})
	}
	return err
}
