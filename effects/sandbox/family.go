package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// dyingTime is the pause between two rounds of killing.
const dyingTime = 200 * time.Microsecond

// family is the supervisor's view of its descendants. As a subreaper it adopts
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
		f.ended, f.status = true, status.ExitStatus()
		if status.Signaled() {
			f.status = 128 + int(status.Signal())
		}
	}
}

// sweep kills every descendant, except the program if it is to be spared.
func (f *family) sweep(spareProgram bool) error {
	for {
		f.reap()
		spared := 0
		if spareProgram && !f.ended {
			spared = f.program
		}
		victims, err := victims(spared)
		if err != nil || len(victims) == 0 {
			return err
		}
		for _, pid := range victims {
			// Killing a group is atomic, so no chain of forks inside one outruns it.
			// No group here has outsiders in it: the session is the supervisor's.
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

// children lists the children of all of a process's threads, zombies included.
func children(pid int) ([]int, error) {
	tasks, err := os.Open(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return nil, err
	}
	defer func() { _ = tasks.Close() }()
	threads, err := tasks.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	var pids []int
	// The children of a thread that ends pass to the oldest, so that is read last.
	for _, thread := range slices.Backward(threads) {
		list, err := readSmall(int(tasks.Fd()), thread+"/children")
		if err != nil && !gone(err) {
			return nil, fmt.Errorf("list the children of process %d: %w", pid, err)
		}
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids, nil
}

// readSmall reads a file of /proc in half the system calls of os.ReadFile,
// which counts when it is done for every thread after every turn.
func readSmall(dir int, name string) ([]byte, error) {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	var data []byte
	var chunk [512]byte
	for {
		n, err := unix.Read(fd, chunk[:])
		if n <= 0 {
			return data, err
		}
		data = append(data, chunk[:n]...)
	}
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

// dead reports whether every thread of a process has ended. Its state alone is
// that of its first thread.
func dead(pid int) bool {
	stat, err := readSmall(unix.AT_FDCWD, fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return gone(err)
	}
	const stateAt, threadsAt = 0, 17 // Counted from after the name, which may hold anything.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	return len(fields) > threadsAt && fields[stateAt] == "Z" && fields[threadsAt] == "1"
}
