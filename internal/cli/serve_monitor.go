package cli

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/metrics"
	"github.com/msmq/msmq/internal/version"
)

// slowStart is how long a start may take before --http opens for the probes alone. After a quick start, an open port
// means that the API works.
const slowStart = time.Second

// addProbes needs no token, since the answers tell nothing but their status.
func (s *server) addProbes(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if !s.ready.Load() || !s.failover.sound() {
			notReady(w, r)
			return
		}
		fmt.Fprintln(w, "ready")
	})
}

func notReady(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, "not ready: the queue manager is starting, on standby, waiting for its database or stopping", http.StatusServiceUnavailable)
}

// standBy answers healthy but not ready while the later steps wait for the store, until openHTTP takes the port.
func (s *server) standBy(context.Context) error {
	if !s.web.listen.IsValid() {
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", notReady)
	mux.HandleFunc("/v1/", api.NotReady)
	s.addProbes(mux)
	web, done := s.webServer(mux), make(chan struct{})
	timer := time.AfterFunc(slowStart, func() {
		defer close(done)
		listener, url, err := s.web.open()
		if err != nil {
			s.log.Warn("cannot answer probes while starting", "error", err)
			return
		}
		s.log.Info("answering probes until the store is open", "url", url)
		_ = web.Serve(listener) // it ends with Close
	})
	s.endStandby = sync.OnceValue(func() error {
		if !timer.Stop() {
			_ = web.Close() // Serve closes the listener, even if it has not begun
			<-done
		}
		return nil
	})
	s.onStop(s.endStandby)
	return nil
}

func (s *server) prepareMetrics(context.Context) error {
	s.metrics = metrics.New(version.String())
	s.options.OnSync = s.metrics.ObserveSync
	return nil
}

func (s *server) addMonitoring(context.Context) error {
	s.addProbes(s.mux)
	s.metrics.Watch(s.manager)
	s.mux.Handle("GET /metrics", s.host.ProtectMetrics(s.metrics.Handler()))
	return nil
}
