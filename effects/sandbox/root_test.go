//go:build root

package sandbox

import (
	"os"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestRootWorksInAnotherUsersWorkspace(t *testing.T) {
	must.Equal(t, "the user ID", os.Geteuid(), 0)
	atEachLevel(t, func(t *testing.T, root string, options Options) {
		theirs, outside := write(t, options.Workspace+"/file", ""), write(t, root+"/outside", "private")
		for _, path := range []string{options.Workspace, theirs, outside} {
			must.OK(t, os.Chown(path, 65534, 65534))
		}
		sh := startShell(t, options, Program{Opaque: true})
		sh.succeeds("echo x >>file && chmod +x file && mkdir new && tar c file | tar x -C new")
		for _, script := range []string{"cat " + outside, "echo x >/etc/new", "cat /proc/$$/environ", "cat /proc/$PPID/environ"} {
			sh.isDenied(script)
		}
	})
}

func TestRootsSecretsStayClosed(t *testing.T) {
	must.Contain(t, string(must.Value(os.ReadFile("/etc/shadow"))(t)), "root:")
	atEachLevel(t, func(t *testing.T, _ string, options Options) {
		startShell(t, options, Program{}).succeeds("! grep -q . /etc/shadow && ls /etc /etc/ssl && cat /etc/passwd /etc/os-release")
	})
}
