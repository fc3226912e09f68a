package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

const modelKey = "sk-dummy-key"

// TestScripts runs the built binaries. Each script starts in the workspace $WORK/ws,
// and has a provider at $MODEL that follows the demo and demands $KEY.
func TestScripts(t *testing.T) {
	agentctl, errCtl := harness.Agentctl()
	agenthost, errHost := harness.Agenthost()
	agentfleet, errFleet := harness.Agentfleet()
	runtimeDir, errDir := install.DefaultDir()
	if err := errors.Join(errCtl, errHost, errFleet, errDir, install.Ensure(t.Context(), runtimeDir, os.Stderr)); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			provider, err := scripted.Start(scripted.Options{Key: modelKey, Script: script, Record: true})
			if err != nil {
				return err
			}
			env.Defer(provider.Close)
			env.Values[providerKey{}] = provider
			env.Cd = filepath.Join(env.WorkDir, "ws")
			env.Setenv("PATH", strings.Join([]string{filepath.Dir(agentctl), filepath.Dir(agenthost), filepath.Dir(agentfleet), env.Getenv("PATH")}, ":"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("D", filepath.Join(env.WorkDir, "state"))
			env.Setenv("MODEL", provider.BaseURL())
			env.Setenv("KEY", modelKey)
			env.Setenv(install.EnvDir, runtimeDir)
			return os.MkdirAll(env.Cd, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "eventually": eventually, "newhost": newHost, "message": message, "calls": calls, "lastcall": lastCall,
			"latest": latest, "jsonlines": jsonLines, "oldkernel": oldKernel, "disk": disk, "signin": signIn, "export": export,
		},
	})
}

type providerKey struct{}

func provider(ts *testscript.TestScript) *scripted.Server {
	return ts.Value(providerKey{}).(*scripted.Server)
}

func script(r *scripted.Request) scripted.Reply {
	if r.Prompt == "paint" {
		return scripted.Say("\x1b[31mred\u009b")
	}
	return scripted.Demo(r)
}

// exits CODE COMMAND... runs a command that must fail with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
	if strings.Contains(ts.ReadFile("stderr"), "\ngoroutine ") { // Its status is 2, like that of bad usage.
		ts.Fatalf("it panicked")
	}
}

// eventually COMMAND... repeats a command until it succeeds.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, func() error { return ts.Exec(args[0], args[1:]...) })
}

func poll(ts *testscript.TestScript, try func() error) {
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up: %v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// devFile is dev.json as a stranger's program reads it.
type devFile struct {
	URL       string         `json:"url"`
	CAFile    string         `json:"caFile"`
	Token     string         `json:"token"`
	HostPID   int            `json:"hostPid"`
	ContextID string         `json:"contextId"`
	Proof     jsontext.Value `json:"proof"`
}

// newhost waits until $D/dev.json names another host than $PID, and exports its members.
func newHost(ts *testscript.TestScript, _ bool, _ []string) {
	var dev devFile
	poll(ts, func() error {
		text, err := os.ReadFile(filepath.Join(ts.Getenv("D"), "dev.json"))
		if err != nil {
			return err
		}
		ts.Check(json.Unmarshal(text, &dev, json.RejectUnknownMembers(true)))
		if strconv.Itoa(dev.HostPID) == ts.Getenv("PID") {
			return errors.New("dev.json still names the old host")
		}
		return nil
	})
	for name, value := range map[string]string{
		"URL": dev.URL, "CA": dev.CAFile, "TOKEN": dev.Token, "PID": strconv.Itoa(dev.HostPID), "CONTEXT": dev.ContextID, "PROOF": string(dev.Proof),
	} {
		ts.Setenv(name, value)
	}
}

// message ID TEXT writes $WORK/send, with which `curl -K` sends a turn and prints the body and the status.
func message(ts *testscript.TestScript, _ bool, args []string) {
	body := fmt.Sprintf(`{"message":{"kind":"message","messageId":%q,"contextId":%q,"role":"user",
		"parts":[{"kind":"text","text":%q}],"metadata":{"runtime":%s,"deliveryMode":"enqueue"}}}`,
		args[0], ts.Getenv("CONTEXT"), args[1], ts.Getenv("PROOF"))
	config := fmt.Sprintf("url=%q\ncacert=%q\nheader=%q\nheader=%q\ndata=%q\nwrite-out=%q\nsilent\nshow-error\n",
		ts.Getenv("URL")+"/runtime/v1/a2a/message:send", ts.Getenv("CA"),
		"Authorization: Bearer "+ts.Getenv("TOKEN"), "Content-Type: application/json", body, "\nstatus %{http_code}\n")
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), "send"), []byte(config), 0o600))
}

// calls N asserts how many requests the provider has had.
func calls(ts *testscript.TestScript, _ bool, args []string) {
	if got := provider(ts).Count(); strconv.Itoa(got) != args[0] {
		ts.Fatalf("the model was called %d times, want %s", got, args[0])
	}
}

// lastcall prints the target, the headers and the body of the provider's last request.
func lastCall(ts *testscript.TestScript, _ bool, _ []string) {
	requests := provider(ts).Requests()
	last := requests[len(requests)-1]
	_, err := fmt.Fprintf(ts.Stdout(), "%s\n%s\n%s\n", last.Target, last.Header, last.Body)
	ts.Check(err)
}
