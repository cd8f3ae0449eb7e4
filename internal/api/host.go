package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/msmq/msmq/internal/files"
)

// shutdownGrace is how long requests get to finish after a Drain.
const shutdownGrace = 5 * time.Second

// Host offers a Server to those who can enter its data directory. They need no token.
type Host struct {
	*Server
	dir  string
	http *http.Server
}

// NewHost returns a Host for a directory that the config's Manager has open.
func NewHost(dir string, config Config) *Host {
	if config.Files == nil {
		config.Files = files.Dir(dir)
	}
	config.Tokens = NewTokens(config.Files, dir)
	h := &Host{Server: NewServer(config), dir: dir}
	mux := http.NewServeMux()
	mux.Handle("/", h.mux)
	mux.HandleFunc("GET /openapi.json", OpenAPI)
	mux.HandleFunc(filesPath+"{action}", h.serveFiles)
	h.http = &http.Server{Handler: mux, ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
		widen(conn)
		return ctx
	}}
	return h
}

// Listen opens the socket.
func (h *Host) Listen() error {
	listener, err := listenSocket(h.dir)
	if err != nil {
		return fmt.Errorf("making the socket for other commands in %s: %w", h.dir, err)
	}
	h.serve(listener)
	return nil
}

func (h *Host) serve(listener net.Listener) {
	go func() { _ = h.http.Serve(listener) }() // it outlasts passing errors, and ends with Close
}

// Close drains the Server within ctx, and removes the socket. Close the Manager after it.
func (h *Host) Close(ctx context.Context) {
	h.Drain(ctx)
	Shutdown(h.http)
	_ = os.Remove(filepath.Join(h.dir, socketName)) // the next holder removes a stale one
}

// Shutdown stops an HTTP server whose API has been drained.
func Shutdown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		_ = server.Close()
	}
}
