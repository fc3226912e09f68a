package telemetry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/agenthost/agenthost/effects/observe"
	"github.com/agenthost/agenthost/spec/wire"
)

const serviceName = "agenthost"

type traces struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// newTraces returns nil if the environment asks for none.
func newTraces(options Options) (*traces, error) {
	client, err := collectorFromEnvironment()
	if client == nil {
		return nil, err
	}
	service, err := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", serviceName), attribute.String("service.version", options.Version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	exporter, err := otlptrace.New(context.Background(), client)
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { options.Logger.Warn("traces were not exported", "cause", err) }))
	// The batcher drops spans when its queue is full, so it never blocks the host.
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &traces{provider: provider, tracer: provider.Tracer(serviceName)}, nil
}

func (t *traces) begin(ctx context.Context, a *observe.Activity) context.Context {
	name, kind := a.Name, trace.SpanKindInternal
	switch a.Level {
	case observe.RequestLevel:
		name = "request " + a.Name
		if parent := trace.SpanContextFromContext(ctx); parent.IsRemote() || !parent.IsValid() {
			kind = trace.SpanKindServer
		}
	case observe.TransitionLevel:
		name = a.Machine + " " + a.Name
	case observe.JobLevel, observe.NativeLevel:
	}
	ctx, _ = t.tracer.Start(ctx, name, trace.WithTimestamp(a.Start), trace.WithSpanKind(kind))
	return ctx
}

func (t *traces) end(ctx context.Context, a *observe.Activity) {
	span := trace.SpanFromContext(ctx)
	if span.IsRecording() {
		span.SetAttributes(attributes(a)...)
		if a.Code != "" {
			span.SetStatus(codes.Error, string(a.Code))
		}
	}
	span.End(trace.WithTimestamp(a.End))
}

func attributes(a *observe.Activity) []attribute.KeyValue {
	var list []attribute.KeyValue
	add := func(key, value string) {
		if value != "" {
			list = append(list, attribute.String(key, value))
		}
	}
	if a.MessageID != (wire.UUID{}) {
		add("agenthost.message_id", a.MessageID.String())
	}
	add("agenthost.action", string(a.Action))
	add("agenthost.from", a.From)
	add("agenthost.to", a.To)
	add("agenthost.phase", string(a.Phase))
	add("agenthost.signal", string(a.Signal))
	add("error.type", string(a.Code))
	for kind, count := range tokens(a.Usage) {
		list = append(list, attribute.Int64("gen_ai.usage."+kind+"_tokens", count))
	}
	return list
}

// transport gives a call a span only within another, so that polls and probes make none.
func (t *traces) transport(owner wire.Owner, next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if !trace.SpanFromContext(r.Context()).IsRecording() {
			return next.RoundTrip(r)
		}
		ctx, span := t.tracer.Start(r.Context(), r.Method+" "+string(owner), trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(attribute.String("http.request.method", r.Method), attribute.String("url.path", r.URL.Path)))
		defer span.End()
		response, err := next.RoundTrip(r.WithContext(ctx))
		if err == nil {
			span.SetAttributes(attribute.Int("http.response.status_code", response.StatusCode))
		}
		if result := callResult(r, response); result == refused || result == unavailable {
			span.SetStatus(codes.Error, result)
		}
		return response, err
	})
}
