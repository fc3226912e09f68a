package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox"
)

const (
	// keptOutputBytes is far more than is shown, so that a token which the cut divides is not.
	keptOutputBytes  = 32 << 10
	shownOutputBytes = 800
	maxRefusalsKept  = 8
)

// printed comes between a failure and the server's output.
const printed = ". It printed:\n"

// quietNPM keeps npm from writing its command line to disk, and from asking the registry about itself.
var quietNPM = []string{"npm_config_logs_max=0", "npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fund=false"}

// local is a server on stdio, in a sandbox of its own. It is the netgate.Admitter of that.
type local struct {
	*entry
	*site
	confined *sandbox.Process
	cmd      *exec.Cmd
	stdin    io.WriteCloser
	messages *io.PipeReader
	// exited is closed once all of its output has been read.
	exited   chan struct{}
	stopGate context.CancelFunc

	mu sync.Mutex
	// output is the end of what it printed beside its messages.
	output []byte
	// refused lists what allowNet lacked.
	refused []string
}

func (s *server) spawn() (*local, error) {
	options, err := s.tools.Apart(
		filepath.Join(s.tools.StateDir, "mcp-running", s.name), filepath.Join(s.Dir, s.name), s.File.writable())
	if err != nil {
		return nil, err
	}
	line := s.commandLine()
	options.AllowRead = slices.Concat(s.allowRead, named(append(line, s.cwd)))
	options.AllowWrite, options.Env = s.allowWrite, slices.Concat(quietNPM, s.env)
	jail, err := sandbox.NewJail(options)
	if err != nil {
		return nil, err
	}
	program := sandbox.Program{Args: line[1:], Dir: s.cwd, ReadOnly: projects(jail, s.code())}
	if program.Path, err = jail.LookPath(line[0]); err != nil {
		if strings.Contains(s.command, " ") {
			err = fmt.Errorf(`%w; "command" is the program alone, and the rest goes in "args"`, err)
		}
		return nil, err
	}
	l := &local{entry: s.entry, site: s.site, exited: make(chan struct{})}
	if slices.ContainsFunc(line, s.secrets.in) {
		program.NeedsFull = errors.New(`without full isolation, tools could read the variable in its "args"; give that in "env"`)
	}
	var running context.Context
	running, l.stopGate = context.WithCancel(context.Background())
	program.Services = netgate.New(netgate.Options{Allow: s.allowNet, Admitter: l}).Services(running)
	if l.confined, err = jail.Launch(program); err != nil {
		l.stopGate()
		return nil, err
	}
	if err := l.start(); err != nil {
		l.stopGate()
		return nil, errors.Join(err, l.confined.Close())
	}
	return l, nil
}

func (l *local) start() (err error) {
	stdout, end, err := os.Pipe()
	if err != nil {
		return err
	}
	l.cmd = exec.Command(l.confined.Path, l.confined.Args...)
	l.cmd.Env, l.cmd.Stdout, l.cmd.Stderr = l.confined.Env, end, l
	if l.stdin, err = l.cmd.StdinPipe(); err == nil {
		err = l.cmd.Start()
	}
	if _ = end.Close(); err != nil {
		return errors.Join(err, stdout.Close())
	}
	var messages *io.PipeWriter
	l.messages, messages = io.Pipe()
	go func() {
		defer close(l.exited)
		messages.CloseWithError(l.sift(stdout, messages))
		_, _ = stdout.Close(), l.cmd.Wait() // ProcessState has the outcome.
	}()
	return nil
}

// sift passes messages on. Servers and their launchers print other lines too, which would end the SDK's connection.
func (l *local) sift(stdout io.Reader, messages io.Writer) error {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		line, to := bytes.TrimSpace(lines.Bytes()), io.Writer(l)
		if bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			to = messages
		}
		_, _ = (&net.Buffers{line, []byte("\n")}).WriteTo(to) // After the connection has ended, the rest is dropped.
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errMessageTooLarge
	}
	return lines.Err()
}

