package checkpoint

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// patterns are for one name each, and many are malformed.
var patterns = []string{
	"a", "b", "f", "*", "**", "***", "?", "??", "*.log", "a**", "**f", "*a*", "",
	"#h", `\#h`, `\!n`, `s\ `, "s ", "f  ", " f", `f\`, `\\ `, `**\`, "f\x00x", "é", "[é]", "[é][é]", "\xc3*",
	"[", "[a", "*[", "[!", "[a-", "[a-b]", "[f-a]", "[!a]", "[^f]*", "[]]", "[!]]", "[a-]", "[--a]", "[a-b-g]", `[\]]`, `[A-\]]`, "[a/f]", "[]-a]",
	"[[:upper:]][[:digit:]]", "[[:alpha:]-z]", "[![:alnum:]]", "[[:punct:]]", "*[[:space:]]", "[[:blank:][:cntrl:]]", "[[:xdigit:]]", "[[:graph:]]*",
	"[![:print:]]*", "[[:lower:]]", "[![:none:]]", "[[:a]", "[[:]", "[:alpha:]", "[[:alpha:]",
}

// disputed finds "a**/b", which spans folders to Git before 2.52 and not to later ones.
var disputed = regexp.MustCompile(`(?m)^[^*?[\\\n]*[^*?[\\\n/!\x{feff}]\*\*+(\\?/|[ \r]*$)`)

func newIgnoreFixture(t *testing.T) *fixture {
	w := newFixture(t)
	for _, dir := range []string{"", "a/", "a/b/", "a/b/a/", "b/", "b/x.log/"} {
		for _, name := range []string{"f", "af", "c.log", "B1", "#h", "!n", "s ", "-", "]", "[", "[a", `\`, "é", "\v", "+"} {
			w.write(dir+name, "")
		}
	}
	w.sh("git init -q; git add a/b/c.log")
	return w
}

// disagreement compares what a snapshot records with what Git does not ignore.
func (w *fixture) disagreement() (missed, extra []string) {
	var root node
	must.OK(w.t, (&scanner{site: must.Value(newSite(w.Workspace, nil))(w.t), last: &snapshot{}}).run(w.t.Context(), &root))
	missed = strings.FieldsFunc(w.sh("git ls-files -z --cached --others --exclude-standard"), oneOf("\x00"))
	root.each("", func(dir string, n *node) {
		if i := slices.Index(missed, dir+n.Name); i >= 0 && n.Omitted == "" {
			missed = slices.Delete(missed, i, i+1)
		} else if n.State.isFile() && n.Omitted == "" {
			extra = append(extra, dir+n.Name)
		}
	})
	return missed, extra
}

func TestEachPatternMeansWhatItDoesToGit(t *testing.T) {
	w := newIgnoreFixture(t)
	for _, text := range append([]string{`**\/f`, `a\/f`, "a[/]f", "a/**/a/*", "**/b/**/f", "/a?f"}, patterns...) {
		w.write(".gitignore", text)
		if missed, extra := w.disagreement(); len(missed)+len(extra) > 0 {
			t.Errorf("%q: left out %q, and recorded %q", text, missed, extra)
		}
	}
}

func TestWhatAnyReleaseOfGitWouldKeepIsRecorded(t *testing.T) {
	for text, ignored := range map[string][]bool{"a**/f": {true, false, false}, "*f\n!a**/f": {false, false, false}, "*f\n!a*/f": {false, true, true}} {
		r := rules{}.and(text, 0)
		must.Equal(t, text, []bool{r.ignore("a/f", false), r.ignore("a/b/f", false), r.ignore("af", false)}, ignored)
	}
}

func TestASnapshotIgnoresWhatGitDoes(t *testing.T) {
	w := newIgnoreFixture(t)
	name := rapid.OneOf(rapid.SampledFrom([]string{"a", "b", "*", "**"}), rapid.SampledFrom(patterns), rapid.StringOfN(rapid.RuneFrom([]rune(`[]!-\*?:bf `)), 1, 5, -1))
	line := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!", "/", "!/"}).Draw(t, "start") + strings.Join(rapid.SliceOfN(name, 1, 4).Draw(t, "names"), "/") +
			rapid.SampledFrom([]string{"\n", "\n", "/\n", "\r\n"}).Draw(t, "end")
	})
	rapid.Check(t, func(r *rapid.T) {
		var all string
		for _, file := range []string{"../.config/git/ignore", ".git/info/exclude", ".gitignore", "a/.gitignore"} {
			text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(r, "mark") + strings.Join(rapid.SliceOfN(line, 0, 4).Draw(r, file), "")
			w.write(file, text)
			all += text
		}
		if missed, extra := w.disagreement(); len(missed) > 0 || len(extra) > 0 && !disputed.MatchString(all) {
			r.Fatalf("left out %q, and recorded %q", missed, extra)
		}
	})
}
