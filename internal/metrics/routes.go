package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/msmq/msmq/internal/bridge"
	"github.com/msmq/msmq/qm/queue"
)

var (
	routeUp       = gauge("route_up", "1 if the route is connected to its broker and nothing holds it up.", "route", "direction")
	routeInFlight = gauge("route_in_flight_messages", "Messages that the route has taken and the other side has not accepted.", "route", "direction")
	routeMoved    = counter("route_moved", "Messages that the other side has accepted.", "route", "direction")
	routeRefused  = counter("route_refused", "Messages that went to the route's dead-letter queue.", "route", "direction")
	routeFailures = counter("route_failures", "Attempts that failed, and were repeated.", "route", "direction")
)

// WatchRoutes adds the metrics of the routes to and from AMQP brokers.
func (r *Registry) WatchRoutes(routes func() []bridge.Status) { r.MustRegister(routeCollector(routes)) }

type routeCollector func() []bridge.Status

func (routeCollector) Describe(chan<- *prometheus.Desc) {}

func (routes routeCollector) Collect(out chan<- prometheus.Metric) {
	for _, r := range routes() {
		values := map[metric]float64{
			routeUp: 0, routeInFlight: float64(r.InFlight),
			routeMoved: float64(r.Moved), routeRefused: float64(r.Refused), routeFailures: float64(r.Failures),
		}
		if r.State == queue.Connected {
			values[routeUp] = 1
		}
		for m, value := range values {
			out <- prometheus.MustNewConstMetric(m.Desc, m.kind, value, r.Name, r.Direction)
		}
	}
}
