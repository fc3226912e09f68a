package stack

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// The descriptors that a host inherits.
const (
	listenFD = 3
	parentFD = 4
)

// logGrace bounds the wait for the last of a dead host's log, which a child of it may hold open.
const logGrace = 2 * time.Second

// FindHost returns the agenthost beside this program, or else the one on PATH.
func FindHost() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, name := range []string{filepath.Join(filepath.Dir(self), "agenthost"), "agenthost"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("agenthost is neither in %s nor on PATH; install it with `go install ./cmd/agenthost`", filepath.Dir(self))
}

// process is a running `agenthost serve`.
type process struct {
	cmd *exec.Cmd
	// exited is closed once the process is reaped; failure then says how it ended.
	exited  chan struct{}
	failure error
}

// startProcess hands the listener to a new host, so that a caller can connect
// at once and need not poll. The host stops when this process ends, however it ends.
func startProcess(binary, dir string, env []string, listener *net.TCPListener, log io.Writer) (*process, error) {
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()

	var last tail
	cmd := exec.Command(binary, "serve")
	cmd.Env, cmd.ExtraFiles, cmd.WaitDelay = env, []*os.File{socket, watched}, logGrace
	// The host reads appsettings.json where it starts, so that must never be a folder that a repository or a tool can fill.
	cmd.Dir = dir
	cmd.Stdout = io.MultiWriter(&last, log)
	cmd.Stderr = cmd.Stdout
	// In a session of its own, the host gets no Ctrl-C and its tools have no terminal to type into.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the host: %w", err), lifeline.Close())
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState has the outcome.
		_ = lifeline.Close()
		p.failure = fmt.Errorf("%w (%s)", ErrHostExited, cmd.ProcessState)
		if cmd.ProcessState.ExitCode() > 0 {
			p.failure = fmt.Errorf("%w: %w", p.failure, last.farewell())
		}
	}()
	return p, nil
}

// tail keeps the end of a log, where a host that gives up says why.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

// farewell returns the message that the host ended with, under its code if it has one, or else its last line.
func (t *tail) farewell() error {
	const prefix = "\nagenthost: "
	t.mu.Lock()
	defer t.mu.Unlock()
	text := "\n" + strings.TrimSpace(string(t.text))
	start := strings.LastIndex(text, prefix)
	if start < 0 {
		return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
	}
	message := text[start+len(prefix):]
	if code, detail, _ := strings.Cut(message, ": "); slices.Contains(wire.Codes(), wire.Code(code)) {
		return &wire.Error{Code: wire.Code(code), Detail: detail}
	}
	return errors.New(message)
}
