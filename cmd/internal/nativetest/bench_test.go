package nativetest

import (
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/model"
)

// BenchmarkTextTurn includes reading the log. The runtime slows down as the
// conversation grows, so compare runs with the same -benchtime, such as 50x.
func BenchmarkTextTurn(b *testing.B) {
	r := prepare(b, model.Options{SkipHistory: true}).open()
	r.stillWorks()
	b.ReportAllocs()
	for b.Loop() {
		r.stillWorks()
	}
}
