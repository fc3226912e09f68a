package copilot_test

import (
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestEveryToolThatWritesIsReviewedForGit(t *testing.T) {
	for _, level := range []sandbox.Level{sandbox.Full, sandbox.Basic} {
		t.Run(string(level), func(t *testing.T) {
			t.Parallel()
			r := prepare(t, scripted.Options{})
			r.options.Isolation = level
			git := func(args ...string) string {
				return string(must.Value(exec.Command("git", append([]string{"-C", r.options.Workspace}, args...)...).Output())(t))
			}
			git("init", "-q")
			r.open()

			o := r.ask("plant", scripted.Create(r.path(".git/commondir"), "../other\n"))
			notice := slices.IndexFunc(o.tools, func(p native.Progress) bool { return p.Kind == native.Notice })
			if _, err := os.Lstat(r.path(".git/commondir")); err == nil || notice < 0 {
				t.Fatalf("the file stayed, or the person was not told: %+v", o.tools)
			}
			r.contains(o.tools[notice].Text, ".git/commondir")

			r.shell("git commit -q --allow-empty -m agent")
			equal(t, git("log", "--format=%s"), "agent\n")
		})
	}
}
