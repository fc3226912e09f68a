package collect

import (
	"math/rand/v2"
	"testing"

	"github.com/agenthost/agenthost/spec/wire"
)

func TestMetersHashAsEachWouldAlone(t *testing.T) {
	text := make([]byte, 1000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for lead := range 130 {
		for size := range 330 {
			early, late := newMeter(), newMeter()
			_, _ = early.Write(text[:lead])
			_, _ = meters{early, late}.Write(text[lead:][:size])
			_, _ = meters{early, late}.Write(text[lead+size:])
			if early.sum() != wire.HashBytes(text) || late.sum() != wire.HashBytes(text[lead:]) {
				t.Fatalf("wrong sums with one meter %d bytes ahead, and a write of %d", lead, size)
			}
		}
	}
}
