package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
)

const (
	self = "/proc/self/exe"
	// Either role is followed by the host's address, a setup and the program's arguments.
	supervisorRole, wardenRole = "supervise-runtime", "confine-runtime"
	// exitNotStarted is what shells report for a command that they cannot run.
	exitNotStarted = 126
)

// Init takes over the process, and never returns, if it was started as the
// supervisor or the warden of a Process. Call it first in main and in TestMain.
func Init() {
	if len(os.Args) < 4 || os.Args[1] != supervisorRole && os.Args[1] != wardenRole {
		return
	}
	var s setup
	status, err := 0, json.Unmarshal([]byte(os.Args[3]), &s)
	switch {
	case err != nil:
	case os.Args[1] == supervisorRole:
		status, err = supervise(os.Args[2], s, os.Args[4:])
	default:
		status, err = ward(s, os.Args[4:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot supervise the runtime:", err)
		status = exitNotStarted
	}
	// Unlike os.Exit, this skips the second that the race detector waits.
	syscall.Exit(status)
}

// detach makes this process the guardian of all that it starts. A session of its
// own survives a kill of its parent's group, and takes the user's terminal away.
func detach() error {
	_, err := unix.Setsid()
	if err := errors.Join(err, ProtectHost(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
		return fmt.Errorf("detach: %w", err)
	}
	return nil
}

// supervise runs a warden at the best level that works, and returns its exit status.
func supervise(address string, s setup, args []string) (int, error) {
	if err := detach(); err != nil {
		return 0, err
	}
	hostPID := os.Getppid()
	host, err := callHost(address)
	if err != nil {
		return 0, errors.Join(err, os.Remove(s.Temp))
	}
	// The host takes the end of the connection to mean that everything is gone.
	defer func() { _, _ = files.RemoveTree(s.Temp), host.Close() }()
	status, err := runWarden(host, s, args)
	if err != nil && s.Namespaces {
		s.Namespaces, s.Obstacle = false, err.Error()
		status, err = runWarden(host, s, args)
	}
	if err != nil {
		return 0, err
	}
	// A warden that was killed has left its family here.
	if _, err = new(family).sweep(false); err != nil {
		return status, err
	}
	recordChanges := checkpoint.Store(s.CheckpointDir).MarkEnd(hostPID)
	// After a failure, the next start tries again and tells the person.
	_ = gitdir.Recover(s.Workspace, s.GitStore, hostPID)
	recordChanges()
	return status, nil
}

func callHost(address string) (*os.File, error) {
	host, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, fmt.Errorf("call the host: %w", err)
	}
	defer func() { _ = host.Close() }()
	if pid, err := peerPID(host); err != nil || pid != os.Getppid() {
		return nil, errors.Join(errors.New("the control socket is not the parent's"), err)
	}
	return host.File()
}

// runWarden waits for a warden to end. After an error it has not greeted the host.
func runWarden(host *os.File, s setup, args []string) (int, error) {
	order, err := json.Marshal(s)
	if err != nil {
		return 0, err
	}
	// The warden says here why it gave up, and learns here of this process's end.
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	lifeline := os.NewFile(uintptr(pair[0]), "lifeline")
	defer func() { _ = lifeline.Close() }()
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2, hostFD: host.Fd(), lifelineFD: uintptr(pair[1])}}
	if s.Namespaces {
		attributes.Sys = s.namespaces()
	}
	pid, err := syscall.ForkExec(self, append([]string{self, wardenRole, "-", string(order)}, args...), attributes)
	_ = unix.Close(pair[1])
	if err != nil {
		return 0, os.NewSyscallError("clone", err)
	}
	obstacle, _ := io.ReadAll(lifeline) // It ends when the warden does.
	var status unix.WaitStatus
	if _, err := unix.Wait4(pid, &status, 0, nil); err != nil || len(obstacle) == 0 {
		return exitStatus(status), nil
	}
	return 0, errors.New(string(obstacle))
}
