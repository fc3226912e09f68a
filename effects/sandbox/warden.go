package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

// The descriptors that the warden gets from the supervisor.
const (
	hostFD     = 3
	lifelineFD = 4
)

var errHostGone = errors.New("the host has refused or gone")

// ward sets up the isolation, runs the host's program in it, and returns the
// program's exit status once nothing that it started is left.
func ward(s setup, args []string) (int, error) {
	host, lifeline := os.NewFile(hostFD, "host"), os.NewFile(lifelineFD, "lifeline")
	isolation, err := s.isolate()
	var b *broker
	if s.ClosedNetwork && isolation.Level == Basic {
		b = &broker{}
	}
	if err == nil {
		err = s.greet(host, isolation, b)
	}
	if err != nil {
		_, err = io.WriteString(lifeline, err.Error())
		return exitNotStarted, err
	}
	exits, stops := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	signal.Notify(stops, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		stops <- unix.SIGHUP
	}()
	requests := readMessages[plan](host)
	order, ok := <-requests
	if !ok {
		return 0, errHostGone
	}
	order.broker = b
	var f family
	f.program, err = order.start(s, args, requests)
	// A host that cannot be told anything has gone, which ends requests.
	_ = json.MarshalWrite(host, newReport(nil, err))
	if err != nil {
		return 0, err
	}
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
			if result := newReport(f.sweep(true)); !f.ended {
				_ = json.MarshalWrite(host, result)
			}
		}
	}
	_, err = f.sweep(false)
	return f.status, err
}

// isolate does everything on which the choice of a level depends.
func (s setup) isolate() (Isolation, error) {
	isolation := Isolation{Level: Basic, Obstacle: s.Obstacle}
	switch {
	case s.Namespaces:
		if err := s.enterNamespaces(); err != nil {
			return isolation, err
		}
		isolation.Level = Full
	case landlockABI() < minABI:
		isolation.Level = Unconfined
	}
	return isolation, detach()
}

// start runs the program, confined, on the warden's own standard streams, at the next request.
func (p plan) start(s setup, args []string, requests <-chan plan) (pid int, err error) {
	if s.Namespaces {
		if p.Grants, err = p.furnishRoot(); err != nil {
			return 0, fmt.Errorf("build the tools' file system: %w", err)
		}
	}
	if _, ok := <-requests; !ok {
		return 0, errHostGone
	}
	path := p.Path
	if p.Opaque {
		if path, err = unreadableCopy(path); err != nil {
			return 0, fmt.Errorf("copy %s: %w", p.Path, err)
		}
	}
	env := mergeEnv(append(p.Env, os.Environ()...))
	if err = os.Chdir(p.Dir); err == nil {
		err = p.confined(s, func() (err error) {
			pid, err = syscall.ForkExec(path, slices.Concat([]string{p.Name}, p.Args, args), &syscall.ProcAttr{
				Env: env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true},
			})
			return err
		})
	}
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
