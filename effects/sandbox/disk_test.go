package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// onSmallDisk returns a folder on a disk of 96 MiB. To mount that, it runs the
// test again in a namespace, and then returns "" to the first run.
func onSmallDisk(t *testing.T) string {
	const variable = "SANDBOX_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		must.OK(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=96m"))
		return dir
	}
	cmd := exec.Command("unshare", "-Urm", must.Get(os.Executable()), "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	output, _ := cmd.CombinedOutput()
	must.Contain(t, string(output), "--- PASS")
	return ""
}

func TestAFullDiskIsNoticedAndTheHostGetsRoom(t *testing.T) {
	disk := onSmallDisk(t)
	if disk == "" {
		return
	}
	options := Options{Workspace: disk + "/work", StateDir: disk + "/state"}
	write(t, options.Workspace+"/file", "")
	write(t, options.StateDir+"/records", "")
	sh, low := startShell(t, options, Program{}), make(chan error, 1)
	watch := func() *DiskWatch { return sh.jail.WatchDisk(func(err error) { low <- err }) }

	turn := watch()
	sh.succeeds("! cat /dev/zero >big")
	must.Contain(t, must.Receive(t, "the alarm", low).Error(), "nearly full")
	must.Equal(t, "whether space is still low", turn.Close() != nil, true)
	must.OK(t, os.WriteFile(options.StateDir+"/records", make([]byte, diskReserve/2), 0o600))

	turn = watch()
	sh.succeeds("rm big")
	must.OK(t, turn.Close())
}

func TestALostStateDirectoryIsNoFullDisk(t *testing.T) {
	jail, alarm := &Jail{}, make(chan error, 1)
	jail.policy.state = t.TempDir()
	turn := jail.WatchDisk(func(err error) { alarm <- err })
	must.OK(t, os.RemoveAll(jail.policy.state))
	for _, err := range []error{must.Receive(t, "the alarm", alarm), turn.Close()} {
		must.Equal(t, "whether it is reported as missing", errors.Is(err, fs.ErrNotExist), true)
	}
}
