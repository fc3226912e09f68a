package observe

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// BenchmarkTurn reports what a text turn costs the host's own process, with telemetry off and on.
func BenchmarkTurn(b *testing.B) {
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { must.Get(io.Copy(io.Discard, r.Body)) }))
	defer sink.Close()
	for _, mode := range []struct{ name, variable, value string }{
		{"off", "OTEL_TRACES_EXPORTER", "none"},
		{"metrics", "AgentHost__MetricsAddress", "127.0.0.1:0"},
		{"traces", "OTEL_EXPORTER_OTLP_ENDPOINT", sink.URL},
	} {
		b.Run(mode.name, func(b *testing.B) {
			s := harness.Start(b, scripted.Always(scripted.Say("done")), func(o *stack.Options) { o.Settings[mode.variable] = mode.value })
			s.Ask(prompt)
			before, _ := footprint(s.Host().PID)
			for b.Loop() {
				s.Ask(prompt)
			}
			after, resident := footprint(s.Host().PID)
			b.ReportMetric((after-before)/float64(b.N), "host-cpu-ms/op")
			b.ReportMetric(resident, "host-MiB")
		})
	}
}

// footprint reads a process's CPU time, without its children's, and its resident memory.
func footprint(pid int) (cpuMs, residentMiB float64) {
	const user, system, pages, msPerTick = 13, 14, 23, 10
	fields := strings.Fields(string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))))
	number := func(field int) (value float64) {
		must.Get(fmt.Sscan(fields[field], &value))
		return value
	}
	return (number(user) + number(system)) * msPerTick, number(pages) * float64(os.Getpagesize()) / (1 << 20)
}
