package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/console"
	"github.com/msmq/msmq/internal/pemfile"
)

// webSettings are those of --http, checked. The zero value is off.
type webSettings struct {
	listen netip.AddrPort
	tls    *tls.Config
}

func (s *serveSettings) web() (w webSettings, err error) {
	switch {
	case s.HTTP == "" && (s.TLSCert != "" || s.TLSKey != "" || s.TLSElsewhere):
		return w, misuse("--tls-cert, --tls-key and --tls-elsewhere go with --http")
	case s.HTTP == "":
		return w, nil
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return w, misuse("--tls-cert and --tls-key go together")
	}
	if w.listen, err = parseListen("--http", s.HTTP); err != nil {
		return w, err
	}
	if s.TLSCert == "" {
		if !w.listen.Addr().IsLoopback() && !s.TLSElsewhere {
			return w, misuse("--http %s would carry tokens unencrypted beyond this machine: add --tls-cert and --tls-key, or --tls-elsewhere if a proxy in front has TLS", s.HTTP)
		}
		return w, nil
	}
	certificate, err := pemfile.KeyPair(s.TLSCert, s.TLSKey)
	if err != nil {
		return w, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	w.tls = &tls.Config{Certificates: []tls.Certificate{certificate}}
	return w, nil
}

func (w webSettings) open() (_ net.Listener, url string, _ error) {
	listener, err := net.Listen("tcp", w.listen.String())
	if err != nil {
		return nil, "", fmt.Errorf("--http: %w", err)
	}
	if w.tls != nil {
		return tls.NewListener(listener, w.tls), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func (s *server) webServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: 256 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug), // any stranger can cause these
	}
}

func (s *server) openHTTP(context.Context) error {
	if !s.web.listen.IsValid() {
		return nil
	}
	if err := s.host.Tokens.Enable(); err != nil {
		return err
	}
	if err := s.host.Tokens.CopyFirst(); err != nil { // a full local disk must not hold up a takeover
		s.log.Warn("cannot put the first token in the data directory", "error", err)
	}
	if err := s.endStandby(); err != nil {
		return err
	}
	listener, url, err := s.web.open()
	if err != nil {
		return err
	}
	s.mux.Handle("/v1/", s.host.Protected())
	s.mux.HandleFunc("GET /openapi.json", api.OpenAPI)
	console.Mount(s.mux)
	web := s.webServer(s.mux)
	s.log.Info("serving the HTTP API", "url", url)
	s.log.Info("for the console, open this address and sign in with the token in this file", "open", url+"/", "token_file", filepath.Join(s.dir, api.TokenFile))
	s.background("serving HTTP", func(ctx context.Context) error {
		stopped := make(chan error, 1)
		go func() { stopped <- web.Serve(listener) }()
		defer api.Shutdown(web)
		select {
		case err := <-stopped:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	return nil
}
