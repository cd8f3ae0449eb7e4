package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/msmq/msmq/message"
)

// MaxRoutes bounds the routes of one server. Each has a connection of its own.
const MaxRoutes = 1_000

// Route is one way between a queue and a broker, as the user wrote it. It has either FromQueue and
// ToAddress, or FromAddress and ToQueue. Its errors name the keys of the config file.
type Route struct {
	Name string
	Broker

	FromQueue, ToAddress string
	FromAddress, ToQueue string
	// Delivery is "recoverable" or "transactional". A local ToQueue needs none.
	Delivery string
	// DeadLetter is the local queue for refused messages. Empty is the route's name and ".dead".
	DeadLetter string
}

var routeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

func (r *Route) outbound() bool { return r.FromQueue != "" }

func (r *Route) deadLetter() string { return cmp.Or(r.DeadLetter, r.Name+".dead") }

// Validate checks the route and reads the files that it names. It dials nobody.
func (r *Route) Validate() error {
	out, in := r.FromQueue+r.ToAddress, r.FromAddress+r.ToQueue
	switch {
	case !routeName.MatchString(r.Name):
		return errors.New("a route needs a name of up to 64 letters, digits, dots, dashes and underscores")
	case out != "" && in != "", (r.FromQueue == "" || r.ToAddress == "") && (r.FromAddress == "" || r.ToQueue == ""):
		return errors.New("a route has either from_queue and to_address, or from_address and to_queue")
	case r.Delivery != "" && r.outbound():
		return errors.New("delivery goes with to_queue; toward the broker every message is durable")
	}
	if r.Delivery != "" {
		if delivery, err := message.ParseDelivery(r.Delivery); err != nil || delivery == message.Express {
			return fmt.Errorf("delivery is recoverable or transactional, not %.40q", r.Delivery)
		}
	}
	_, err := r.prepare()
	return err
}

// Validate checks each route, and that they go together.
func Validate(routes []Route) error {
	if len(routes) > MaxRoutes {
		return fmt.Errorf("%d routes are over the limit of %d", len(routes), MaxRoutes)
	}
	names := map[string]bool{}
	for _, r := range routes {
		if err := r.Validate(); err != nil {
			return fmt.Errorf("route %.64q: %w", r.Name, err)
		}
		if names[strings.ToLower(r.Name)] {
			return fmt.Errorf("two routes are named %q", r.Name)
		}
		names[strings.ToLower(r.Name)] = true
	}
	return nil
}
