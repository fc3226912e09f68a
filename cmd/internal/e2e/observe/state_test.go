package observe

import (
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

func machine(state wire.HostState, name string) wire.MachineState {
	return state.Machines[slices.IndexFunc(state.Machines, func(m wire.MachineState) bool { return m.Machine == name })]
}

func TestStatusNamesTheOwnerThatIsDownAndTheWaitingTransition(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, script)
	serveControl(t, s)
	dir, endpoint := "--dir="+string(s.Dir), must.Get(s.Endpoint())
	must.Contain(t, output(t, agentctl(t.Context(), "status", dir)), "bootstrap ready", "the host is idle")

	output(t, agentctl(t.Context(), "outage", dir, "events", "30s"))
	outcome := s.Begin(stack.Message{Text: prompt})
	local := must.See(t, "status to show the outage", func() (string, bool) {
		text := output(t, agentctl(t.Context(), "status", dir))
		return text, strings.Contains(text, "retrying")
	})
	remote := func(flags ...string) string {
		cmd := agentctl(t.Context(), append([]string{"status", "--url", endpoint.URL, "--ca-file", endpoint.CAFile, "--token-env", "TOKEN"}, flags...)...)
		cmd.Env = append(os.Environ(), "TOKEN="+endpoint.Token.Reveal())
		return output(t, cmd)
	}
	for _, text := range []string{local, remote()} {
		must.Contain(t, text, "screen (received → screened)", `on Events: retrying "probe"`, "status 503")
		requireDiscreet(t, "status", text, endpoint.Token)
	}
	for _, text := range []string{output(t, agentctl(t.Context(), "status", dir, "--json")), remote("--json")} {
		must.Contain(t, text, "\n  \"recoveryMode\": \"fresh\"", `"owner": "Events"`)
	}

	must.Do(s.Owners.Outage(owners.Events, time.Nanosecond))
	if err := <-outcome; err != nil {
		t.Errorf("the turn did not outlast the outage: %v", err)
	}
	must.Contain(t, remote(), "the host is idle")
}

func TestStatusRefusesBadRemoteFlags(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"need --url":        {"--token-env", "PATH"},
		"https origin":      {"--url", "http://127.0.0.1:1", "--token-env", "PATH"},
		"needs --token-env": {"--url", "https://127.0.0.1:1"},
		"not the token":     {"--url", "https://127.0.0.1:1", "--token-env", private},
		"not both":          {"--url", "https://127.0.0.1:1", "--dir", t.TempDir()},
	} {
		cmd := agentctl(t.Context(), append([]string{"status"}, args...)...)
		text, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(text), want) || strings.Contains(string(text), private) {
			t.Errorf("%v: %s, want %q in:\n%s", args, cmd.ProcessState, want, text)
		}
	}
}

