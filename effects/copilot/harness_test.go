package copilot_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agenthost/agenthost/effects/copilot"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/gate/model"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	dummyKey = "ghu_dummy/0123456789abcdefghij"
	// patience bounds a wait that should end long before.
	patience = time.Minute
)

var runtimeDir string

func TestMain(m *testing.M) {
	sandbox.Init()
	copilot.PlayFaultyRuntime()
	var err error
	if runtimeDir, err = install.DefaultDir(); err == nil {
		err = errors.Join(install.Ensure(context.Background(), runtimeDir, os.Stderr), sandbox.ProtectHost())
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// rig is a runtime, a scripted model and the session between them.
type rig struct {
	testing.TB
	options copilot.Options
	gate    model.Options
	model   gated.Model
	config  native.Config

	server  *scripted.Server
	runtime *copilot.Runtime
	session gated.Session
	// cache is every increment of the log so far.
	cache []byte
}

// prepare starts the model and chooses directories. A test may then change the
// options and the configuration.
func prepare(t testing.TB, server scripted.Options) *rig {
	server.Record, server.Key = !server.SkipHistory, dummyKey
	r := &rig{TB: t, server: must.Get(scripted.Start(server))}
	t.Cleanup(r.server.Close)
	r.options.RuntimeDir, r.gate.GitHubAPI = runtimeDir, r.server.URL()
	r.options.Workspace, r.options.StateDir = t.TempDir(), t.TempDir()
	r.config.SessionID = "session-1"
	r.model = gated.Model{ID: scripted.Name, Credential: func() wire.Secret { return dummyKey }}
	if !server.Hosted {
		r.model.Provider = &wire.Provider{Type: wire.ProviderOpenAI, WireAPI: wire.APICompletions, BaseURL: r.server.BaseURL()}
	}
	return r
}

func start(t testing.TB) *rig { return prepare(t, scripted.Options{}).open() }

func (r *rig) tryOpen() (err error) {
	if r.runtime == nil {
		r.runtime = copilot.New(r.options)
		r.Cleanup(func() { r.check(r.runtime.Close()) })
	}
	r.session, err = model.New(r.runtime, r.gate).Open(r.Context(), r.model, r.config)
	r.cache = slices.Clone(r.config.Log)
	return err
}

func (r *rig) open() *rig {
	r.Helper()
	r.check(r.tryOpen())
	return r
}

// resume opens a new session from the cache.
func (r *rig) resume() {
	r.Helper()
	r.config.Log = r.cache
	r.open()
}

// sub is the same rig, reporting to a subtest.
func (r *rig) sub(t *testing.T, name string, test func()) {
	t.Run(name, func(inner *testing.T) {
		r.TB = inner
		defer func() { r.TB = t }()
		test()
	})
}

// outcome is everything that one turn gave.
type outcome struct {
	native.Result
	*guard
	err error
}

// send runs a turn, and leaves the log unread.
func (r *rig) send(prompt string, g *guard, script scripted.Script) outcome {
	r.server.SetScript(script)
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer time.AfterFunc(patience, func() { cancel(errors.New("the test ran out of patience")) }).Stop()
	g.mu.Lock()
	g.tb, g.cancel = r.TB, cancel
	g.mu.Unlock()
	result, err := r.session.Send(ctx, prompt, g)
	g.locked(func() { g.over = true })
	return outcome{result, g, err}
}

// try runs a turn and reads the log, which must be sound however the turn ended.
func (r *rig) try(prompt string, g *guard, script scripted.Script) outcome {
	r.Helper()
	o := r.send(prompt, g, script)
	gained, err := r.session.ReadLog(r.Context())
	if err != nil {
		r.Fatalf("ReadLog: %v (the turn's error: %v)", err, o.err)
	}
	r.cache = append(r.cache, gained...)
	return o
}

// ask runs a turn that must succeed. Past its steps, the model answers with the
// results of its tools.
func (r *rig) ask(prompt string, steps ...scripted.Reply) outcome {
	r.Helper()
	o := r.try(prompt, &guard{}, scripted.Steps(steps...))
	r.check(o.err)
	return o
}

// shell returns what a command printed.
func (r *rig) shell(command string) string {
	r.Helper()
	return r.ask("run it", scripted.Bash(command)).Answer
}

// stillWorks shows that the session takes another turn.
func (r *rig) stillWorks() {
	r.Helper()
	equal(r, r.ask("are you there?", scripted.Say("yes")).Answer, "yes")
}

func (r *rig) lastRequest() *scripted.Request {
	requests := r.server.Requests()
	return requests[len(requests)-1]
}

func (r *rig) path(name string) string { return filepath.Join(r.options.Workspace, name) }

func (r *rig) write(name, content string) {
	r.Helper()
	r.check(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	r.check(os.WriteFile(r.path(name), []byte(content), 0o700))
}

// read returns "" for a file that does not exist.
func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.path(name))
	return string(content)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) fails(err error, code wire.Code, detail string) {
	r.Helper()
	if wire.CodeOf(err) != code || !strings.Contains(err.Error(), detail) {
		r.Fatalf("got error %v, want %s with %q", err, code, detail)
	}
}

func (r *rig) contains(text, part string) {
	r.Helper()
	if !strings.Contains(text, part) {
		r.Errorf("%q is not in %.2000q", part, text)
	}
}

func (r *rig) lacks(text, part string) {
	r.Helper()
	if strings.Contains(text, part) {
		r.Errorf("%q is in %.2000q", part, text)
	}
}

func (r *rig) isLost() {
	r.Helper()
	select {
	case <-r.session.Lost():
	case <-time.After(patience):
		r.Fatal("the session is not lost")
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.500s, want %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// guard records what it is told, and allows whatever its functions do not refuse.
type guard struct {
	onRequest  func(ctx context.Context, nth int) error
	onTool     func(ctx context.Context, nth int) error
	onRecheck  func() error
	onProgress func(native.Progress)

	tb     testing.TB
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	over     bool
	admitted int
	calls    []native.ToolCall
	usage    []gated.Usage
	text     []byte // as a client that follows the progress would show it
	tools    []native.Progress
}

func (g *guard) locked(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.over {
		g.tb.Error("the guard was called after Send returned")
	}
	change()
}

func (g *guard) AdmitModelRequest(ctx context.Context, _ gated.Estimate) (gated.Permit, error) {
	var nth int
	g.locked(func() { g.admitted++; nth = g.admitted })
	if g.onRequest != nil {
		if err := g.onRequest(ctx, nth); err != nil {
			return gated.Permit{}, err
		}
	}
	return gated.Permit{Key: dummyKey, End: g.meter}, nil
}

func (g *guard) AdmitTool(ctx context.Context, call native.ToolCall) error {
	var nth int
	g.locked(func() { g.calls = append(g.calls, call); nth = len(g.calls) })
	if g.onTool != nil {
		return g.onTool(ctx, nth)
	}
	return nil
}

func (*guard) AdmitConnection(context.Context, native.Connection) error { return nil }

func (g *guard) Recheck(context.Context) error {
	if g.onRecheck != nil {
		return g.onRecheck()
	}
	return nil
}

func (g *guard) meter(usage *gated.Usage) {
	if usage != nil {
		g.locked(func() { g.usage = append(g.usage, *usage) })
	}
}

func (g *guard) Report(progress native.Progress) {
	g.locked(func() {
		switch progress.Kind {
		case native.TextAdded:
			g.text = append(g.text, progress.Text...)
		case native.TextWithdrawn:
			g.text = g.text[:len(g.text)-progress.Withdrawn]
		default:
			g.tools = append(g.tools, progress)
		}
	})
	if g.onProgress != nil {
		g.onProgress(progress)
	}
}

// total adds up the known counts, in the model server's terms.
func total(usage []gated.Usage) (sum scripted.Usage) {
	add := func(to, count *int64) {
		if count != nil {
			*to += *count
		}
	}
	for _, u := range usage {
		add(&sum.Input, u.InputTokens)
		add(&sum.Output, u.OutputTokens)
		add(&sum.CacheRead, u.CacheReadTokens)
		add(&sum.CacheWrite, u.CacheWriteTokens)
		add(&sum.Reasoning, u.ReasoningTokens)
		if u.NanoAIU != nil {
			sum.NanoAIU += u.NanoAIU.Rat().Num().Int64()
		}
	}
	return sum
}
