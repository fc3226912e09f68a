package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

const (
	superviseArg = "supervise-runtime"
	// exitNotStarted is what shells report for a command that they cannot run.
	exitNotStarted = 126
)

// Init takes over the process, and never returns, if it was started as the
// supervisor of a Process. Call it first in main and in TestMain.
func Init() {
	if len(os.Args) < 3 || os.Args[1] != superviseArg {
		return
	}
	status, err := supervise(os.Args[2], os.Args[3:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot supervise the runtime:", err)
		status = exitNotStarted
	}
	// Unlike os.Exit, this skips the second that the race detector waits.
	syscall.Exit(status)
}

// supervise runs the host's program and returns its exit status.
func supervise(address string, args []string) (int, error) {
	// A session of its own survives a kill of the host's process group, and
	// takes the user's terminal away from tools.
	_, err := unix.Setsid()
	if err := errors.Join(err, ProtectHost(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return 0, fmt.Errorf("detach: %w", err)
	}
	host, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return 0, fmt.Errorf("call the host: %w", err)
	}
	if pid, err := peerPID(host); err != nil || pid != os.Getppid() {
		return 0, errors.Join(errors.New("the control socket is not the parent's"), err)
	}
	exits, stops := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	signal.Notify(stops, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	requests := readMessages[plan](host)
	order, ok := <-requests
	if !ok {
		return 0, errors.New("the host has gone")
	}
	var f family
	if f.program, err = order.start(args); err != nil {
		return 0, err
	}
	// Only the program holds the streams now, so its end shows at once.
	_, _ = os.Stdin.Close(), os.Stdout.Close()
	// A host that cannot be told anything has gone, which ends requests.
	_ = json.MarshalWrite(host, report{PID: f.program})
	for serving := true; serving && !f.ended; {
		select {
		case <-exits:
			f.reap()
		case <-stops:
			serving = false
		case _, serving = <-requests:
			if !serving {
				break
			}
			var result report
			if err := f.sweep(true); err != nil {
				result.Failure = err.Error()
			}
			if !f.ended {
				_ = json.MarshalWrite(host, result)
			}
		}
	}
	err = f.sweep(false)
	return f.status, err
}

// start runs the program, confined, on the supervisor's own standard streams.
func (p plan) start(args []string) (pid int, err error) {
	path := p.Path
	if p.Opaque {
		if path, err = unreadableCopy(path); err != nil {
			return 0, fmt.Errorf("copy %s: %w", p.Path, err)
		}
	}
	err = confined(p.Grants, func() (err error) {
		pid, err = syscall.ForkExec(path, append([]string{p.Name}, args...), &syscall.ProcAttr{
			Dir: p.Dir, Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true},
		})
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("start %s in %s: %w", p.Path, p.Dir, err)
	}
	return pid, nil
}

// unreadableCopy returns a path to a copy in memory that can only be executed.
// A process that runs such a file starts out non-dumpable.
func unreadableCopy(path string) (string, error) {
	image, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	fd, err := unix.MemfdCreate("runtime", unix.MFD_CLOEXEC)
	if err != nil {
		return "", err
	}
	_, err = unix.Write(fd, image)
	return fmt.Sprintf("/proc/self/fd/%d", fd), errors.Join(err, unix.Fchmod(fd, 0o111))
}
