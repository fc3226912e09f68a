// Package telemetry turns what a host does into OpenTelemetry traces and
// Prometheus metrics. Its input is [observe.Activity], which holds no prompt
// and no credential. Of a call to an owner it records the method, the path and the status.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/agenthost/agenthost/effects/observe"
	"github.com/agenthost/agenthost/spec/wire"
)

// flushTimeout bounds how long a collector that is down can hold up the host's exit.
const flushTimeout = 2 * time.Second

// Options says what to report. The OTEL_* variables turn traces on.
type Options struct {
	Metrics bool
	// Version is the host's.
	Version string
	Logger  *slog.Logger
}

// Telemetry is an [observe.Observer]. A part that is off is nil, and costs one comparison.
type Telemetry struct {
	traces  *traces
	metrics *metrics
	log     *slog.Logger
}

// New does no network I/O. OTEL_* variables are often set for a whole cluster,
// so one that cannot be honoured is logged and leaves traces off; it does not stop the host.
func New(options Options) *Telemetry {
	t := Telemetry{log: options.Logger}
	var err error
	if t.traces, err = newTraces(options); err != nil {
		options.Logger.Error("traces are off", "cause", err)
	}
	if options.Metrics {
		t.metrics = newMetrics()
	}
	return &t
}

// Begin starts the activity's span.
func (t *Telemetry) Begin(ctx context.Context, a *observe.Activity) context.Context {
	if t.traces == nil || a.Routine {
		return ctx
	}
	return t.traces.begin(ctx, a)
}

// End ends the activity's span, and counts it.
func (t *Telemetry) End(ctx context.Context, a *observe.Activity) {
	if t.traces != nil && !a.Routine {
		t.traces.end(ctx, a)
	}
	if t.metrics != nil {
		t.metrics.count(a)
	}
}

// Close exports the spans that are still waiting.
func (t *Telemetry) Close() {
	if t.traces != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = t.traces.provider.Shutdown(ctx) // A failed export has been logged.
	}
}

// Propagate passes the trace of each request's context on, whether traces are exported or not.
// It changes the request's headers, so it suits callers that use a request once.
func Propagate(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		propagation.TraceContext{}.Inject(r.Context(), propagation.HeaderCarrier(r.Header))
		return next.RoundTrip(r)
	})
}

// OwnerTransport is [Propagate] that also times and traces each call to one owner.
func (t *Telemetry) OwnerTransport(owner wire.Owner, next http.RoundTripper) http.RoundTripper {
	next = Propagate(next)
	if t.traces != nil {
		next = t.traces.transport(owner, next)
	}
	if t.metrics != nil {
		next = t.metrics.transport(owner, next)
	}
	return next
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
