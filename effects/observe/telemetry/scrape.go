package telemetry

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

const (
	scrapeTimeout = 10 * time.Second
	maxScrapes    = 4
)

// Snapshot reads the host's state.
type Snapshot func(context.Context) (wire.HostState, error)

// ServeMetrics answers GET /metrics, over plain HTTP and to anyone, until stop is called. It needs Options.Metrics.
func (t *Telemetry) ServeMetrics(listener net.Listener, snapshot Snapshot) (stop func()) {
	registry := t.metrics.registry
	registry.MustRegister(gauges(snapshot), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	// A compressor would cost more memory than the page is worth.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true}))
	server := &http.Server{Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 8 << 10}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			t.log.Error("metrics are no longer served", "cause", err)
		}
	}()
	return func() { _ = server.Close() }
}

// gauges reads how things stand from the machines themselves, so that no count can drift.
type gauges Snapshot

// Describe announces nothing, which spares the registry a snapshot before the host runs.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// Collect reports nothing of a host that has stopped.
func (g gauges) Collect(out chan<- prometheus.Metric) {
	state, err := g(context.Background())
	if err != nil {
		return
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Namespace: serviceName, Name: name, Help: help}, labels)
	}
	var (
		machines = gauge("machines", "Machines that are in a state now.", "machine", "state")
		age      = gauge("state_age_seconds", "The longest that a machine now in a state has been in it.", "machine", "state")
		outages  = gauge("waiting_for_owner", "Transitions that are retrying an owner.", "owner")
		queue    = gauge("queue_depth", "Turns that wait behind the running one.")
		usage    = gauge("unacknowledged_usage", "Model requests whose usage Events has not acknowledged.")
		recovery = gauge("recovery_mode", "1 for the way in which the session got its history.", "mode")
	)
	queued, unacknowledged, oldest := queue.WithLabelValues(), usage.WithLabelValues(), map[[2]string]float64{}
	for _, m := range state.Machines {
		key := [2]string{m.Machine, m.State}
		oldest[key] = max(oldest[key], state.Now.Time().Sub(m.Since.Time()).Seconds())
		age.WithLabelValues(key[:]...).Set(oldest[key])
		machines.WithLabelValues(key[:]...).Inc()
		switch {
		case m.Machine == string(states.UsageMachine):
			unacknowledged.Inc()
		case m.State == string(states.TurnQueued) && m.Pending == nil:
			queued.Inc()
		}
		if m.Pending != nil && m.Pending.Outage != nil {
			outages.WithLabelValues(string(m.Pending.Outage.Owner)).Inc()
		}
	}
	if state.RecoveryMode != "" {
		recovery.WithLabelValues(string(state.RecoveryMode)).Set(1)
	}
	for _, family := range []*prometheus.GaugeVec{machines, age, outages, queue, usage, recovery} {
		family.Collect(out)
	}
}
