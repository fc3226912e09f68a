package gitdir_test

import (
	"testing"

	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// large adds 10,000 files in 1,000 folders, 20,000 commits and 2,000 tags.
const large = `
mkdir -p d{0..9}/{0..99}; for d in d?/*; do for f in {0..9}; do echo $d >$d/$f; done; done; git add -A; git commit -qm files
for i in {1..20000}; do
	printf 'commit refs/heads/long\ncommitter a <a> 0 +0000\ndata 0\nM 644 inline f\ndata <<E\n%s\nE\n' $i
	((i % 10)) || printf 'reset refs/tags/v%s\nfrom refs/heads/long\n' $i
done | git fast-import --quiet; git gc -q`

// packages adds 100,000 ignored files in 12,500 folders.
const packages = `echo node_modules >>~/.ignore; mkdir -p node_modules/{1..2500}/{a..d}; echo node_modules/{1..2500}/{a..d}/{0..9} | xargs touch`

func BenchmarkGuard(b *testing.B) {
	for size, setup := range map[string]string{"small": "", "large": large, "packages": packages} {
		for _, level := range []sandbox.Level{sandbox.Full, sandbox.Basic} {
			b.Run(size+"/"+string(level), func(b *testing.B) { benchmarkGuard(b, newWorld(b, level, setup)) })
		}
	}
}

func benchmarkGuard(b *testing.B, w world) {
	a := w.start("").runs("true")
	a.endsQuietly()
	b.Run("start", func(b *testing.B) {
		for b.Loop() {
			guard, _, err := gitdir.Open(gitdir.Options{
				Workspace: w.root + "/repo", Store: w.root + "/state/tools/git", Mounting: w.level == sandbox.Full, MayShow: func(string) bool { return false },
			})
			must.OK(b, err)
			must.OK(b, guard.Close())
		}
	})
	b.Run("no tool", func(b *testing.B) {
		for b.Loop() {
			must.Value(a.process.AfterTurn())(b)
		}
	})
	for name, tool := range map[string]string{"tool": "true", "commit": "date +%N >top; git commit -qam next"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must.OK(b, a.process.BeforeWrite(b.Context(), nil))
				b.StopTimer()
				a.runs(tool)
				b.StartTimer()
				must.Value(a.process.AfterTurn())(b)
			}
		})
	}
}
