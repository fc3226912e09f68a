package copilot

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// process is one verified, confined runtime. It serves at most one session.
type process struct {
	client    *sdk.Client
	dirs      directories
	shim      *shim
	session   atomic.Pointer[session] // nil until one opens
	close     func() error
	jail      *sandbox.Jail
	confined  *sandbox.Process
	isolation sandbox.Isolation
}

// directories are the places that the runtime is told about.
type directories struct {
	// base is the runtime's configuration. It runs what it finds there, so
	// nothing in the sandbox may write to it, apart from sessions.
	base     string
	sessions string
	skills   string
}

// resetDirectories leaves nothing of an earlier process for the next to find.
func resetDirectories(stateDir string) (directories, error) {
	root, _, err := files.Resolve(filepath.Join(stateDir, "native"))
	if err != nil {
		return directories{}, err
	}
	base := filepath.Join(root, "base")
	d := directories{base, filepath.Join(base, "session-state"), filepath.Join(root, "skills")}
	err = files.RemoveTree(root)
	for _, dir := range []string{d.sessions, d.skills} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	return d, err
}

// startProcess sets the sandbox up while the runtime's files are verified, which takes longer.
func startProcess(ctx context.Context, options Options) (*process, error) {
	tree, err := manifest.Locate(options.RuntimeDir)
	if err != nil {
		return nil, unavailable(ctx, "verify the native runtime", err)
	}
	verified := sync.OnceValue(func() error {
		_, err := manifest.Verify(ctx, options.RuntimeDir)
		return err
	})
	go func() { _ = verified() }()
	p, err := startTree(ctx, options, tree, verified)
	if err != nil && verified() != nil {
		return nil, unavailable(ctx, "verify the native runtime", verified())
	}
	return p, err
}

// startTree runs nothing of the tree unless verified returns nil.
func startTree(ctx context.Context, options Options, tree manifest.Runtime, verified func() error) (*process, error) {
	ctx, cancel := withBudget(ctx, options.StartBudget, "answer")
	defer cancel()
	p, err := prepareProcess(options, tree, verified)
	if err != nil {
		return nil, unavailable(ctx, "prepare the native runtime", err)
	}
	if err := p.connect(ctx); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return p, nil
}

func prepareProcess(options Options, tree manifest.Runtime, verified func() error) (*process, error) {
	jail, err := sandbox.NewJail(options.Options)
	if err != nil {
		return nil, err
	}
	p := &process{jail: jail, shim: newShim()}
	if p.dirs, err = resetDirectories(options.StateDir); err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.Background())
	program := p.program(tree, verified)
	program.Services = append(program.Services, p.networkServices(running, options)...)
	if p.confined, err = jail.Launch(program); err != nil {
		stop()
		return nil, err
	}
	p.client = sdk.NewClient(&sdk.ClientOptions{
		Connection:      sdk.StdioConnection{Path: p.confined.Path, Args: p.confined.Args},
		Env:             p.confined.Env,
		Mode:            sdk.ModeEmpty,
		BaseDirectory:   p.dirs.base,
		UseLoggedInUser: new(false),
		RequestHandler:  p.requestHandler(),
	})
	p.close = sync.OnceValue(func() error {
		stop()
		// Nothing is flushed first: a log is only ever resumed from the host's copy.
		err := p.confined.Close()
		p.client.ForceStop()
		return errors.Join(err, p.shim.close())
	})
	return p, nil
}

func (p *process) program(tree manifest.Runtime, verified func() error) sandbox.Program {
	return sandbox.Program{
		Path:     tree.Launcher,
		Dir:      p.dirs.base,
		Verified: verified,
		Env: []string{
			"COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false",
			// An opaque launcher cannot look beside itself.
			"COPILOT_RUNTIME_PROVIDER_LIB=" + filepath.Join(filepath.Dir(tree.Launcher), "runtime.node"),
		},
		ReadOnly: []string{tree.Root, p.dirs.base, p.dirs.skills},
		Writable: []string{p.dirs.sessions},
		Services: []sandbox.Service{{Address: shimAddress, Serve: p.shim.serve}},
		// Otherwise a tool could write events to the SDK's connection through /proc.
		Opaque: true,
	}
}

func (p *process) connect(ctx context.Context) error {
	if err := p.client.Start(ctx); err != nil {
		_ = p.confined.Kill() // Closing reports a failure.
		if _, cause := p.confined.Started(); cause != nil && !errors.Is(cause, sandbox.ErrEnded) {
			err = cause
		}
		return unavailable(ctx, "start the native runtime", err)
	}
	var err error
	if p.isolation, err = p.confined.Started(); err != nil {
		return unavailable(ctx, "start the native runtime", err)
	}
	status, err := p.client.GetStatus(ctx)
	if err != nil {
		return unavailable(ctx, "ask the native runtime for its version", err)
	}
	if status.Version != manifest.RuntimeVersion {
		return wire.Errorf(wire.CodeNativeVersionMismatch, "the native runtime is version %q, not %s", status.Version, manifest.RuntimeVersion)
	}
	return nil
}

// answers reports whether a process that has waited is still of use.
func (p *process) answers(ctx context.Context, budget time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	_, err := p.client.GetStatus(ctx)
	return err == nil && p.confined.CheckWorkspace() == nil
}

func (p *process) requestHandler() *sdk.CopilotRequestHandler {
	return &sdk.CopilotRequestHandler{Transport: p, OpenWebSocket: refuseWebSocket}
}

// RoundTrip gets every HTTP request that the runtime hands to the SDK.
func (p *process) RoundTrip(request *http.Request) (*http.Response, error) {
	if s := p.session.Load(); s != nil {
		return s.serve(request)
	}
	return refusal(), nil
}

// refuseWebSocket closes the one route to a model that would avoid the gate.
func refuseWebSocket(*sdk.CopilotRequestContext) (sdk.CopilotWebSocketHandler, error) {
	return nil, errors.New("the host allows no WebSocket")
}
