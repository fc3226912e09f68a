package sandbox

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// dyingTime is the pause between two rounds of killing.
const dyingTime = 200 * time.Microsecond

// maxNamed bounds the names that a sweep reports.
const maxNamed = 8

// family is a warden's or a supervisor's view of its descendants. As a subreaper it adopts
// every orphan, so each descendant is below a child of the program or below
// one of its own, and killing those until none is left kills them all.
type family struct {
	program int
	ended   bool
	status  int
}

// reap collects the children that have ended.
func (f *family) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if err != nil || pid == 0 {
			return
		}
		if pid != f.program || f.ended {
			continue
		}
		f.ended, f.status = true, exitStatus(status)
	}
}

// exitStatus is a status as shells report it.
func exitStatus(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// sweep kills every descendant, except the program if it is to be spared. It
// names the first few programs that it found running.
func (f *family) sweep(spareProgram bool) (killed []string, err error) {
	for {
		f.reap()
		spared := 0
		if spareProgram && !f.ended {
			spared = f.program
		}
		victims, err := victims(spared)
		if err != nil || len(victims) == 0 {
			return killed, err
		}
		for _, pid := range victims {
			if len(killed) < maxNamed {
				if s, err := readStat(pid); err == nil && !s.dead && !slices.Contains(killed, s.name) {
					killed = append(killed, s.name)
				}
			}
			// Killing a group is atomic, so no chain of forks inside one outruns it.
			// No group here has outsiders in it: the session is the warden's.
			if group, err := unix.Getpgid(pid); err == nil && group > 1 && group != spared && group != os.Getpid() {
				_ = unix.Kill(-group, unix.SIGKILL)
			}
			_ = unix.Kill(pid, unix.SIGKILL) // Whatever is missed shows in the next round.
		}
		time.Sleep(dyingTime)
	}
}

// victims lists the children of the spared process, if any, and the others of
// this one. Orphans move from there to here, so this order misses none.
func victims(spared int) ([]int, error) {
	var theirs []int
	if spared != 0 {
		var err error
		if theirs, err = living(spared); err != nil {
			return nil, err
		}
	}
	ours, err := children(os.Getpid())
	return append(theirs, slices.DeleteFunc(ours, func(pid int) bool { return pid == spared })...), err
}

// living lists another process's children without the dead, which only it can
// collect. The kernel's list may skip an entry while it does so, so a list of
// dead ones alone counts only once it has been seen twice.
func living(pid int) ([]int, error) {
	var before []int
	for {
		all, err := children(pid)
		alive := slices.DeleteFunc(slices.Clone(all), dead)
		if err != nil || len(alive) > 0 || slices.Equal(all, before) {
			return alive, err
		}
		before = all
	}
}
