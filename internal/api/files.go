package api

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/msmq/msmq/internal/files"
)

// filesPath lets commands reach the files of a queue manager in a database. It yields private keys, so it is
// on the socket alone, and no part of the API that tokens open.
const filesPath = "/files/"

type fileAnswer struct {
	Missing bool     `json:"missing,omitempty"`
	Content []byte   `json:"content,omitempty"`
	Names   []string `json:"names,omitempty"`
}

func (h *Host) serveFiles(w http.ResponseWriter, r *http.Request) {
	answer, err := useFile(h.Files, r.PathValue("action"), r.URL.Query().Get("name"), http.MaxBytesReader(w, r.Body, files.MaxSize))
	if err := reply(&call{ResponseWriter: w}, http.StatusOK, answer, err); err != nil {
		writeProblem(w, err)
	}
}

func useFile(set files.Set, action, name string, body io.Reader) (answer fileAnswer, err error) {
	if err := files.Check(name, 0); err != nil && name != files.KeyFolder {
		return answer, errInvalid.because("%v", err)
	}
	switch action {
	case "stat":
		answer.Missing = !files.Has(set, name)
	case "list":
		answer.Names, err = set.List(name)
	case "read":
		if answer.Content, err = set.Read(name); errors.Is(err, fs.ErrNotExist) {
			answer.Missing, err = true, nil
		}
	case "write":
		var content []byte
		if content, err = io.ReadAll(body); err == nil {
			err = set.Write(name, content)
		}
	case "remove":
		err = set.Remove(name)
	default:
		err = errNoRoute.because("%q cannot be done to a file", action)
	}
	return answer, err
}

// Files returns the files of the socket's queue manager, for as long as ctx lasts. The place is for messages.
func (c *Client) Files(ctx context.Context, place string) files.Set {
	return socketFiles{place, func(method, action, name string, body []byte) (fileAnswer, error) {
		answer, err := exchange[fileAnswer](ctx, c, request{method: method, path: filesPath + action, query: url.Values{"name": {name}}, media: mediaRaw, body: body})
		if errors.Is(err, fs.ErrNotExist) { // a socket that is gone must not pass for a file that is
			err = errors.New(err.Error())
		} else if answer.Missing {
			err = &fs.PathError{Op: action, Path: name, Err: fs.ErrNotExist}
		}
		return answer, err
	}}
}

type socketFiles struct {
	place string
	ask   func(method, action, name string, body []byte) (fileAnswer, error)
}

func (s socketFiles) Stat(name string) (files.Version, error) {
	_, err := s.ask(http.MethodGet, "stat", name, nil)
	return files.Version{}, err
}

func (s socketFiles) Read(name string) ([]byte, error) {
	answer, err := s.ask(http.MethodGet, "read", name, nil)
	return answer.Content, err
}

func (s socketFiles) List(folder string) ([]string, error) {
	answer, err := s.ask(http.MethodGet, "list", folder, nil)
	return answer.Names, err
}

func (s socketFiles) Write(name string, content []byte) error {
	_, err := s.ask(http.MethodPost, "write", name, content)
	return err
}

func (s socketFiles) Remove(name string) error {
	_, err := s.ask(http.MethodPost, "remove", name, nil)
	return err
}

func (s socketFiles) Path(name string) string { return name + " in " + s.place }
