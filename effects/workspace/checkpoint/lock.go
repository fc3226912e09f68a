package checkpoint

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/await"
)

// ErrBusy means that a turn is running, in this conversation or in another on the same workspace.
var ErrBusy = errors.New("a turn is running in the workspace; try again when it has ended")

const lockPause = 20 * time.Millisecond

// talking is locked through each turn, and writing from its first snapshot to its second.
// So is the workspace itself, on which conversations agree that have no state in common.
func (s Store) talking() string { return s.path() }
func (s Store) writing() string { return s.path(keptName) }

// locks are held until they are released, or the process dies.
type locks []*os.File

// tryLock takes all the folders, or none and fails with [ErrBusy].
//
// The lock is not flock's, which a tool may want on the workspace for its own ends. A folder
// can only be locked for reading, so each taker does that, and gives way if it then finds another.
func tryLock(dirs ...string) (held locks, _ error) {
	for _, dir := range dirs {
		file, err := os.OpenFile(dir, unix.O_DIRECTORY, 0)
		if err == nil {
			held = append(held, file)
			mine, rival := unix.Flock_t{Type: unix.F_RDLCK}, unix.Flock_t{Type: unix.F_WRLCK}
			err = errors.Join(unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &mine), unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &rival))
			if err == nil && rival.Type != unix.F_UNLCK {
				err = ErrBusy
			}
		}
		if err != nil {
			held.release()
			return nil, err
		}
	}
	return held, nil
}

// lock is tryLock that tries again until ctx ends.
func lock(ctx context.Context, dirs ...string) (locks, error) {
	for {
		held, err := tryLock(dirs...)
		// Two that gave way to each other must not come back together.
		if !errors.Is(err, ErrBusy) || await.For(ctx, rand.N(lockPause)) != nil {
			return held, err
		}
	}
}

func (held locks) release() {
	for _, file := range held {
		// Closing is not enough while a child that is being started shares the descriptor.
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		_ = file.Close()
	}
}
