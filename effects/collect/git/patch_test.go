package git_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agenthost/agenthost/effects/collect/git"
)

const (
	symlink   git.Mode = "120000"
	submodule git.Mode = "160000"
)

// TestMain fixes rapid's seed; -rapid.seed picks another.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// lines is text that packs as a delta against text with another count.
func lines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "line %d\n", i*i)
	}
	return text.String()
}

// edit removes some files and writes others. Its names sort differently as files
// and as directories, and often turn from one into the other.
func edit(t *rapid.T, from files, modes ...git.Mode) files {
	to := maps.Clone(from)
	name := rapid.SampledFrom([]string{"a", "a.b", "a-", "a0", "é", `b\n`, "x \"y\"\n"})
	for range rapid.IntRange(0, 8).Draw(t, "edits") {
		path := strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "path"), "/")
		maps.DeleteFunc(to, func(other string, _ version) bool {
			return strings.HasPrefix(other+"/", path+"/") || strings.HasPrefix(path, other+"/")
		})
		if rapid.IntRange(0, 3).Draw(t, "keep") > 0 {
			content := rapid.SampledFrom([]string{"", "\x00", "\r\n"}).Draw(t, "start") + lines(rapid.IntRange(0, 4).Draw(t, "lines")*100)
			to[path] = version{rapid.SampledFrom(modes).Draw(t, "mode"), content}
		}
	}
	return to
}

func TestPatchIsGits(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		regular := []git.Mode{git.Plain, git.Executable}
		base := edit(t, files{}, git.Plain, git.Executable, symlink, submodule)
		kept := maps.Clone(base)
		maps.DeleteFunc(kept, func(_ string, v version) bool { return !slices.Contains(regular, v.mode) })
		dir, err := os.MkdirTemp(parent, "")
		if err != nil {
			t.Fatal(err)
		}
		o := newOrigin(t, dir, edit(t, kept, regular...), []files{base, edit(t, base, regular...)})
		defer o.close()
		o.wantGitsAnswers()
	})
}

func TestIgnoredSubmoduleIsRemovedToo(t *testing.T) {
	settings := version{git.Plain, "[submodule \"s\"]\n\tpath = s\n\turl = ./s\n\tignore = all\n"}
	o := newOrigin(t, t.TempDir(), files{".gitmodules": settings}, []files{{".gitmodules": settings, "s": {submodule, "s"}}})
	defer o.close()
	if !strings.Contains(o.patch, "deleted file mode 160000") {
		t.Fatalf("Git's patch is %q", o.patch)
	}
	o.wantGitsAnswers()
}

func TestPatchLimit(t *testing.T) {
	o := newOrigin(t, t.TempDir(), files{"a": {git.Plain, "new"}}, []files{{"a": {git.Plain, lines(200)}}})
	defer o.close()
	_, err := o.makePatch(len(o.patch))
	o.must(err)
	if _, err := o.makePatch(len(o.patch) - 1); !errors.Is(err, git.ErrPatchTooLarge) {
		t.Errorf("one byte over the limit: %v", err)
	}
}
