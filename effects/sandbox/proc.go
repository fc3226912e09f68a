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
	"sync"

	"golang.org/x/sys/unix"
)

// kernelListsChildren is false where it was built without CONFIG_PROC_CHILDREN.
var kernelListsChildren = sync.OnceValue(func() bool { return unix.Access("/proc/thread-self/children", unix.F_OK) == nil })

// children lists the children of all of a process's threads, zombies included.
func children(pid int) ([]int, error) {
	if !kernelListsChildren() {
		return searchChildren(pid)
	}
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

// searchChildren asks every process for its parent.
func searchChildren(parent int) ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, err := readStat(pid); err == nil && s.parent == parent {
				pids = append(pids, pid)
			}
		}
	}
	slices.Sort(pids)
	return pids, err
}

// firstChild is zero if the process has none.
func firstChild(pid int) int {
	if pids, _ := children(pid); pid != 0 && len(pids) > 0 {
		return pids[0]
	}
	return 0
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

// stat is what the kernel says of a process.
type stat struct {
	name   string
	parent int
	// dead means that every thread has ended. The state alone is that of the first.
	dead bool
}

func readStat(pid int) (stat, error) {
	text, err := readSmall(unix.AT_FDCWD, fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return stat{}, err
	}
	const stateAt, parentAt, threadsAt = 0, 1, 17 // Counted from after the name, which may hold anything.
	start, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	fields := strings.Fields(string(text[end+1:]))
	if start < 0 || len(fields) <= threadsAt {
		return stat{}, unix.ESRCH
	}
	parent, err := strconv.Atoi(fields[parentAt])
	ended, threads := fields[stateAt] == "Z" || fields[stateAt] == "X", fields[threadsAt]
	return stat{strings.ToValidUTF8(string(text[start+1:end]), "?"), parent, ended && (threads == "0" || threads == "1")}, err
}

func dead(pid int) bool {
	s, err := readStat(pid)
	return s.dead || gone(err)
}
