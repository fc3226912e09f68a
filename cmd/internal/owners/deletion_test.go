package owners

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// outlasting are the tables that have only IDs, hashes, times and amounts, or that are no session's.
var outlasting = []store.Table{
	"session", "ledger", "instances", "actions", "turns", "usage", "guards", "denials", "sources", "holds", "spending", "keeping",
	"user", "user-sessions", "user-tasks", "user-days", "heartbeat", "keys",
}

func TestEveryTableIsErasedWithItsSessionOrHasNoContent(t *testing.T) {
	declaration := regexp.MustCompile(`(?:\btable\[.*\]|store\.Table)\s*(?:=\s*|\()"([^"]+)"`)
	var declared []store.Table
	for _, file := range must.Value(filepath.Glob("*.go"))(t) {
		for _, match := range declaration.FindAllSubmatch(must.Value(os.ReadFile(file))(t), -1) {
			name := store.Table(match[1])
			if declared = append(declared, name); slices.Contains(content, name) == slices.Contains(outlasting, name) {
				t.Errorf("%s: put %q in content if a person, a model or a tool can write any of it, and else in outlasting", file, name)
			}
		}
	}
	must.Equal(t, "the tables that were found", len(declared), len(content)+len(outlasting))
}
