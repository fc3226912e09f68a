// Package harness gives every end-to-end test its stack: a real host on the real
// runtime, the embedded owners, and a scripted model.
package harness

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// Stack is a stack that belongs to a test. It is closed when the test ends,
// and its hosts' log is printed if the test failed.
type Stack struct {
	*stack.Stack
	t testing.TB
}

// Option changes the options, whose Dir and Workspace are already new, empty folders.
type Option func(*stack.Options)

// Setting gives the host a variable, named without its AgentHost__ prefix.
func Setting(key, value string) Option {
	return func(o *stack.Options) { o.Settings["AgentHost__"+key] = value }
}

// After continues the session of a stack that has been closed.
func After(earlier *Stack) Option {
	return func(o *stack.Options) { o.Dir, o.Workspace = string(earlier.Dir), earlier.Workspace }
}

// Start returns a stack with a ready host. The model follows script, or
// [scripted.Demo] if that is nil, and records its requests.
func Start(t testing.TB, script scripted.Script, options ...Option) *Stack {
	t.Helper()
	s := Open(t, script, options...)
	if err := s.Replace(t.Context()); err != nil {
		t.Fatalf("starting the host: %v", err)
	}
	return s
}

// Open is like [Start], but starts no host.
func Open(t testing.TB, script scripted.Script, options ...Option) *Stack {
	t.Helper()
	binary, err := Agenthost()
	if err != nil {
		t.Fatal(err)
	}
	o := stack.Options{
		Dir: t.TempDir(), Workspace: t.TempDir(), HostBinary: binary, Settings: map[string]string{},
		Terms: terms.Terms{Model: terms.Model{Scripted: scripted.Options{Script: script, Record: true}}},
	}
	for _, option := range options {
		option(&o)
	}
	// A test that failed with a turn still held should not wait for the default drain.
	const shutdown = "AgentHost__Timeouts__Shutdown"
	o.Settings[shutdown] = cmp.Or(o.Settings[shutdown], "1s")
	opened, err := stack.Open(t.Context(), o)
	if err != nil {
		t.Fatalf("opening the stack: %v", err)
	}
	s := &Stack{opened, t}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the stack: %v", err)
		}
		// GOFLAGS=-race builds the host with the detector too, which only writes to the log.
		if o.HostLog == nil && strings.Contains(s.HostLog(), "WARNING: DATA RACE") {
			t.Error("the race detector reported a race in a host")
		}
		if t.Failed() && o.HostLog == nil {
			t.Logf("the hosts' log:\n%s", s.HostLog())
		}
	})
	return s
}

// Ask runs a turn and returns its answer. It ends the test if the turn fails.
func (s *Stack) Ask(text string) string {
	s.t.Helper()
	answer, err := s.Send(s.t.Context(), stack.Message{Text: text})
	if err != nil {
		s.t.Fatalf("sending %.80q: %v", text, err)
	}
	return answer
}

// Kill ends the current host with SIGKILL, if there is one. An owners' hook may call it.
func (s *Stack) Kill() {
	if h := s.Host(); h != nil {
		h.Kill()
	}
}

// HostLog returns all that the hosts have logged, unless [stack.Options.HostLog] sent it elsewhere.
func (s *Stack) HostLog() string {
	s.t.Helper()
	log, err := os.ReadFile(s.Dir.HostLog())
	if err != nil {
		s.t.Errorf("reading the hosts' log: %v", err)
	}
	return string(log)
}
