package copilot_test

import (
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// BenchmarkTextTurn includes reading the log. The runtime slows down as the
// conversation grows, so compare runs with the same -benchtime, such as 50x.
func BenchmarkTextTurn(b *testing.B) {
	r := prepare(b, scripted.Options{SkipHistory: true}).open()
	r.stillWorks()
	b.ReportAllocs()
	for b.Loop() {
		r.stillWorks()
	}
}
