// Package metrics describes a queue manager to Prometheus.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/msmq/msmq/qm/queue"
)

// Source is the part of qm.Manager that a scrape reads.
type Source interface {
	Queues() ([]queue.Info, error)
	Outgoing() ([]queue.Outgoing, error)
	Sessions() ([]queue.Session, error)
	Stats() (queue.Stats, error)
}

// Registry holds one server's metrics. Other parts of the server register theirs with it.
type Registry struct {
	*prometheus.Registry
	syncs prometheus.Histogram
}

// New returns a Registry with the metrics of the process.
func New(version string) *Registry {
	r := &Registry{prometheus.NewRegistry(), prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "msmq_sync_duration_seconds", Help: "How long each write and sync of the store took.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 2, 17),
	})}
	build := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "msmq_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version},
	}, func() float64 { return 1 })
	r.MustRegister(r.syncs, build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// ObserveSync is for qm.Options.OnSync.
func (r *Registry) ObserveSync(took time.Duration) { r.syncs.Observe(took.Seconds()) }

// Watch adds the metrics of a queue manager.
func (r *Registry) Watch(source Source) { r.MustRegister(collector{source}) }

// Handler serves the metrics to anyone, so put it behind a check: they name queues and hosts.
func (r *Registry) Handler() http.Handler {
	return promhttp.HandlerFor(r, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
}
