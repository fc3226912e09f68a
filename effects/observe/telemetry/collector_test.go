package telemetry

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agenthost/agenthost/effects/observe"
)

// setEnvironment leaves no OTEL_* variable but those given, which are named without that prefix.
func setEnvironment(t *testing.T, variables ...string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

func TestTheEnvironmentChoosesTheCollector(t *testing.T) {
	const base = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1/"
	for _, c := range []struct {
		variables  []string
		url, fault string
	}{
		{},
		{variables: []string{base, "SDK_DISABLED=TRUE"}},
		{variables: []string{base, "TRACES_EXPORTER=none"}},
		{variables: []string{base}, url: "http://127.0.0.1:1/v1/traces"},
		{variables: []string{base, "EXPORTER_OTLP_TRACES_ENDPOINT=https://127.0.0.1:2/in"}, url: "https://127.0.0.1:2/in"},
		{variables: []string{"TRACES_EXPORTER=OTLP"}, url: "http://localhost:4318/v1/traces"},
		{variables: []string{base, "EXPORTER_OTLP_PROTOCOL=grpc", "EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf"}, url: "http://127.0.0.1:1/v1/traces"},
		{variables: []string{base, "EXPORTER_OTLP_PROTOCOL=grpc"}, fault: "only http/protobuf"},
		{variables: []string{"TRACES_EXPORTER=zipkin"}, fault: "otlp or none"},
		{variables: []string{"EXPORTER_OTLP_ENDPOINT=secret:4318"}, fault: "must be a URL"},
		{variables: []string{base, "EXPORTER_OTLP_HEADERS=Bearer secret"}, fault: "name=value"},
		{variables: []string{base, "EXPORTER_OTLP_TIMEOUT=10s"}, fault: "milliseconds"},
		{variables: []string{base, "EXPORTER_OTLP_COMPRESSION=zstd"}, fault: "gzip or none"},
		{variables: []string{base, "EXPORTER_OTLP_CERTIFICATE=collector.go"}, fault: "no PEM certificate"},
		{variables: []string{base, "EXPORTER_OTLP_CLIENT_CERTIFICATE=collector.go"}, fault: "CLIENT_KEY"},
	} {
		setEnvironment(t, c.variables...)
		var url, fault string
		if found, err := collectorFromEnvironment(); err != nil {
			fault = err.Error()
		} else if found != nil {
			url = found.url
		}
		if url != c.url || !strings.Contains(fault, c.fault) || c.fault == "" && fault != "" || strings.Contains(fault, "secret") {
			t.Errorf("%q: got %q and %q, want %q and %q", c.variables, url, fault, c.url, c.fault)
		}
	}
}

func TestAnExportIsCompressedAuthorisedAndRetried(t *testing.T) {
	var attempts atomic.Int32
	taken := make(chan string, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := gzip.NewReader(r.Body)
		if err != nil || attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		text, _ := io.ReadAll(body)
		taken <- r.Header.Get("Authorization") + string(text)
	}))
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	setEnvironment(t, "EXPORTER_OTLP_ENDPOINT="+server.URL, "EXPORTER_OTLP_CERTIFICATE="+roots, "EXPORTER_OTLP_COMPRESSION=gzip",
		"EXPORTER_OTLP_HEADERS=a=b, authorization=Basic%20eA==", "SERVICE_NAME=renamed")

	observer := New(Options{Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	for _, a := range []*observe.Activity{{Name: "send"}, {Name: "health", Routine: true}} {
		observer.End(observer.Begin(t.Context(), a), a)
	}
	observer.Close()
	select {
	case got := <-taken:
		if !strings.HasPrefix(got, "Basic eA==") || !strings.Contains(got, "request send") || !strings.Contains(got, "renamed") || strings.Contains(got, "health") {
			t.Errorf("the collector got %q", got)
		}
	default:
		t.Errorf("nothing was exported in %d attempts", attempts.Load())
	}
}

func TestTelemetryThatIsOffAllocatesNothing(t *testing.T) {
	setEnvironment(t)
	observer, a := New(Options{}), &observe.Activity{Name: "send"}
	if allocations := testing.AllocsPerRun(100, func() { observer.End(observer.Begin(context.Background(), a), a) }); allocations != 0 {
		t.Errorf("an activity costs %v allocations", allocations)
	}
}
