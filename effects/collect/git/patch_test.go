package git_test

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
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
	name := rapid.SampledFrom([]string{"a", "a.b", "a-", "a0", "é", "x \"y\"\n"})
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
		deltas := rapid.SampledFrom([]string{"--delta-base-offset", "--no-delta-base-offset"}).Draw(t, "deltas")
		o := newOrigin(t, dir, edit(t, kept, regular...), []files{base, edit(t, base, regular...)}, deltas)
		defer o.close()
		if rapid.IntRange(0, 3).Draw(t, "indexed") == 0 {
			o.wantGitsAnswers(nil)
		} else if o.wantGitsAnswers(o.index) {
			t.Fatal("the bundle was unpacked, though its index was at hand")
		}
	})
}

// grownFile has a base whose one changed file is at the end of a chain of deltas.
func grownFile(t *testing.T, packOptions ...string) *origin {
	var history []files
	for i := range 6 {
		history = append(history, files{"d/grown": {git.Plain, lines(200 + 100*i)}, "same": {git.Plain, "same"}})
	}
	target := files{"d/grown": {git.Plain, "new"}, "same": {git.Plain, "same"}}
	o := newOrigin(t, t.TempDir(), target, history, packOptions...)
	t.Cleanup(o.close)
	return o
}

// offsets is the table of an index that says where each object lies.
func offsets(index []byte) []byte {
	count := int(binary.BigEndian.Uint32(index[8+255*4:]))
	return index[8+256*4+24*count:][:4*count]
}

func TestForgedIndexChangesNothing(t *testing.T) {
	for _, deltas := range []string{"--delta-base-offset", "--no-delta-base-offset"} {
		t.Run(deltas, func(t *testing.T) {
			o := grownFile(t, deltas)
			if o.wantGitsAnswers(o.index) {
				t.Fatal("the bundle was unpacked, though its index was at hand")
			}
			for _, cut := range [][]byte{{}, o.index[:1100], bytes.Repeat([]byte{0xff}, len(o.index))} {
				if !o.wantGitsAnswers(cut) {
					t.Errorf("an index of %d bytes that lists nothing was enough", len(cut))
				}
			}
			// Each object in turn is said to lie where the next one does, and then inside itself.
			var noticed int
			for at := 0; at < len(offsets(o.index)); at += 4 {
				swapped, shifted := slices.Clone(o.index), slices.Clone(o.index)
				table := offsets(o.index)
				copy(offsets(swapped)[at:at+4], table[(at+4)%len(table):])
				offsets(shifted)[at+3]++
				for _, forged := range [][]byte{swapped, shifted} {
					if o.wantGitsAnswers(forged) {
						noticed++
					}
				}
			}
			if noticed < 2*4 {
				t.Errorf("%d forgeries were noticed, and the patch needs a commit, two trees and a blob", noticed)
			}
		})
	}
}

// A repository's own files can look like entries of a pack, and an index can point at them.
func TestPlantedEntriesAreBounded(t *testing.T) {
	deflate := func(content []byte) []byte {
		var out bytes.Buffer
		w := zlib.NewWriter(&out)
		_, _ = w.Write(content)
		_ = w.Close()
		return out.Bytes()
	}
	const blob, refDelta = 3 << 4, 7 << 4
	old := sha1.Sum([]byte("blob 3\x00old"))
	endless := slices.Concat([]byte{refDelta | 2}, old[:], deflate([]byte{0, 0}))
	huge := slices.Concat(binary.AppendUvarint(nil, 1<<50|blob), deflate(nil))
	for name, entry := range map[string][]byte{"a delta against itself": endless, "a blob of many terabytes": huge} {
		t.Run(name, func(t *testing.T) {
			planted := version{git.Plain, string(entry)}
			o := newOrigin(t, t.TempDir(), files{"planted": planted}, []files{{"planted": planted, "removed": {git.Plain, "old"}}}, "--compression=0")
			defer o.close()
			bundle, err := os.ReadFile(o.bundle.Name())
			o.must(err)
			_, pack, _ := bytes.Cut(bundle, []byte("\n\n"))
			at := bytes.Index(pack, entry)
			position := (bytes.Index(o.index, old[:]) - 8 - 256*4) / sha1.Size
			binary.BigEndian.PutUint32(offsets(o.index)[4*position:], uint32(at))
			if at < 0 || !o.wantGitsAnswers(o.index) {
				t.Errorf("the entry at %d was not refused", at)
			}
		})
	}
}

func TestIgnoredSubmoduleIsRemovedToo(t *testing.T) {
	settings := version{git.Plain, "[submodule \"s\"]\n\tpath = s\n\turl = ./s\n\tignore = all\n"}
	o := newOrigin(t, t.TempDir(), files{".gitmodules": settings}, []files{{".gitmodules": settings, "s": {submodule, "s"}}})
	defer o.close()
	if !strings.Contains(o.patch, "deleted file mode 160000") {
		t.Fatalf("Git's patch is %q", o.patch)
	}
	o.wantGitsAnswers(o.index)
	o.wantGitsAnswers(nil)
}

func TestLargeBaseFileIsLeftToGit(t *testing.T) {
	o := newOrigin(t, t.TempDir(), files{}, []files{{"large": {git.Plain, string(make([]byte, 20<<20))}}})
	defer o.close()
	if !o.wantGitsAnswers(o.index) {
		t.Error("20 MiB were read into memory")
	}
}

func TestPatchLimit(t *testing.T) {
	o := grownFile(t)
	snapshot, err := o.target.snapshot(10)
	o.must(err)
	index := func(string, int64) (io.ReaderAt, error) { return bytes.NewReader(o.index), nil }
	_, err = o.private().Patch(t.Context(), o.bundle, index, snapshot, len(o.patch))
	o.must(err)
	if _, err := o.private().Patch(t.Context(), o.bundle, index, snapshot, len(o.patch)-1); !errors.Is(err, git.ErrPatchTooLarge) {
		t.Errorf("one byte over the limit: %v", err)
	}
}
