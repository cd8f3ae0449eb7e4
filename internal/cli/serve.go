package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/msmq/msmq/internal/api"
	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/internal/metrics"
	"github.com/msmq/msmq/internal/version"
	"github.com/msmq/msmq/packet"
	"github.com/msmq/msmq/qm"
	"github.com/msmq/msmq/session"
)

func init() { register((*app).serveCommand) }

// drainTime is how long a stopping server lets sends wait for other hosts.
const drainTime = 5 * time.Second

func (a *app) serveCommand() *cobra.Command {
	var settings serveSettings
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the queue manager: accept sessions, and forward outgoing messages",
		Long: `Run the queue manager: accept sessions, and forward outgoing messages.

MSMQ has no login, so listening beyond loopback needs --allow. The MSMQ port opens last: once it
accepts, every command works. SIGTERM or Ctrl-C stops the server cleanly, and loses no message.

Each flag is also a variable, such as MSMQ_TLS_CERT, and a key in the YAML file of --config.
A flag goes before a variable, and a variable before the file.`,
		Example: `  msmq serve --queue orders
  msmq serve --listen 0.0.0.0:1801 --allow 192.0.2.0/24 --queue orders --tx-queue payments
  msmq serve --http 127.0.0.1:8080`,
		Args: arguments(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s := &server{app: a, settings: &settings, mux: http.NewServeMux(), failed: make(chan error, 1)}
			origins, err := s.configure(cmd.Flags())
			if err != nil {
				return misuse("%w", err)
			}
			return origins.Explain(s.run(cmd.Context()))
		},
	}
	settings.addFlags(cmd)
	return cmd
}

// server is one run of serve. Each step of its start may use what the earlier ones set.
type server struct {
	app      *app
	settings *serveSettings
	queues   []declaredQueue // from the file
	bridges  []bridge.Route
	unread   []string // variables

	log     *slog.Logger
	listen  netip.AddrPort
	options qm.Options
	web     webSettings
	srmp    srmpListener
	dir     string
	files   files.Set // nil for those in dir
	manager *qm.Manager
	bridge  *bridge.Bridge
	host    *api.Host
	mux     *http.ServeMux // of --http; a handler asks for a token itself
	metrics *metrics.Registry

	ready      atomic.Bool // what /readyz reports
	endStandby func() error
	failover   *failover // nil without --store

	stops  []func() error // run in reverse
	failed chan error
}

func (s *server) run(ctx context.Context) error {
	for _, check := range []func(context.Context) error{ // these change nothing, and are all that --check runs
		s.checkSettings,
		s.checkStore,
		s.checkSRMP,
		s.checkQueues,
	} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	if s.settings.Check {
		_, err := fmt.Fprintln(s.app.stdout, "the settings are valid")
		return err
	}
	if s.failover != nil {
		return s.serveInTerms(ctx)
	}
	return s.serve(ctx)
}

// serve runs the steps, waits for a reason to stop, and undoes them. With --store it may run again.
func (s *server) serve(ctx context.Context) (err error) {
	ctx, stopping := context.WithCancel(ctx)
	defer func() {
		stopping() // from now on, a database that is away is not waited for
		for _, stop := range slices.Backward(s.stops) {
			err = errors.Join(err, stop())
		}
	}()
	for _, step := range []func(context.Context) error{
		s.standBy,
		s.prepareMetrics,
		s.openManager,
		s.createQueues,
		s.prepareBridge,
		s.openSocket,
		s.addMonitoring,
		s.openHTTP,
		s.openSRMP,
		s.openPing,
		s.startBridge,
		s.openSessions, // last
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
		s.log.Info("stopping")
	case err = <-s.failed:
	case <-s.manager.Done():
		err = s.manager.Err()
	}
	s.ready.Store(false)
	// Sends that wait for an acknowledgment still need the sessions.
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	s.host.Drain(drain)
	return err
}

// onStop adds to what a stop does, before the stops of earlier steps.
func (s *server) onStop(stop func() error) { s.stops = append(s.stops, stop) }

// background runs a task until the server stops. If the task fails first, the server stops with its error.
func (s *server) background(name string, task func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := task(ctx); err != nil && ctx.Err() == nil {
			select {
			case s.failed <- fmt.Errorf("%s: %w", name, err):
			default:
			}
		}
	}()
	s.onStop(func() error {
		cancel()
		<-done
		return nil
	})
}

func (s *server) checkSettings(context.Context) (err error) {
	if s.log, err = s.settings.logger(s.app.stderr); err != nil {
		return err
	}
	for _, name := range s.unread {
		s.log.Warn(`ignoring a variable that is no setting; each is named after a flag in "msmq serve --help"`, "variable", name)
	}
	if s.listen, s.options, err = s.settings.managerOptions(); err != nil {
		return err
	}
	s.options.Logger = s.log
	s.web, err = s.settings.web()
	return err
}

func (s *server) openManager(ctx context.Context) error {
	if s.failover != nil {
		return s.takeOver(ctx)
	}
	directory, err := s.app.dataDirectory(s.options)
	if err != nil {
		return err
	}
	if s.manager, err = directory.Take(ctx); err != nil {
		return err
	}
	s.dir = directory.Path
	s.onStop(s.manager.Close)
	return nil
}

func (s *server) openSocket(context.Context) error {
	s.host = api.NewHost(s.dir, api.Config{Manager: s.manager, Files: s.files, Bridge: s.bridge})
	s.onStop(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		s.host.Close(ctx)
		return nil
	})
	return s.host.Listen()
}

func (s *server) openPing(context.Context) error {
	if !s.settings.Ping {
		return nil
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(s.listen.Addr(), packet.PingPort)))
	if err != nil {
		return fmt.Errorf("--ping: %w", err)
	}
	s.log.Info("answering pings", "address", conn.LocalAddr().String())
	s.background("answering pings", func(ctx context.Context) error {
		return session.ServePing(ctx, conn, s.manager.ID(), s.manager.Allows)
	})
	return nil
}

func (s *server) openSessions(context.Context) error {
	listener, err := net.Listen("tcp", s.listen.String())
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	s.ready.Store(true)
	s.log.Info("listening", "address", listener.Addr().String(), "id", s.manager.ID().String(), "dir", s.dir, "version", version.String())
	s.background("accepting sessions", func(ctx context.Context) error { return s.manager.Serve(ctx, listener) })
	return nil
}
