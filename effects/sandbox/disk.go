package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// The host's records share a disk with what tools write, and no ordinary user can
// set a quota. So a turn is stopped when space runs low, and because one call can
// take all of it at once, the host holds a reserve that it then gives back.
const (
	diskFloor    = 256 << 20
	diskReserve  = 16 << 20
	diskInterval = 50 * time.Millisecond
)

// DiskWatch guards the disk of the state directory for one turn.
type DiskWatch struct {
	dir   string
	floor space
	// stop ends the watching, and stopped confirms it.
	stop, stopped chan struct{}
}

// space is what is free on a disk.
type space struct{ bytes, files uint64 }

func freeSpace(dir string) (space, error) {
	var system unix.Statfs_t
	err := unix.Statfs(dir, &system)
	return space{system.Bavail * uint64(system.Bsize), system.Ffree}, err
}

// WatchDisk calls low, once, if space runs low or the directory goes before Close. A disk that is low
// already may lose half of what it has, so that a turn can still clean it up.
func (j *Jail) WatchDisk(low func(error)) *DiskWatch {
	const fileFloor = 1000
	w := &DiskWatch{dir: j.policy.state, stop: make(chan struct{}), stopped: make(chan struct{})}
	free, _ := freeSpace(w.dir) // The first check reports it.
	w.floor = space{min(diskFloor, free.bytes/2), min(fileFloor, free.files/2)}
	if free.bytes > 4*diskReserve {
		w.reserve()
	}
	go func() {
		defer close(w.stopped)
		ticker := time.NewTicker(diskInterval)
		defer ticker.Stop()
		for {
			select {
			case <-w.stop:
				return
			case <-ticker.C:
			}
			if err := w.check(); err != nil {
				low(err)
				return
			}
		}
	}()
	return w
}

// Close gives the reserve back if space is low. Call it once the tools are dead.
func (w *DiskWatch) Close() error {
	close(w.stop)
	<-w.stopped
	err := w.check()
	if err != nil {
		_ = os.Remove(w.reservePath()) // There may have been no room for one.
	}
	return err
}

func (w *DiskWatch) check() error {
	free, err := freeSpace(w.dir)
	if err != nil {
		return fmt.Errorf("the host has lost its state directory %s: %w", w.dir, err)
	}
	if free.bytes < w.floor.bytes || free.files < w.floor.files {
		return fmt.Errorf("the disk of %s is nearly full: there is room for %d MiB and %d more files", w.dir, free.bytes>>20, free.files)
	}
	return nil
}

func (w *DiskWatch) reservePath() string { return filepath.Join(w.dir, "reserve") }

// reserve does nothing if the reserve is held already, or if this file system cannot set space aside.
func (w *DiskWatch) reserve() {
	if file, err := os.OpenFile(w.reservePath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = errors.Join(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, diskReserve), file.Close())
	}
}
