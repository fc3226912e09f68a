package config

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

var update = flag.Bool("update", false, "rewrite the keys in docs/reference/settings.md from the code")

func TestTheReferenceMatchesTheCode(t *testing.T) {
	const (
		page   = "../../../../docs/reference/settings.md"
		marker = "<!-- The rest is written by `go test ./cmd/agenthost/internal/config -update`. -->\n"
	)
	got := string(must.Get(os.ReadFile(page)))
	introduction, _, _ := strings.Cut(got, marker)
	want := introduction + marker + reference(t)
	if *update {
		must.Do(os.WriteFile(page, []byte(want), 0o644))
	} else if got != want {
		t.Error("docs/reference/settings.md is out of date: run `go test ./cmd/agenthost/internal/config -update`")
	}
}

// reference describes the keys that reading the example asks for. The example's one model stands for any.
func reference(t *testing.T) string {
	s := newSite(t)
	_, found, err := load(s.sources(example()), (*Config).read)
	must.OK(t, err)
	spelt := map[string]string{
		noDefault: " (required)", aList: " (a list)", aSection: " (a section)", "": "", "<nil>": "", "0": "",
		"INFO": " (`info`)", s.dir: " (the executable's folder)", "[:8443]": " (`https://+:8443`)",
	}
	shorten := strings.NewReplacer("h0m0s", "h", "m0s", "m")
	var out strings.Builder
	for _, group := range []struct{ title, prefix string }{
		{"In `AgentHost`", "AgentHost:"},
		{"In `AgentHost:ModelBindings:REFERENCE`", modelPrefix},
		{"Outside `AgentHost`", ""},
	} {
		fmt.Fprintf(&out, "\n## %s\n\n", group.title)
		for _, d := range found.keys {
			if prefixOf(d.key) != group.prefix {
				continue
			}
			form, ok := spelt[d.form]
			if !ok {
				form = " (`" + shorten.Replace(d.form) + "`)"
			}
			fmt.Fprintf(&out, "- `%s`%s: %s\n", strings.TrimPrefix(d.key, group.prefix), form, d.about)
		}
	}
	return out.String()
}

const modelPrefix = "AgentHost:ModelBindings:coding:"

func prefixOf(key string) string {
	for _, prefix := range []string{modelPrefix, "AgentHost:"} {
		if strings.HasPrefix(key, prefix) {
			return prefix
		}
	}
	return ""
}
