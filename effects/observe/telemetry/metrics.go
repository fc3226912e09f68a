package telemetry

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/agenthost/agenthost/effects/observe"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// The results of a call to an owner, and of a check.
const (
	succeeded   = "ok"
	refused     = "refused"
	unavailable = "unavailable"
	stopped     = "stopped"
	denied      = "denied"
	failed      = "failed"
)

var (
	ownerBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .25, 1, 5, 20}
	turnBuckets  = []float64{.025, .1, .5, 2, 10, 30, 120, 600, 3600}
)

// metrics takes every label's value from a table in the program, so their number is bounded.
type metrics struct {
	registry *prometheus.Registry

	requests, denials, transitions, checks *prometheus.CounterVec
	ownerCalls, tokens, turnSpent          *prometheus.CounterVec
	timeInState                            *prometheus.SummaryVec
	ownerLatency, turnDuration             *prometheus.HistogramVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Namespace: serviceName, Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Namespace: serviceName, Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &metrics{
		registry:     registry,
		requests:     counter("requests_total", "Requests of callers and of the runtime that the core has answered.", "kind", "code"),
		denials:      counter("denials_total", "Requests that were refused for lack of authority or at a limit.", "kind", "code"),
		transitions:  counter("transitions_total", "Transitions that have ended.", "machine", "event", "phase"),
		checks:       counter("checks_total", "Checks of the host's authority.", "result"),
		ownerCalls:   counter("owner_calls_total", "Calls to the owners.", "owner", "result"),
		tokens:       counter("tokens_total", "Tokens that the provider has reported.", "type"),
		turnSpent:    counter("turn_spent_seconds_total", "The time of the turns that have ended, by what it went to.", "on"),
		ownerLatency: histogram("owner_latency_seconds", "Time until an owner's response began, or the call failed.", ownerBuckets, "owner"),
		turnDuration: histogram("turn_duration_seconds", "Time from a message's arrival to its reply.", turnBuckets),
		timeInState: with.NewSummaryVec(prometheus.SummaryOpts{
			Namespace: serviceName, Name: "time_in_state_seconds", Help: "Time that machines were in a state which they have left.",
		}, []string{"machine", "state"}),
	}
	// An alert on a rate misses the first step of a series that does not start at zero.
	for _, result := range []string{succeeded, denied, unavailable} {
		m.checks.WithLabelValues(result)
	}
	return m
}

func (m *metrics) count(a *observe.Activity) {
	switch {
	case a.Level == observe.RequestLevel:
		m.countRequest(a)
	case a.Level == observe.TransitionLevel:
		m.transitions.WithLabelValues(a.Machine, a.Name, string(a.Phase)).Inc()
		if a.Phase == fsm.Committed {
			m.timeInState.WithLabelValues(a.Machine, a.From).Observe(a.InState.Seconds())
		}
	case a.Level == observe.JobLevel && a.Command == states.Check:
		m.checks.WithLabelValues(checkResult(a)).Inc()
	}
}

func (m *metrics) countRequest(a *observe.Activity) {
	m.requests.WithLabelValues(a.Name, cmp.Or(string(a.Code), succeeded)).Inc()
	if class := a.Code.Class(); (class == wire.ClassDenied || class == wire.ClassRefused) && !a.Routine {
		m.denials.WithLabelValues(a.Name, string(a.Code)).Inc()
	}
	for kind, count := range tokens(a.Usage) {
		m.tokens.WithLabelValues(kind).Add(float64(count))
	}
	if a.Spent != nil {
		m.turnDuration.WithLabelValues().Observe(a.End.Sub(a.Start).Seconds())
		for i, kind := range wire.WorkKinds {
			m.turnSpent.WithLabelValues(string(kind)).Add(a.Spent[i].Seconds())
		}
	}
}

func checkResult(a *observe.Activity) string {
	switch {
	case a.Signal == fsm.Unreachable:
		return unavailable
	case a.Code.Class() == wire.ClassDenied:
		return denied
	case a.Stopped:
		return stopped
	case a.Code != "":
		return failed
	default:
		return succeeded
	}
}

// tokens yields the counts that are known. A counter would panic at a negative one.
func tokens(u *wire.Usage) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		known := func(kind string, count *int64) bool { return count == nil || *count < 0 || yield(kind, *count) }
		_ = u != nil && known("input", u.InputTokens) && known("output", u.OutputTokens) && known("reasoning", u.ReasoningTokens) &&
			known("cache_read", u.CacheReadTokens) && known("cache_write", u.CacheWriteTokens)
	}
}

func (m *metrics) transport(owner wire.Owner, next http.RoundTripper) http.RoundTripper {
	latency, calls := m.ownerLatency.WithLabelValues(string(owner)), m.ownerCalls.MustCurryWith(prometheus.Labels{"owner": string(owner)})
	calls.WithLabelValues(unavailable)
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		start := time.Now()
		response, err := next.RoundTrip(r)
		latency.Observe(time.Since(start).Seconds())
		calls.WithLabelValues(callResult(r, response)).Inc()
		return response, err
	})
}

// callResult counts a 404 as an answer: the host asks for records that need not exist.
func callResult(r *http.Request, response *http.Response) string {
	switch {
	case response == nil && errors.Is(r.Context().Err(), context.Canceled):
		return stopped
	case response == nil, response.StatusCode >= http.StatusInternalServerError, response.StatusCode == http.StatusTooManyRequests:
		return unavailable
	case response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusNotFound:
		return refused
	default:
		return succeeded
	}
}