// Write takes what the server prints.
func (l *local) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.output = append(l.output, p...)
	l.output = l.output[max(0, len(l.output)-keptOutputBytes):]
	return len(p), nil
}

func (l *local) transport() sdk.Transport {
	return &sdk.IOTransport{Reader: l.messages, Writer: l.stdin, MaxLineLength: -1}
}

func (l *local) close() {
	_, _ = l.stdin.Close(), l.messages.Close() // The SDK may have closed them.
	select {
	case <-l.exited:
	case <-time.After(farewell):
	}
	l.stopGate()
	if l.confined.Close() == nil {
		<-l.exited
	}
}

// Admit implements netgate.Admitter. The connection may outlast its turn, since servers keep pools of them.
func (l *local) Admit(ctx context.Context, request netgate.Request) (context.Context, error) {
	return ctx, l.admit(ctx, native.Connection{To: request.To, Barred: request.Barred, Server: l.name, Listed: request.Listed})
}

// Refused implements netgate.Admitter.
func (l *local) Refused(refusal *netgate.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if missing := refusal.Allow; missing != "" && len(l.refused) < maxRefusalsKept && !slices.Contains(l.refused, missing) {
		l.refused = append(l.refused, missing)
	}
}

func (l *local) diagnose(failure error) error {
	if _, err := l.confined.Started(); err != nil && !errors.Is(err, sandbox.ErrEnded) {
		return err
	}
	select {
	case <-l.exited:
		if isHangUp(failure) {
			failure = fmt.Errorf("it ended with status %d", l.cmd.ProcessState.ExitCode())
		}
	default:
	}
	l.mu.Lock()
	output := strings.TrimSpace(l.secrets.redact(string(l.output)))
	l.mu.Unlock()
	if advice := l.advice(output); advice != "" {
		failure = fmt.Errorf("%w. %s", failure, strings.TrimSuffix(advice, "."))
	}
	if len(output) > shownOutputBytes {
		output = "…" + strings.ToValidUTF8(output[len(output)-shownOutputBytes:], "")
	}
	if output != "" {
		failure = fmt.Errorf("%w%s%s", failure, printed, output)
	}
	return failure
}

// isHangUp reports whether a failure says no more than that the pipes have closed.
func isHangUp(failure error) bool {
	hangUps := []error{io.EOF, syscall.EPIPE, os.ErrClosed, context.Canceled, sdk.ErrConnectionClosed}
	return slices.ContainsFunc(hangUps, func(err error) bool { return errors.Is(failure, err) })
}

// How programs word what the sandbox does to them.
var (
	fileTrouble    = regexp.MustCompile(`(?i)EACCES|EROFS|EPERM|ENOENT|permission denied|read-only file|no such file|not permitted|cannot find (module|package)|no module named|not accessible`)
	networkTrouble = regexp.MustCompile(`(?i)EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED|fetch failed|name resolution|network is unreachable|connection refused`)
)

func (l *local) advice(failure string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch refused := l.refused; {
	case refused != nil:
		l.refused = nil
		return fmt.Sprintf(`Its sandbox refused a connection; to allow it, add "allowNet": ["%s"] to its entry in the MCP file.`, strings.Join(refused, `", "`))
	case strings.Contains(strings.ToLower(failure), "docker daemon"):
		return `Docker needs the daemon's socket in "allowRead" in its entry in the MCP file, which puts the server outside any sandbox.`
	case networkTrouble.MatchString(failure):
		return `Its sandbox reaches only what "allowNet" lists in its entry in the MCP file, and other machines only through the proxy in HTTPS_PROXY.`
	case fileTrouble.MatchString(failure):
		return `Its sandbox has only the paths in its command, to read; to open more, add "allowRead" or "allowWrite" to its entry in the MCP file.`
	}
	return ""
}
