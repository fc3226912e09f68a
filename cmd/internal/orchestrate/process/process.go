package process

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/owners"
)

// The descriptors that a host inherits.
const (
	ListenFD = 3
	ParentFD = 4
)

// logGrace bounds the wait for the last of a dead host's log, which a child of it may hold open.
const logGrace = 2 * time.Second

// stopTimeout is for a host that hangs. It has shorter deadlines of its own.
const stopTimeout = 2 * time.Minute

// Process is a running `agenthost serve`, and an [orchestrate.Sandbox].
type Process struct {
	PID int
	URL string
	// StateDir is its private state folder, which starts with nothing of an earlier host.
	StateDir string

	launcher *Launcher
	cmd      *exec.Cmd
	// exited is closed once the process is reaped; failure then says how it ended.
	exited  chan struct{}
	failure error
}

// start hands the listener to a new host, so that a caller can connect
// at once and need not poll. The host stops when this process ends, however it ends.
func (p *Process) start(options Options, listener *net.TCPListener) error {
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer watched.Close()

	last := tail{log: options.Log}
	cmd := exec.Command(options.Binary, "serve")
	cmd.Env, cmd.ExtraFiles, cmd.WaitDelay = options.Environment(p.URL, p.StateDir), []*os.File{socket, watched}, logGrace
	// The host reads appsettings.json where it starts, or else beside its executable. It is to have no settings but ours.
	cmd.Dir = p.StateDir
	if err := os.WriteFile(filepath.Join(p.StateDir, "appsettings.json"), []byte("{}"), 0o600); err != nil {
		return errors.Join(err, lifeline.Close())
	}
	cmd.Stdout, cmd.Stderr = &last, &last
	// In a session of its own, the host gets no Ctrl-C and its tools have no terminal to type into.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return errors.Join(fmt.Errorf("starting the host: %w", err), lifeline.Close())
	}
	p.cmd, p.PID = cmd, cmd.Process.Pid
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome.
		_ = lifeline.Close()
		p.failure = fmt.Errorf("%w (%s)", orchestrate.ErrHostExited, cmd.ProcessState)
		if cmd.ProcessState.ExitCode() > 0 {
			p.failure = fmt.Errorf("%w: %w", p.failure, orchestrate.Farewell(string(last.text)))
		}
	}()
	return nil
}

func (p *Process) String() string { return strconv.Itoa(p.PID) }

// Origin implements [orchestrate.Sandbox].
func (p *Process) Origin() string { return p.URL }

// Observed is zero, since a process has no sandbox that could be observed from outside.
func (*Process) Observed() owners.Observation { return owners.Observation{} }

// Exited implements [orchestrate.Sandbox].
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait implements [orchestrate.Sandbox].
func (p *Process) Wait() error {
	<-p.exited
	return p.failure
}

// ExitCode waits for the process to end. It gives -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL, and returns once the process has ended.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // It fails only if the process has ended already.
	<-p.exited
}

// Stop sends SIGTERM, and returns once the process has ended.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM) // As in Kill.
	_ = p.Signal(syscall.SIGCONT) // A frozen host could not obey.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// tail passes a log on and keeps its end, where a host that gives up says why.
// It needs no lock: [exec.Cmd] writes from one goroutine, which has ended when Wait returns.
type tail struct {
	log  io.Writer
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4 << 10
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	_, _ = t.log.Write(p) // An error from here would close the pipe, and lose all later lines too.
	return len(p), nil
}