func TestStateAnswersThroughoutAHostsLifeButOnlyItsActor(t *testing.T) {
	t.Parallel()
	s := harness.Open(t, script)
	h := must.Get(s.Spawn())
	as := func(token wire.Secret) *client.Client { return client.New(h.URL, s.Owners.CAPool(), token) }
	newBearer := func() *client.Client { return as(must.Get(s.Owners.IssueBearer(0)).Token) }
	expect := func(when string, c *client.Client, name, want string) {
		t.Helper()
		if state, err := stateOf(t, c); err != nil || machine(state, name).State != want {
			t.Fatalf("%s: want %s %s, got %+v, %v", when, name, want, state.Machines, err)
		}
	}
	stranger := as(must.Get(s.Owners.Issuer.SignBearer(jwt.Claims{
		Issuer: s.Owners.Issuer.URL, Subject: uuid.NewString(), Audience: jwt.Audience{pki.Audience}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour)),
	})))
	expect("unbound", stranger, "bootstrap", "waiting")

	must.Do(h.Activate(t.Context()))
	otherTenant := newBearer()
	otherTenant.Tenant = "other"
	for c, want := range map[*client.Client]wire.Code{stranger: wire.CodeOwnerDenied, otherTenant: wire.CodeOwnerDenied, as(""): wire.CodeUnauthenticated} {
		if _, err := stateOf(t, c); wire.CodeOf(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	outage := func(d time.Duration) {
		for _, owner := range []owners.Owner{owners.Orchestrator, owners.Environment, owners.Identity, owners.Events} {
			must.Do(s.Owners.Outage(owner, d))
		}
	}
	outage(time.Minute)
	if _, err := h.Client().Readiness(t.Context()); wire.CodeOf(err) != wire.CodeOwnerUnavailable {
		t.Fatalf("readiness without owners: %v", err)
	}
	expect("with the owners and the issuer down", newBearer(), "registration", "unverified")
	outage(time.Nanosecond)

	must.Get(h.Client().Suspend(t.Context(), must.Get(s.Owners.PrepareSuspend())))
	expect("suspended", newBearer(), "suspension", "suspended")

	must.Do(s.Owners.Revoke(owners.Registration))
	if _, err := h.Client().Readiness(t.Context()); err == nil {
		t.Fatal("a revoked host is ready")
	}
	expect("revoked", newBearer(), "registration", "revoked")
}

func TestATimelineAccountsForAllOfATurnAndHoldsNoText(t *testing.T) {
	t.Parallel()
	// The turn waits behind another, since an empty queue takes no time to speak of.
	const ahead = "ahead"
	asked, release := make(chan struct{}), make(chan struct{})
	s := harness.Start(t, func(r *scripted.Request) scripted.Reply {
		if r.Prompt != ahead {
			return script(r)
		}
		close(asked)
		return scripted.Reply{Text: "done", Hold: release}
	}, withKey)
	first := s.Begin(stack.Message{Text: ahead})
	must.Receive(t, "the first turn's request", asked)
	second := s.Begin(stack.Message{Text: prompt})
	must.Eventually(t, "the second turn to queue", func() bool {
		return slices.ContainsFunc(must.Get(stateOf(t, s.Host().Client())).Machines, func(m wire.MachineState) bool { return m.State == "queued" })
	})
	close(release)
	must.OK(t, errors.Join(<-first, <-second))
	if _, err := s.Send(t.Context(), stack.Message{Text: failedPrompt}); err == nil || !strings.Contains(err.Error(), private) {
		t.Fatalf("the provider's error should quote the prompt: %v", err)
	}
	state := must.Get(stateOf(t, s.Host().Client()))
	requireDiscreet(t, "the state", string(must.Get(wire.Encode(state))), must.Get(s.Endpoint()).Token)

	turn, sum := state.Turns[1], 0.0
	for kind, spent := range turn.SpentMs {
		if sum += spent; spent <= 0 {
			t.Errorf("no time went to %s", kind)
		}
	}
	if math.Abs(sum-turn.DurationMs) > 0.01 || turn.SpentMs[wire.WorkTool] < 50 || turn.State != "completed" {
		t.Errorf("a %s turn of %v ms with a tool of 50 ms spent %v", turn.State, turn.DurationMs, turn.SpentMs)
	}
	if i := slices.IndexFunc(turn.Work, func(w wire.Work) bool { return w.Running }); i >= 0 {
		t.Errorf("%+v outlasts its turn", turn.Work[i])
	}
	if failed := state.Turns[2]; failed.State != "failed" || failed.Code != wire.CodeModelRequestFailed {
		t.Errorf("the last turn is %s with %q", failed.State, failed.Code)
	}
}

func TestTheStateIsBounded(t *testing.T) {
	t.Parallel()
	const longTurn, turns = "long", 18
	s := harness.Start(t, func(r *scripted.Request) scripted.Reply {
		if r.Prompt == longTurn && r.Step < 30 {
			return scripted.View(".")
		}
		return scripted.Say("done")
	})
	for range turns {
		s.Ask(prompt)
	}
	s.Ask(longTurn)
	state := must.Get(stateOf(t, s.Host().Client()))
	if len(state.Turns) != 16 || len(state.Recent) != 64 {
		t.Fatalf("%d turns and %d transitions are listed", len(state.Turns), len(state.Recent))
	}
	if last := state.Turns[15]; len(last.Work) != 256 || last.WorkOmitted == 0 {
		t.Errorf("the long turn lists %d steps and omits %d", len(last.Work), last.WorkOmitted)
	}
}
