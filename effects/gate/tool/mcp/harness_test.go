package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/tool/mcp/mcptest"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/testing/must"
)

const token = "tok/planted+0123456789"

func TestMain(m *testing.M) {
	sandbox.Init()
	mcptest.Main()
	m.Run()
}

func lookup(name string) (string, bool) {
	value, set := map[string]string{"TOKEN": token, "EMPTY": "", "HOME": "/home/me"}[name]
	return value, set
}

// rig is a workspace and a conversation, whose servers can be started again.
type rig struct {
	*testing.T
	path    string
	options Options
	tools   sandbox.Options
	log     bytes.Buffer
	servers *Servers
	offer   Offer
	endTurn context.CancelFunc
}

func prepare(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func newRig(t *testing.T) *rig {
	lasting := t.TempDir()
	return &rig{
		T: t, path: filepath.Join(t.TempDir(), "mcp.json"), tools: sandbox.Options{Workspace: t.TempDir(), StateDir: t.TempDir()},
		options: Options{Dir: lasting + "/servers", ToolPins: Pins(lasting + "/tools"), CommandPins: Pins(lasting + "/commands")},
	}
}

func atEachLevel(t *testing.T, test func(*rig)) {
	t.Parallel()
	for _, level := range []sandbox.Level{sandbox.Full, sandbox.Basic} {
		t.Run(string(level), func(t *testing.T) {
			r := prepare(t)
			r.tools.Isolation = level
			test(r)
		})
	}
}

// stdio is the members of an entry that runs this binary.
var stdio = fmt.Sprintf(`"command": %q, "args": [%q]`, must.Get(os.Executable()), mcptest.Role)

// start begins a session with these servers, and its first turn.
func (r *rig) start(servers string, args ...any) *rig {
	r.Helper()
	if r.servers != nil {
		r.servers.Close()
	}
	r.write(r.path, fmt.Sprintf(`{"mcpServers": {`+servers+`}}`, args...))
	r.options.File = must.Value(Load(r.path, r.tools.Workspace, lookup))(r)
	r.servers = New(r.options, r.tools, slog.New(slog.NewTextHandler(&r.log, nil)))
	r.Cleanup(r.servers.Close)
	r.turn()
	return r
}

// turn returns what the person is told.
func (r *rig) turn() string {
	r.rest()
	var ctx context.Context
	ctx, r.endTurn = context.WithCancel(r.Context())
	r.offer = must.Get(r.servers.Offer(ctx, turnWithRoom(maxOfferedBytes)))
	return r.told()
}

// rest ends the turn, if there is one.
func (r *rig) rest() {
	if r.endTurn != nil {
		r.endTurn()
		r.servers.Rest()
	}
}

// turnWithRoom has no rules, and nobody to ask.
func turnWithRoom(room int) Turn {
	return Turn{Room: room, Waiting: func() {}, Recheck: context.Cause, Admit: func(_ context.Context, connection native.Connection) error {
		if !connection.Listed {
			return errors.New("it is not listed")
		}
		return nil
	}}
}

func (r *rig) told() (text string) {
	for _, trouble := range r.offer.Troubles {
		text += trouble.Summary + " " + trouble.Detail + "\n"
	}
	return text
}

// until takes turns until the person is told something, or with "" nothing at all.
func (r *rig) until(part string) string {
	r.Helper()
	return must.See(r, "a turn that tells "+part, func() (string, bool) {
		told := r.turn()
		return told, strings.Contains(told, part) && (part != "" || told == "")
	})
}

func (r *rig) offers(name string) bool {
	return slices.ContainsFunc(r.offer.Tools, func(t Tool) bool { return t.Name == name })
}

func (r *rig) tool(name string) Tool {
	r.Helper()
	i := slices.IndexFunc(r.offer.Tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		r.Fatalf("%s is not offered: %s", name, r.told())
	}
	return r.offer.Tools[i]
}

func (r *rig) call(name, text string) Result {
	r.Helper()
	return r.tool(name).Call(r.Context(), map[string]any{"text": text})
}

func (r *rig) gives(name, text, want string) {
	r.Helper()
	must.Equal(r, name+" "+text, r.call(name, text), Result{Text: want})
}

func (r *rig) fails(name, text string, parts ...string) Result {
	r.Helper()
	result := r.call(name, text)
	must.Equal(r, "whether "+name+" failed with "+result.Text, result.Failed, true)
	must.Contain(r, result.Text, parts...)
	return result
}

func (r *rig) acceptAll(pins Pins) {
	r.Helper()
	for _, change := range must.Value(pins.Changes())(r) {
		must.OK(r, pins.Accept(change))
	}
}

func (r *rig) write(path, content string) string {
	must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
	must.Do(os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (r *rig) inWorkspace(name string) string { return filepath.Join(r.tools.Workspace, name) }

func lacksToken(t *testing.T, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(text, "planted") {
			t.Errorf("the token is in: %s", text)
		}
	}
}
