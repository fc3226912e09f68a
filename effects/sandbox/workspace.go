package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Mounts and Landlock rules hold on to a directory, not to its path. Once the
// workspace is deleted or moved, they lead nowhere, and only a new Process can
// work in the one that is made in its place.

var errWorkspaceReplaced = errors.New("the workspace was deleted or moved")

// WorkspaceGone is closed when that is noticed, some time before Done.
func (p *Process) WorkspaceGone() <-chan struct{} { return p.workspaceGone }

// watchWorkspace ends the program as soon as its workspace has gone.
func (p *Process) watchWorkspace() {
	// Users get few of these. Without one, the next CheckWorkspace finds out.
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return
	}
	events := os.NewFile(uintptr(fd), "inotify")
	for dir := p.policy.workspace; dir != "/"; {
		dir = filepath.Dir(dir)
		_, _ = unix.InotifyAddWatch(fd, dir, unix.IN_DELETE|unix.IN_MOVED_FROM|unix.IN_MOVED_TO)
	}
	// The kernel takes about as long to close this as to end the program, so the two overlap.
	context.AfterFunc(p.watched, func() { _ = events.Close() })
	for buffer := make([]byte, 4<<10); err == nil && p.CheckWorkspace() == nil; {
		_, err = events.Read(buffer)
	}
}

// CheckWorkspace ends the program if its workspace has gone. The sandbox keeps
// that directory in use, so no other can get its inode.
func (p *Process) CheckWorkspace() error {
	if now, err := os.Stat(p.policy.workspace); err == nil && os.SameFile(now, p.workspace) {
		return nil
	}
	p.loseWorkspace()
	return errors.Join(errWorkspaceReplaced, p.Kill())
}
