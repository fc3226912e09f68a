package contract

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

var scenarios = map[string]func(*testing.T, contracts){
	"a workflow's life":  workflowLife,
	"outside a workflow": outsideAWorkflow,
	"no additions":       noAdditions,
	"refusals":           refusals,
	"code in and out":    codeInAndOut,
	"a late startup":     lateStartup,
	"zero credit":        zeroCredit,
	"spent credit":       spentCredit,
}

func workflowLife(t *testing.T, c contracts) {
	r := open(t, c, func(o *stack.Options) {
		script := []byte("echo checked\n")
		skill := wire.Skill{
			SkillID: "release", Revision: 1, Name: "release", Description: "Cuts a release.", Instructions: "Run check.sh.",
			Resources: []wire.SkillResource{{RelativePath: "check.sh", Content: script, SHA256: wire.HashBytes(script)}},
		}
		skill.ContentDigest = skill.Digest()
		o.Owners.Skills, o.Owners.MaxModelTurns, o.Owners.MaxToolCalls, o.Owners.MaxPromptTokens = []wire.Skill{skill}, 10, 10, 100_000
		o.Budget.MaxTokens = 1_000_000
	})
	must.OK(t, r.caller.Live(t.Context()))
	harness.Refused(r, r.caller.Ready(t.Context()), wire.CodeHostNotReady)
	r.bootstrap()
	must.OK(t, r.caller.Ready(t.Context()))
	r.ask("run: echo hello > greeting")
	must.Equal(r, "the reply", must.Value(r.stack.Owners.Status())(r).ToolCalls, 1)
	must.Value(r.caller.Refresh(t.Context(), wire.RefreshRequest{Proof: r.proof(), OperationID: uuid.New()}))(r)
	must.Value(r.caller.Readiness(t.Context()))(r)
	r.readState()
	r.attach()
	r.readOwners()
	r.suspend()
	r.resume()
	r.ask("Still there?")
}

// attach sends an image over A2A, which passes by the tap, since the host's contract leaves it to the standard.
func (r *rig) attach() {
	r.Helper()
	const message = `{"message":{"messageId":"image","role":"ROLE_USER","parts":[{"text":"Look"},{"raw":"R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"}]}}`
	status := r.raw(r.caller.Transport.(tap).next, http.MethodPost, r.caller.URL+"/a2a/message:send", message, r.authorized("application/json"))
	must.Equal(r, "the reply", status, http.StatusOK)
}

func (r *rig) readState() {
	r.Helper()
	must.Value(client.Get[wire.HostState](r.Context(), r.caller, wire.PathState))(r)
}

// readOwners calls each owner directly, so that the reply's headers and the journal's query are validated too.
func (r *rig) readOwners() {
	registration := r.proof().Registration
	for owner, path := range map[owners.Owner]string{
		owners.Orchestrator: wire.SkillsPath(registration.RuntimeInstanceID),
		owners.Environment:  wire.PlacementPath(registration.Binding),
		owners.Identity:     pki.PathKeys,
		owners.Events:       wire.JournalPath(registration.Binding.SessionID, "1"),
	} {
		c := r.client(r.stack.Owners.Origin(owner), r.owners)
		must.Equal(r, "the reply", r.raw(c.Transport, http.MethodGet, c.URL+path, "", r.authorized("application/json")), http.StatusOK)
	}
}

func (r *rig) suspend() {
	receipt := must.Value(r.caller.Suspend(r.Context(), must.Value(r.stack.Owners.PrepareSuspend())(r)))(r)
	must.Value(r.stack.Owners.RecordSuspend(receipt))(r)
	r.process.Stop()
}

