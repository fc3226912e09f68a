package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// BenchmarkHash compares Hash with sha256sum over the same cached files.
func BenchmarkHash(b *testing.B) {
	for _, shape := range []struct{ files, bytes int }{{10_000, 4 << 10}, {100_000, 4 << 10}, {1, 1 << 30}} {
		b.Run(fmt.Sprintf("%dx%d", shape.files, shape.bytes), func(b *testing.B) {
			dir, content := b.TempDir(), strings.Repeat("x", 4<<10)
			for i := range shape.files {
				must.OK(b, os.Truncate(write(b, dir, fmt.Sprintf("%d/%d", i/100, i), content), int64(shape.bytes)))
			}
			measure := func(name string, hash func() error) {
				b.Run(name, func(b *testing.B) {
					must.OK(b, hash()) // fills the page cache
					b.SetBytes(int64(shape.files * shape.bytes))
					b.ReportAllocs()
					for b.Loop() {
						must.OK(b, hash())
					}
				})
			}
			measure("tree", func() error {
				_, err := workspace.Hash(b.Context(), dir)
				return err
			})
			measure("sha256sum", func() error {
				return exec.CommandContext(b.Context(), "find", dir, "-type", "f", "-exec", "sha256sum", "{}", "+").Run()
			})
		})
	}
}
