// Package api is the HTTP API of a queue manager, and the client that the commands use.
//
// A Server answers under /v1/. A Host offers it on the socket in the data directory, and to its own
// process; Server.Protected offers it to the network. openapi.json describes every route.
package api

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/internal/files"
	"github.com/msmq/msmq/qm"
)

// The limits of one request. Those of a read are in package queue.
const (
	MaxBody     = 256 << 20 // bytes of a send
	MaxMessages = 1_000_000 // messages of a send or a transaction
	MaxWait     = 5 * time.Minute
	MaxTimeout  = 24 * time.Hour // of a send that waits
	MaxLease    = 12 * time.Hour
	MaxLeases   = 100_000 // open at one time

	DefaultLease   = 30 * time.Second
	DefaultTimeout = 30 * time.Second

	maxSettingsBody = 4 << 20
)

// Config says what a Server serves.
type Config struct {
	Manager *qm.Manager
	Tokens  *Tokens
	Files   files.Set      // of a Host; nil means those in its directory
	Bridge  *bridge.Bridge // nil has no routes
	// Command marks a process that has the directory open only for the length of a command. Its sends
	// always wait for the remote queue manager, and it gives the directory up when asked.
	Command bool
	// Offline says that the Manager dials nobody.
	Offline bool
}

// Server is the API of one queue manager. It is safe for concurrent use.
type Server struct {
	Config
	mux    *http.ServeMux
	leases leaseTable

	stopping, dismissed signal // see Drain
	mu                  sync.Mutex
	attachments         map[string]*attachment
	sending             int           // sends under way
	left                chan struct{} // told when an attachment or a send ends
}

// NewServer returns a Server. The Manager stays the caller's to close, after Drain.
func NewServer(config Config) *Server {
	s := &Server{
		Config: config, mux: http.NewServeMux(), leases: leaseTable{open: map[string]*heldLease{}},
		stopping: newSignal(), dismissed: newSignal(), attachments: map[string]*attachment{}, left: make(chan struct{}, 1),
	}
	methods := map[string][]string{}
	for _, route := range routes {
		s.mux.HandleFunc(route.method+" "+route.path, func(w http.ResponseWriter, r *http.Request) {
			if err := s.dispatch(route, w, r); err != nil {
				writeProblem(w, err)
			}
		})
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			writeProblem(w, errMethod.because("%s takes %s, not %s", path, strings.Join(allowed, " or "), r.Method))
		})
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeProblem(w, errNoRoute.because("there is nothing at %q; /openapi.json lists the routes", r.URL.Path))
	})
	return s
}

// call is one request on its way through a handler.
type call struct {
	http.ResponseWriter
	request    *http.Request
	query      query
	grant      Grant
	queue      string      // the path's {queue}
	attachment *attachment // nil unless the request named one

	writeFailed bool // the client did not get the answer
}

func (s *Server) dispatch(route route, w http.ResponseWriter, r *http.Request) (err error) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	c := &call{ResponseWriter: w, request: r, queue: r.PathValue("queue"), grant: grantOf(r.Context())}
	if err := c.grant.permit(route.access, c.queue); err != nil {
		return err
	}
	if c.query, err = parseQuery(r.URL.RawQuery, route.parameters); err != nil {
		return err
	}
	if !route.takesBody {
		if err := c.refuseBody(route.parameters); err != nil {
			return err
		}
	}
	if c.attachment, err = s.attachmentOf(c); err != nil {
		return err
	}
	return route.handle(s, c)
}

// reply writes a JSON answer, unless err is set.
func reply[T any](c *call, status int, value T, err error) error {
	if err != nil {
		return err
	}
	c.Header().Set("Content-Type", mediaJSON)
	c.WriteHeader(status)
	_ = json.NewEncoder(c).Encode(value) // only a client that has gone makes it fail
	return nil
}

// done answers 204, unless err is set.
func (c *call) done(err error) error {
	if err == nil {
		c.WriteHeader(http.StatusNoContent)
	}
	return err
}

// accepts reports whether the client asked for a media type by name.
func (c *call) accepts(media string) bool {
	return slices.ContainsFunc(c.request.Header.Values("Accept"), func(v string) bool { return strings.Contains(v, media) })
}

// signal is a channel that can be closed more than once.
type signal struct {
	c     chan struct{}
	raise func()
}

func newSignal() signal {
	c := make(chan struct{})
	return signal{c, sync.OnceFunc(func() { close(c) })}
}

func (s signal) raised() bool {
	select {
	case <-s.c:
		return true
	default:
		return false
	}
}