func (r *rig) resume() {
	r.spawn()
	must.Value(r.caller.VerifyWorkspace(r.Context(), must.Value(r.stack.Owners.RegisterResume(r.endpoint(), image))(r)))(r)
	bootstrap := must.Value(r.stack.Owners.Bootstrap())(r)
	r.caller.Token = bootstrap.Bearer.Token
	must.Value(r.caller.Configure(r.Context(), bootstrap.Configure))(r)
	must.Equal(r, "the reply", must.Value(r.caller.ResumeState(r.Context(), *bootstrap.Activate.ResumeBootstrap))(r).State, wire.ResumeBootstrapPresent)
	must.Equal(r, "the reply", must.Value(r.caller.Activate(r.Context(), bootstrap.Activate))(r).ResumeCache.RecoveryMode, wire.ResumeNativeCache)
}

func outsideAWorkflow(t *testing.T, c contracts) {
	r := start(t, c, func(o *stack.Options) { o.Owners.Unbound = true })
	r.stack.Scripted.SetScript(scripted.Always(scripted.Reply{Text: "uncounted", NoUsage: true}))
	id := r.ask("Hello")
	must.Equal(r, "the reply", r.replace(), wire.RecoveryNativeCache)
	must.OK(t, r.send(id, "Hello"))
	must.Equal(r, "the reply", r.stack.Scripted.Count(), 1)
	r.suspend() // with no recorded turn
	r.resume()
	r.stack.Scripted.SetScript(scripted.Steps(scripted.Bash("true")))
	r.ask("Run it")
	events := r.client(r.stack.Owners.Origin(owners.Events), r.owners)
	session := r.proof().Registration.Binding.SessionID
	for _, path := range []string{wire.CallsPath(session) + "?after=0", wire.PromptsPath(session, 1), wire.PromptsPath(session, wire.MaxLastPrompts)} {
		must.Equal(r, "the reply", r.raw(events.Transport, http.MethodGet, events.URL+path, "", r.authorized("application/json")), http.StatusOK)
	}
}

// noAdditions shows that what the contract marks as an addition is optional.
func noAdditions(t *testing.T, c contracts) {
	r := open(t, c, func(o *stack.Options) { o.Owners.Unbound = true })
	r.stack.Owners.Intercept(func(ctx context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternCalls || call.Pattern == wire.PathTurnComplete || call.Pattern == wire.PathTurnCompletion {
			return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
		}
		call.Header.Del("If-None-Match")
		call.Header.Del(wire.HeaderLastTurn)
		return r.watchOwners(ctx, call)
	})
	r.bootstrap()
	id := r.ask("Hello")
	r.replace()
	harness.Refused(r, r.send(id, "Hello"), wire.CodeMaterialReadBindingInvalid)
	must.Equal(r, "the reply", r.stack.Scripted.Count(), 1)
}

func refusals(t *testing.T, c contracts) {
	r := start(t, c, harness.Setting("Timeouts__Outage", "200ms"), func(o *stack.Options) { o.MaxPending = 1 })
	r.sendMalformed()
	harness.Refused(r, r.send(r.ask("Hello"), "Other text"), wire.CodeA2AMessageConflict)
	r.overfillQueue()

	must.OK(t, r.stack.Owners.Outage(owners.Events, time.Hour))
	harness.Refused(r, r.send(uuid.New(), "Hello"), wire.CodeOwnerUnavailable)
	r.readState()
	must.OK(t, r.stack.Owners.Outage(owners.Events, 0))

	r.stack.Scripted.SetScript(scripted.Always(scripted.Fail(http.StatusBadRequest, "no such model")))
	harness.Refused(r, r.send(uuid.New(), "Hello"), wire.CodeModelRequestFailed)
	r.replace()

	must.OK(t, r.stack.Owners.Revoke(owners.Model))
	harness.Refused(r, r.send(uuid.New(), "Hello"), wire.CodeOwnerDenied)
	r.readState()
}

