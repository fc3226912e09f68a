package remedy

import (
	"slices"
	"testing"

	"github.com/agenthost/agenthost/spec/wire"
)

func TestEveryCodeStandsOnce(t *testing.T) {
	seen := map[wire.Code]int{}
	for _, section := range table {
		for _, entry := range section.Entries {
			for _, code := range entry.Codes {
				seen[code]++
			}
		}
	}
	for _, code := range wire.Codes() {
		if seen[code] != 1 {
			t.Errorf("%s stands %d times in the table, want once", code, seen[code])
		}
	}
}

func TestAnUnknownCodeGetsAdvice(t *testing.T) {
	entry := For("project_archived")
	if entry.Action == "" || !slices.Equal(entry.Codes, []wire.Code{"project_archived"}) {
		t.Errorf("got %+v", entry)
	}
}
