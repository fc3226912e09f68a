package door

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/server"
)

// callerLeft is the status that proxies count a request under which got no response.
const callerLeft = 499

type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
	open     prometheus.Gauge
	carried  prometheus.Counter
}

func newMetrics(d *Door) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), userMetrics{d.options.Owners})
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "agentfleet_sessions_kept", Help: "Sessions that are awake in this replica's care."},
		func() float64 { return float64(d.options.Replica.Kept()) })
	return &metrics{
		registry: registry,
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "agentfleet_requests_total", Help: "Requests, with the code of each refusal."},
			[]string{"route", "status", "code"}),
		duration: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "agentfleet_request_seconds", Help: "Time from a request to the end of its response.", Buckets: prometheus.ExponentialBuckets(0.001, 4, 11),
		}, []string{"route"}),
		open:    add.NewGauge(prometheus.GaugeOpts{Name: "agentfleet_requests_open", Help: "Open requests and streams."}),
		carried: add.NewCounter(prometheus.CounterOpts{Name: "agentfleet_requests_carried_total", Help: "Requests that met a host which was leaving or gone."}),
	}
}

// Metrics serves them to anyone. If the database is out, it serves those that do not need it.
func (d *Door) Metrics() http.Handler {
	return promhttp.HandlerFor(d.metrics.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func (m *metrics) begin(route string, w *echo.Response) (end func()) {
	began := time.Now()
	m.open.Inc()
	return func() {
		code := wire.Code(w.Header().Get(server.HeaderCode))
		if code.Class() == wire.ClassUnavailable && code != "" {
			code = wire.CodeOwnerUnavailable // A host could otherwise make up labels without end.
		}
		m.open.Dec()
		m.requests.WithLabelValues(route, strconv.Itoa(cmp.Or(w.Status, callerLeft)), string(code)).Inc()
		m.duration.WithLabelValues(route).Observe(time.Since(began).Seconds())
	}
}

// userMetrics are read from the store, so every replica reports the same.
type userMetrics struct{ rules *owners.Owners }

var userGauges = []struct {
	*prometheus.Desc
	value func(owners.UserReport) float64
}{
	{userGauge("sessions", "Sessions that are not deleted."), func(u owners.UserReport) float64 { return float64(u.Sessions) }},
	{userGauge("tokens", "Tokens spent in all."), func(u owners.UserReport) float64 { return float64(u.Spent.Total()) }},
	{userGauge("cost", "Money spent in all."), func(u owners.UserReport) float64 { return amount(u.Spent.Cost) }},
	{userGauge("tokens_today", "Tokens spent since midnight UTC."), func(u owners.UserReport) float64 { return float64(u.Today.Total()) }},
	{userGauge("cost_today", "Money spent since midnight UTC."), func(u owners.UserReport) float64 { return amount(u.Today.Cost) }},
	{userGauge("revoked", "1 for a user who is revoked."), func(u owners.UserReport) float64 {
		if u.Revoked {
			return 1
		}
		return 0
	}},
}

func userGauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("agentfleet_user_"+name, help, []string{"user"}, nil)
}

func amount(d wire.Decimal) float64 {
	value, _ := d.Rat().Float64()
	return value
}

func (userMetrics) Describe(to chan<- *prometheus.Desc) {
	for _, gauge := range userGauges {
		to <- gauge.Desc
	}
}

func (m userMetrics) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	users, err := m.rules.Users(ctx)
	if err != nil {
		to <- prometheus.NewInvalidMetric(userGauges[0].Desc, err)
		return
	}
	for _, user := range users {
		for _, gauge := range userGauges {
			to <- prometheus.MustNewConstMetric(gauge.Desc, prometheus.GaugeValue, gauge.value(user), user.ID.String())
		}
	}
}
