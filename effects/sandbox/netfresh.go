package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// maxFreshSockets is how many sockets may be made between one and its connect.
const maxFreshSockets = 256

// freshSockets are the broker's copies of sockets that tools have not used yet.
// Connecting the copy connects the tool's own, which so keeps its options and its
// place in an epoll set. A copy also keeps its socket open, so it goes at the first use.
type freshSockets struct {
	mu   sync.Mutex
	kept []freshSocket // oldest first
}

type freshSocket struct {
	fd       int
	dev, ino uint64
}

// keep takes the descriptor over.
func (f *freshSockets) keep(socket int) {
	var stat unix.Stat_t
	_ = unix.Fstat(socket, &stat) // Without an inode it is never found, and is closed in its turn.
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.kept) == maxFreshSockets {
		_ = unix.Close(f.kept[0].fd)
		f.kept = slices.Delete(f.kept, 0, 1)
	}
	f.kept = append(f.kept, freshSocket{socket, stat.Dev, stat.Ino})
}

// take hands over the copy of a call's socket. The error is fs.ErrPermission if the caller's descriptors cannot be seen.
func (f *freshSockets) take(c brokeredCall) (int, error) {
	var stat unix.Stat_t
	if err := unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", c.thread, uint32(c.args[0])), &stat); err != nil {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.kept, func(s freshSocket) bool { return s.dev == stat.Dev && s.ino == stat.Ino })
	if i < 0 {
		return 0, fs.ErrNotExist
	}
	socket := f.kept[i].fd
	f.kept = slices.Delete(f.kept, i, i+1)
	return socket, nil
}

// release closes the copy of a call's socket, or all copies if it cannot tell which that is.
func (f *freshSockets) release(c brokeredCall) {
	switch socket, err := f.take(c); {
	case err == nil:
		_ = unix.Close(socket)
	case errors.Is(err, fs.ErrPermission):
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, s := range f.kept {
			_ = unix.Close(s.fd)
		}
		f.kept = nil
	}
}
