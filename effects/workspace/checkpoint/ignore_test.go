package checkpoint

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestASnapshotIgnoresWhatGitDoes(t *testing.T) {
	w := newFixture(t)
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "b/x.log/"} {
		for _, name := range []string{"f", "c.log", "B1", "#h", "!n", "s ", "-", "]"} {
			w.write(dir+name, "")
		}
	}
	w.sh("git init -q; git add a/b/c.log")
	must.OK(t, w.Store.create())
	at := must.Value(newSite(w.Workspace, nil))(t)

	name := rapid.SampledFrom([]string{"a", "b", "f", "*", "**", "***", "?", "*.log", "[a-b]", "[!a]", "[^f]*", "[[:upper:]][[:digit:]]", "[]]", "[a-]",
		"#h", `\#h`, `\!n`, `s\ `, "s ", "f  ", " f", `f\`, ""})
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "names"), "/") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", "\r\n"}).Draw(t, "end")
	})
	rapid.Check(t, func(r *rapid.T) {
		for _, file := range []string{"../.config/git/ignore", ".git/info/exclude", ".gitignore", "a/.gitignore"} {
			w.write(file, rapid.SampledFrom([]string{"", "\ufeff"}).Draw(r, "mark")+strings.Join(rapid.SliceOfN(line, 0, 4).Draw(r, file), ""))
		}
		var root node
		must.OK(t, (&scanner{site: at, last: &snapshot{}}).run(t.Context(), &root))
		var got []string
		root.each("", func(dir string, n *node) {
			if n.State.isFile() && n.Omitted == "" {
				got = append(got, dir+n.Name)
			}
		})
		want := strings.Split(strings.TrimSuffix(w.sh("git ls-files -z --cached --others --exclude-standard"), "\x00"), "\x00")
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			r.Fatalf("recorded %q, but Git sees %q", got, want)
		}
	})
}
