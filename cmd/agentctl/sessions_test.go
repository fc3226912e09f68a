package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// latest NAME exports the ID of the latest conversation in $D.
func latest(ts *testscript.TestScript, _ bool, args []string) {
	var list []listed
	ts.Check(ts.Exec("agentctl", "sessions", "--json", "--dir", ts.Getenv("D")))
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &list))
	ts.Setenv(args[0], list[0].ID)
}

// record makes a conversation that has only a record.
func record(t testing.TB, c stack.Conversation, settings map[string][]string) {
	must.OK(t, os.MkdirAll(string(c.Dir), 0o700))
	must.OK(t, stack.Publish(c.Dir.File("conversation.json"), stack.Record{
		Version: 1, ID: c.ID, Used: time.Now(), Settings: settings, Summary: &owners.Summary{Turns: 1, Title: "hello"},
	}))
}

func TestALaterStackOfOneProcessKeepsItsSettings(t *testing.T) {
	home := t.TempDir()
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, "none"))
	c := stack.Home(home).New()
	record(t, c, map[string][]string{"model-url": {"http://127.0.0.1:1"}, "model": {"old"}, "model-family": {"gpt-5"}, "max-tool-calls": {"7"}})
	parsed, _, err := parse([]string{"chat", "--dir", home, "--env", "A=secret"}, &console{io.Discard, io.Discard}, nil)
	must.OK(t, err)
	command, _ := selected[stackCommand](parsed)
	describe := func(f *stackFlags) string {
		return fmt.Sprintf("%s %s/%s %v %d same:%t", f.ModelURL, f.Model, f.ModelFamily, f.Env, *f.MaxToolCalls, must.Value(f.dir())(t) == c.Dir)
	}
	record(t, stack.Home(home).New(), nil) // Another terminal's is the latest now.

	other := must.Value(command.flags().next("--model", "new"))(t)
	must.Equal(t, "after a change of model", describe(other), "http://127.0.0.1:1 new/ [A=secret] 7 same:true")
	must.Equal(t, "in a new conversation", describe(must.Value(other.next("--new"))(t)), "http://127.0.0.1:1 new/ [A=secret] 7 same:false")
	if _, err := other.next("--model-url", "http://127.0.0.1:2"); err == nil {
		t.Error("another provider got the old one's model")
	}
}

func BenchmarkListing1000Conversations(b *testing.B) {
	home := b.TempDir()
	for range 1000 {
		record(b, stack.Home(home).New(), nil)
	}
	for b.Loop() {
		must.Equal(b, "the exit status", execute([]string{"sessions", "--dir", home}, &console{io.Discard, os.Stderr}), 0)
	}
}
