package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"
)

// closeTimeout bounds the wait for processes that are stuck in the kernel.
const closeTimeout = 10 * time.Second

// ErrEnded means that the program is no longer running.
var ErrEnded = errors.New("the confined program has ended")

// Program is what a Jail runs.
type Program struct {
	// Path is the executable, which is granted by itself.
	Path string
	// Args come before any that are appended to Process.Args.
	Args []string
	// Env adds to the jail's PATH, HOME, TMPDIR and locale, and overrides them.
	Env []string
	// ReadOnly and Writable are granted beside the jail's own paths. They must
	// exist, and may lie inside the state directory but not around it.
	ReadOnly, Writable []string
	// Dir is the working directory; by default, the workspace.
	Dir string
	// Opaque runs the program from an unreadable copy, for which the kernel
	// closes its memory and descriptors to its own children. It must be a native
	// executable that does not look for files beside /proc/self/exe.
	Opaque bool
}

// Process is one run of a Program. The caller starts it, once, as a child of
// this process: Path with Args and exactly Env, to each of which it may add.
// That command's standard streams and exit status are the program's.
type Process struct {
	Path      string
	Args, Env []string

	listener *net.UnixListener
	pid      atomic.Int64
	sweeps   chan chan error
	// connected is closed once control is set, and ended when it is of no more use.
	connected, ended chan struct{}
	control          *net.UnixConn
}

// Launch prepares a run of the program. It starts nothing by itself.
func (j *Jail) Launch(program Program) (*Process, error) {
	read, err := j.policy.exact(append([]string{program.Path}, program.ReadOnly...))
	if err != nil {
		return nil, err
	}
	write, err := j.policy.exact(append([]string{j.policy.workspace, j.home, j.temp}, program.Writable...))
	if err != nil {
		return nil, err
	}
	order, err := json.Marshal(plan{
		Path: read[0], Name: program.Path, Dir: cmp.Or(program.Dir, j.policy.workspace), Opaque: program.Opaque,
		Grants: grants{Read: slices.Concat(j.read, read), Write: write, Connect: j.allowed},
	})
	if err != nil {
		return nil, fmt.Errorf("describe the confinement: %w", err)
	}
	// Whoever starts the command can pass it no descriptor, so it calls back.
	address := "@agenthost-" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	if err != nil {
		return nil, fmt.Errorf("listen for the supervisor: %w", err)
	}
	p := &Process{
		Path: "/proc/self/exe", Args: append([]string{superviseArg, address}, program.Args...), Env: slices.Concat(j.env, program.Env),
		listener: listener, sweeps: make(chan chan error), connected: make(chan struct{}), ended: make(chan struct{}),
	}
	go p.serve(order)
	return p, nil
}

// PID is the program's process ID, or zero before it has started.
func (p *Process) PID() int { return int(p.pid.Load()) }

// Done is closed once the program and everything that it started are gone.
func (p *Process) Done() <-chan struct{} { return p.ended }

// Sweep kills every descendant of the program, however it detached itself, and
// returns once they are gone. It returns ErrEnded if the program is gone too.
func (p *Process) Sweep(ctx context.Context) error {
	result := make(chan error, 1)
	for sweeps := p.sweeps; ; sweeps = nil {
		select {
		case sweeps <- result:
		case err := <-result:
			return err
		case <-p.ended:
			return ErrEnded
		case <-ctx.Done():
			return fmt.Errorf("sweep the tools' processes: %w", context.Cause(ctx))
		}
	}
}

// Close kills the program and all its descendants, and waits until they are
// gone. It is idempotent. Call it before anything that kills the started
// command: that is the supervisor, which cannot clean up after a SIGKILL.
func (p *Process) Close() error {
	_ = p.listener.Close() // It is closed already if the supervisor has called.
	timeout := time.After(closeTimeout)
	for connected := p.connected; ; connected = nil {
		select {
		case <-connected:
			_ = p.control.CloseWrite() // It fails only if the supervisor has gone.
		case <-p.ended:
			return nil
		case <-timeout:
			return fmt.Errorf("the tools' processes were killed but had not ended after %s", closeTimeout)
		}
	}
}

// serve is the host's end of the control connection, which tools cannot reach:
// its address is gone before the program starts.
func (p *Process) serve(order []byte) {
	defer close(p.ended)
	if p.control = p.accept(); p.control == nil {
		return
	}
	defer func() { _ = p.control.Close() }()
	close(p.connected)
	_, _ = p.control.Write(append(order, '\n')) // A failure shows as the end of the reports.
	reports := readMessages[report](p.control)
	started, ok := <-reports
	if !ok {
		return
	}
	p.pid.Store(int64(started.PID))
	// Should the supervisor itself be killed, the program at least goes with it.
	// The handle is a pidfd, so it cannot come to mean another process.
	if program, err := os.FindProcess(started.PID); err == nil {
		defer func() { _, _ = program.Kill(), program.Release() }()
	}
	var waiting chan error
	for sweeps := p.sweeps; ; {
		select {
		case waiting = <-sweeps:
			sweeps = nil
			_, _ = p.control.Write([]byte(sweepRequest))
		case swept, ok := <-reports:
			if !ok {
				return
			}
			waiting <- swept.err()
			sweeps = p.sweeps
		}
	}
}

// accept waits for the supervisor, or returns nil after Close. Any user can see
// an abstract address, so callers that are not this process's children are dropped.
func (p *Process) accept() *net.UnixConn {
	defer func() { _ = p.listener.Close() }()
	for {
		conn, err := p.listener.AcceptUnix()
		if err != nil {
			return nil
		}
		pid, err := peerPID(conn)
		if err == nil && unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil {
			return conn
		}
		_ = conn.Close()
	}
}
