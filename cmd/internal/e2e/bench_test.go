package e2e

import (
	"fmt"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// BenchmarkResumeAfter500Turns times a resume from the start of a new process to
// its readiness, and reports all the cache bytes that the 500 turns wrote.
func BenchmarkResumeAfter500Turns(b *testing.B) {
	s := harness.Start(b, obey, func(o *stack.Options) { o.Model.Scripted.Record, o.Model.Scripted.SkipHistory = false, true })
	for i := range 500 {
		s.Ask(fmt.Sprint("What comes after ", i, "?"))
	}
	journal, err := s.Owners.Journal()
	if err != nil {
		b.Fatal(err)
	}
	var cacheBytes int64
	for _, entry := range journal {
		if entry.Kind == wire.MaterialSDKCache {
			cacheBytes += entry.Bytes
		}
	}
	for b.Loop() {
		b.StopTimer()
		if err := s.Suspend(b.Context()); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
		if err := s.Resume(b.Context()); err != nil {
			b.Fatal(err)
		}
		if mode := s.Host().RecoveryMode(); mode != wire.RecoveryNativeCache {
			b.Fatalf("the session was resumed by %s", mode)
		}
	}
	b.ReportMetric(float64(cacheBytes)/1e6, "cache-MB")
}
