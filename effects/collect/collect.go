package collect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
)

// The first argument of each mode.
const (
	OutputMode    = "--build-test-output-collector-v1"
	WorkspaceMode = "--build-test-workspace-collector-v2"
	FlushMode     = "--flush-workspace"
)

const (
	envPodUID   = "AGENTWEAVER_COLLECTOR_POD_UID"
	envStateDir = "AgentHost__PrivateStateDirectory"
	envExplain  = "AGENTHOST_COLLECTOR_EXPLAIN"
)

const (
	// workTimeout bounds a collector whose volume or standard input stalls.
	workTimeout = 10 * time.Minute
	// cleanupGrace is how long cancelled work gets to remove what it made.
	cleanupGrace = time.Second
)

// failure is a code that Environment reads, and the exit status that goes with it.
type failure struct {
	code   string
	status int
}

func (f failure) Error() string { return f.code }

func (f failure) because(format string, args ...any) error {
	return fmt.Errorf("%w: %w", f, fmt.Errorf(format, args...))
}

var (
	errRequest    = failure{"collector_request_invalid", 2}
	errCapability = failure{"collector_native_capability_missing", 3}
	errRead       = failure{"collector_read_failed", 4}
	errReceipt    = failure{"collector_receipt_too_large", 4}
	errWorkspace  = failure{"collector_workspace_invalid", 4}
)

func classify(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	switch {
	case errors.Is(err, workspace.ErrNoMountID), errors.Is(err, exec.ErrNotFound):
		return errCapability
	case errors.Is(err, git.ErrRefused):
		return errRequest
	case errors.Is(err, git.ErrPatchTooLarge):
		return errWorkspace
	}
	return errRead
}

// process is what a mode gets from whoever started it.
type process struct {
	getenv func(string) string
	stdin  *os.File
	stdout *os.File
}

// Run runs the mode that args[0] names and returns the exit status. It returns
// soon after ctx ends, even if a stream is blocked; the caller should then exit.
func Run(ctx context.Context, args []string, getenv func(string) string, stdin, stdout *os.File, stderr io.Writer) int {
	if len(args) > 0 && args[0] == FlushMode {
		return flush(ctx, args[1:], stdout, stderr)
	}
	err := process{getenv, stdin, stdout}.collect(ctx, args)
	if err == nil {
		return 0
	}
	// Environment expects the code and nothing else, so the cause is on request.
	f := classify(err)
	_, _ = fmt.Fprintln(stderr, f.code)
	if getenv(envExplain) != "" {
		_, _ = fmt.Fprintln(stderr, err)
	}
	return f.status
}

func (p process) collect(ctx context.Context, args []string) error {
	podUID := p.getenv(envPodUID)
	switch {
	case !identifier.MatchString(podUID):
		return errRequest.because("%s must hold the pod's UID", envPodUID)
	case len(args) == 2 && args[0] == OutputMode:
		return bounded(ctx, func(ctx context.Context) error { return collectOutputs(ctx, args[1], podUID, p.stdout) })
	case len(args) == 2 && args[0] == WorkspaceMode:
		return p.collectWorkspace(ctx, args[1], stepPrepare, podUID)
	case len(args) == 3 && args[0] == WorkspaceMode:
		return p.collectWorkspace(ctx, args[1], step(args[2]), podUID)
	}
	return errRequest.because("usage: %s REQ, or %s REQ [prepare|capture|export|hold]", OutputMode, WorkspaceMode)
}

// bounded runs work until it ends, ctx ends or the time is up. A read or write
// that is blocked cannot be cancelled, so it is left behind.
func bounded(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(cleanupGrace):
		return context.Cause(ctx)
	}
}

func flush(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) != 1 || args[0] == "" {
		_, _ = fmt.Fprintln(stderr, "usage: agenthost", FlushMode, "DIR")
		return 2
	}
	hash, err := workspace.Flush(ctx, args[0])
	if err == nil {
		_, err = fmt.Fprintln(stdout, hash)
	}
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "agenthost:", err)
		return 1
	}
	return 0
}