// sendMalformed shows that the host and its contract refuse the same requests.
func (r *rig) sendMalformed() {
	const json = "application/json"
	through := r.caller.Transport.(tap)
	through.malformed = true
	good := string(must.Value(wire.Encode(r.message(uuid.New(), "Hello")))(r))
	for _, bad := range []struct {
		body   string
		header http.Header
		status int
	}{
		{good, http.Header{"Content-Type": {json}}, http.StatusUnauthorized},
		{good, r.authorized("text/plain"), http.StatusUnsupportedMediaType},
		{good[:len(good)-1], r.authorized(json), http.StatusBadRequest},
		{strings.Replace(good, `"enqueue"`, `"later"`, 1), r.authorized(json), http.StatusBadRequest},
		{strings.Replace(good, `"tenantId":`, `"colour":1,"tenantId":`, 1), r.authorized(json), http.StatusBadRequest},
		{strings.Repeat(" ", wire.MaxBodyBytes+1), r.authorized(json), http.StatusRequestEntityTooLarge},
	} {
		must.Equal(r, "the reply", r.raw(through, http.MethodPost, r.caller.URL+wire.PathSend, bad.body, bad.header), bad.status)
	}
}

// overfillQueue sends one message more than can run and wait.
func (r *rig) overfillQueue() {
	release, results := make(chan struct{}), make(chan error, 3)
	r.stack.Scripted.SetScript(scripted.Always(scripted.Reply{Text: "at last", Hold: release}))
	for range cap(results) {
		request := r.message(uuid.New(), "Wait")
		go func() {
			_, err := r.caller.Send(r.Context(), request)
			results <- err
		}()
	}
	first := <-results
	close(release)
	must.Equal(r, "the reply", wire.CodeOf(<-results), "")
	must.Equal(r, "the reply", wire.CodeOf(<-results), "")
	harness.Refused(r, first, wire.CodeA2APendingCapacityExceeded)
}

func lateStartup(t *testing.T, c contracts) {
	r := open(t, c)
	r.stack.Owners.Intercept(func(ctx context.Context, call *ownerstest.Call) (err error) {
		if call.Pattern == wire.PatternPlacement {
			err = ownerstest.Rewrite(call, func(p *wire.PlacementReadiness) {
				p.LeaseCreatedAt = wire.NewTime(p.LeaseCreatedAt.Time().Add(-2 * owners.PhaseBudget))
			})
		}
		return errors.Join(err, r.watchOwners(ctx, call))
	})
	_, err := r.caller.Activate(t.Context(), r.deliver())
	must.Equal(r, "the reply", harness.Refused(r, err, wire.CodeStartupTimeBudgetExceeded).Failure.Phase, wire.PhaseScheduled)
}

// credits is a hosted model with a hard limit, in the cost of one scripted reply.
func credits(replies int64) harness.Option {
	return func(o *stack.Options) {
		o.Model.Hosted, o.Owners.HardCreditLimit = true, new(wire.NewDecimal(replies*scripted.DefaultUsage.NanoAIU, 9))
	}
}

func zeroCredit(t *testing.T, c contracts) {
	r := start(t, c, credits(0))
	guard := harness.Refused(r, r.send(uuid.New(), "Hello"), wire.CodeCostBudgetExhausted).FixedCreditGuard.Receipt
	read := wire.GuardReadRequest{Proof: r.proof(), RequestID: guard.RequestID, RequestHash: guard.RequestHash}
	must.Value(r.caller.ReadGuard(t.Context(), read))(r)
	read.RequestID = uuid.New()
	_, err := r.caller.ReadGuard(t.Context(), read)
	harness.Refused(r, err, wire.CodeFixedCreditGuardUnavailable)
}

func spentCredit(t *testing.T, c contracts) {
	r := start(t, c, credits(1))
	r.ask("Hello")
	read := wire.DenialReadRequest{Proof: r.proof(), DispatchID: uuid.New(), Stage: wire.DenialNativeTurnBegin}
	harness.Refused(r, r.send(read.DispatchID, "Again"), wire.CodeCostBudgetExhausted)
	must.Equal(r, "the reply", must.Value(r.caller.ReadDenial(t.Context(), read))(r).NoSend.DispatchID, read.DispatchID)
}
