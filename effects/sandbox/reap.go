package sandbox

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Reap does the duty of PID 1 until ctx ends: it collects the orphans that the
// kernel hands over, such as those of "kubectl exec". In any other process it
// returns at once. The orphans of tools never get here; the warden has them.
func Reap(ctx context.Context) {
	if os.Getpid() == 1 {
		reapOrphans(ctx, time.Second)
	}
}

// reapOrphans collects only the dead that nobody has claimed within the grace
// period, so that it takes no exit status away from an exec.Cmd.
func reapOrphans(ctx context.Context, grace time.Duration) {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	defer signal.Stop(exits)
	for {
		pids, _ := children(os.Getpid()) // The next exit brings another try.
		zombies := slices.DeleteFunc(pids, func(pid int) bool { return !dead(pid) })
		select {
		case <-time.After(grace):
		case <-ctx.Done():
			return
		}
		for _, pid := range zombies {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // It fails if it was claimed.
		}
		select {
		case <-exits:
		case <-ctx.Done():
			return
		}
	}
}
