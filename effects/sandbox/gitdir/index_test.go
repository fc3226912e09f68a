package gitdir

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// FuzzIndex checks that whatever is read as an index is written back as the same.
func FuzzIndex(f *testing.F) {
	for _, version := range []string{"3", "4"} {
		cmd := exec.Command("sh", "-ec", `git init -q --object-format=sha1; mkdir a; touch a/b a/c d; git add a; git write-tree; git add -N d; git update-index --index-version `+version)
		cmd.Dir = f.TempDir()
		must.OK(f, cmd.Run())
		f.Add(must.Value(os.ReadFile(cmd.Dir + "/.git/index"))(f))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		format := formatOf(nil)
		read, err := parseIndex(data, format)
		if err != nil {
			return
		}
		again := must.Value(parseIndex(read.encode(format), format))(t)
		must.Equal(t, "whether the entries are the same", slices.Equal(again.entries, read.entries), true)
	})
}
