package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
)

// killTimeout bounds the wait for processes that are stuck in the kernel.
const killTimeout = 10 * time.Second

// ErrEnded means that the program is no longer running.
var ErrEnded = errors.New("the confined program has ended")

// Process is one run of a Program. The caller starts it, once, as a child of
// this process: Path with Args and exactly Env, to each of which it may add.
// That command's standard streams and exit status are the program's.
type Process struct {
	Path      string
	Args, Env []string

	jail     *Jail
	program  Program
	policy   policy
	plan     plan
	temp     string
	listener *net.UnixListener
	sweeps   chan chan report

	// workspace is the directory that was granted. loseWorkspace closes workspaceGone.
	workspace     fs.FileInfo
	workspaceGone <-chan struct{}
	loseWorkspace func()
	// watched ends as soon as the program is to end.
	watched      context.Context
	stopWatching context.CancelFunc

	// connected is closed once control and supervisor are set.
	connected  chan struct{}
	control    *net.UnixConn
	supervisor int
	// started is closed once isolation and failure are set, and ended when everything is gone.
	started, ended chan struct{}
	isolation      Isolation
	failure        error

	mu  sync.Mutex    // held around each use of git
	git *gitdir.Guard // nil before the start and after Close
	// gitStore is where the guard keeps its copies.
	gitStore string
}

// Started waits until the program runs, and returns how it is isolated, or why
// it could not start. The command must have been started, or the Process closed.
func (p *Process) Started() (Isolation, error) {
	<-p.started
	return p.isolation, p.failure
}

// Temp is the tools' TMPDIR, at the same path inside and out. It goes when the program ends.
func (p *Process) Temp() string { return p.temp }

// PID is the started program's process ID as the host sees it, or zero once it has ended.
func (p *Process) PID() int {
	<-p.started
	return firstChild(firstChild(p.supervisor))
}

// Done is closed once the program and everything that it started are gone.
func (p *Process) Done() <-chan struct{} { return p.ended }

// Sweep kills every descendant of the program, however it detached itself, and
// names them once they are gone. It returns ErrEnded if the program is gone too.
func (p *Process) Sweep(ctx context.Context) (killed []string, err error) {
	result := make(chan report, 1)
	for sweeps := p.sweeps; ; sweeps = nil {
		select {
		case sweeps <- result:
		case swept := <-result:
			return swept.Killed, swept.err()
		case <-p.ended:
			return nil, ErrEnded
		case <-ctx.Done():
			return nil, fmt.Errorf("sweep the tools' processes: %w", context.Cause(ctx))
		}
	}
}

// Kill ends the program and all its descendants, and waits until they are gone.
func (p *Process) Kill() error {
	p.stopWatching()
	_ = p.listener.Close() // It is closed already if the supervisor has called.
	timeout := time.After(killTimeout)
	for connected := p.connected; ; connected = nil {
		select {
		case <-connected:
			_ = p.control.CloseWrite() // It fails only if the other side has gone.
		case <-p.ended:
			return nil
		case <-timeout:
			return fmt.Errorf("the tools' processes were killed but had not ended after %s", killTimeout)
		}
	}
}

// Close is Kill, after which what tools did in Git is settled. It is idempotent.
func (p *Process) Close() error {
	if err := p.Kill(); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	if p.git != nil {
		err, p.git = p.git.Close(), nil
	}
	return errors.Join(err, files.RemoveTree(p.temp))
}

// serve is the host's end of the control connection, which tools cannot reach:
// its address is gone before the program starts.
func (p *Process) serve() {
	defer close(p.ended)
	defer p.stopWatching()
	if p.control, p.supervisor = p.accept(); p.control == nil {
		p.failure = ErrEnded
		close(p.started)
		return
	}
	defer func() { _ = p.control.Close() }()
	close(p.connected)
	reports, err := p.start()
	p.failure = err
	close(p.started)
	if err != nil {
		_ = p.control.CloseWrite()
		_, _ = io.Copy(io.Discard, p.control)
		return
	}
	go p.watchWorkspace()
	var waiting chan report
	for sweeps := p.sweeps; ; {
		select {
		case waiting = <-sweeps:
			sweeps = nil
			_, _ = p.control.Write([]byte(bareRequest)) // A failure shows as the end of the reports.
		case swept, ok := <-reports:
			if !ok {
				return
			}
			waiting <- swept
			sweeps = p.sweeps
		}
	}
}

// start answers the warden's greeting with the plan, and waits for the outcome.
func (p *Process) start() (<-chan report, error) {
	isolation, listeners, err := readGreeting(p.control, p.program.Services)
	if p.isolation = isolation; err != nil {
		err = fmt.Errorf("%w before it was isolated: %w", ErrEnded, err)
	} else {
		err = p.completePlan(listeners)
	}
	if err == nil {
		err = p.sendPlan()
	}
	if err != nil {
		for _, listener := range listeners {
			_ = listener.Close()
		}
		return nil, err
	}
	reports := readMessages[report](p.control)
	outcome, ok := <-reports
	if !ok {
		return nil, ErrEnded
	}
	return reports, outcome.err()
}

// sendPlan has the warden build the sandbox at once, and run the program when that is verified.
func (p *Process) sendPlan() error {
	if err := json.MarshalWrite(p.control, p.plan); err != nil {
		return fmt.Errorf("describe the confinement: %w", err)
	}
	if p.program.Verified != nil {
		if err := p.program.Verified(); err != nil {
			return err
		}
	}
	_, _ = p.control.Write([]byte(bareRequest)) // A warden that has given up says why in its report.
	return nil
}

// accept waits for the supervisor, or returns nil after Kill. Any user can see
// an abstract address, so callers that are not this process's children are dropped.
func (p *Process) accept() (*net.UnixConn, int) {
	defer func() { _ = p.listener.Close() }()
	for {
		conn, err := p.listener.AcceptUnix()
		if err != nil {
			return nil, 0
		}
		pid, err := peerPID(conn)
		if err == nil && unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil {
			return conn, pid
		}
		_ = conn.Close()
	}
}
