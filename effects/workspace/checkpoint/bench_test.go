package checkpoint

import (
	"fmt"
	"testing"
	"time"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// The goal is a checkpoint in no more than twice the time of git status, which runs in turn with it.
func BenchmarkCheckpointOf100000UnchangedFiles(b *testing.B) {
	w := newFixture(b)
	w.write(".gitignore", "node_modules/\n*.log\n*.py[cod]\n/dist\n.env\n**/build/\n")
	for i := range 100_000 {
		w.write(fmt.Sprintf("part%d/package%d/file%d.go", i/1000, i/20, i), fmt.Sprintf("package p // %d\n", i%500))
	}
	time.Sleep(clockGrain) // Until then, both would read the files again.
	w.sh("git init -q && git add -A && git -c gc.auto=0 commit -qm all && git status")
	first := time.Now()
	must.OK(b, w.begin()(b.Context()))
	firstTook := time.Since(first)

	var status, before, after time.Duration
	timed := func(sum *time.Duration, work func()) {
		start := time.Now()
		work()
		*sum += time.Since(start)
	}
	for b.Loop() {
		var end ending
		timed(&status, func() { w.sh("exec git status") })
		timed(&before, func() { end = w.begin() })
		timed(&after, func() { must.OK(b, end(b.Context())) })
	}
	for unit, sum := range map[string]time.Duration{"git-status-ms": status, "checkpoint-ms": before, "turn's-end-ms": after} {
		b.ReportMetric(float64(sum.Milliseconds())/float64(b.N), unit)
	}
	b.ReportMetric(float64(before)/float64(status), "×git-status")
	b.ReportMetric(firstTook.Seconds(), "first-s")
	b.ReportMetric(0, "ns/op")
}
