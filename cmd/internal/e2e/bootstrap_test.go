package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// newcomer is a registered host whose bootstrap the test makes by hand.
type newcomer struct {
	*stack.Host
	owners.Bootstrap
	caller *client.Client
}

// register needs a host to have run on the stack, to learn the image from.
func (r rig) register() newcomer {
	r.Helper()
	host, err := r.Spawn()
	r.ok(err)
	_, err = r.Owners.Register(host.URL+wire.PathConfigure, r.Host().Readiness().Image)
	r.ok(err)
	n := newcomer{Host: host, caller: host.Client()}
	n.Bootstrap, err = r.Owners.Bootstrap()
	r.ok(err)
	n.caller.Token = n.Bearer.Token
	return n
}

func (n newcomer) configure(r rig) error {
	return second(n.caller.Configure(r.Context(), n.Configure))
}

func (n newcomer) activate(r rig) error {
	return second(n.caller.Activate(r.Context(), n.Bootstrap.Activate))
}

func second[T any](_ T, err error) error { return err }

func TestADeliveryMustBePendingAndIsTakenOnce(t *testing.T) {
	t.Parallel()
	r := start(t)
	n := r.register()
	r.refused(n.activate(r), wire.CodeConfigurationConflict)
	changes := map[string]func(*wire.ConfigureRequest){
		"operation": func(c *wire.ConfigureRequest) { c.OperationID = uuid.New() },
		"grant":     func(c *wire.ConfigureRequest) { c.GrantID = uuid.New() },
		"hash":      func(c *wire.ConfigureRequest) { c.ConfigurationHash = wire.HashText("other") },
		"secret":    func(c *wire.ConfigureRequest) { c.CredentialValue = wire.Secret(wire.HashText("other")) },
	}
	changed := func(change func(*wire.ConfigureRequest)) error {
		other := n
		change(&other.Configure)
		return other.configure(r)
	}
	for name, change := range changes {
		r.step("another "+name, func(r rig) { r.forbidden(changed(change)) })
	}

	calls := r.record()
	first, err := n.caller.Configure(t.Context(), n.Configure)
	r.ok(err)
	replay, err := n.caller.Configure(t.Context(), n.Configure)
	r.ok(err)
	equal(r, "the replay's receipt", replay, first)
	for name, change := range changes {
		r.step("then another "+name, func(r rig) { r.refused(changed(change), wire.CodeDeliveryConflict) })
	}
	equal(r, "grants spent", calls.calls(wire.PathConsume), 0)
	r.refused(n.caller.Ready(t.Context()), wire.CodeHostNotReady)
	r.refused(second(n.caller.Readiness(t.Context())), wire.CodeHostNotReady)
	r.ok(n.activate(r))
}

func TestAnActivationMustMatchExactlyAndItsReplayReusesTheSession(t *testing.T) {
	t.Parallel()
	r := start(t)
	n := r.register()
	r.ok(n.configure(r))
	changed := func(change func(*wire.ActivateRequest)) error {
		other := n
		change(&other.Bootstrap.Activate)
		return other.activate(r)
	}
	configuration := func(a *wire.ActivateRequest) { a.Configuration = []byte(`{"other":true}`) }
	binding := func(a *wire.ActivateRequest) { a.Registration.Binding.AgentID = "other" }
	operation := func(a *wire.ActivateRequest) { a.ExchangeOperationID = uuid.New() }

	calls := r.record()
	r.refused(changed(configuration), wire.CodeConfigurationInvalid)
	r.refused(changed(binding), wire.CodeConfigurationConflict)
	r.refused(changed(func(a *wire.ActivateRequest) { a.ExchangeOperationID = a.ConsumeOperationID }), wire.CodeConfigurationInvalid)
	equal(r, "grants spent", calls.calls(wire.PathConsume), 0)

	var copies []<-chan error
	for range 5 {
		copies = append(copies, background(func() error { return n.activate(r) }))
	}
	for _, result := range copies {
		r.ok(await(r, "an activation", result))
	}
	for _, change := range []func(*wire.ActivateRequest){configuration, binding, operation} {
		r.refused(changed(change), wire.CodeConfigurationConflict)
	}
	r.inOrder(calls.points(), readSkills, wire.PathConsume, wire.PathExchange, wire.PathModelRedeem, readJournal, registerSource, writeConfig)
	for _, call := range []callName{wire.PathConsume, wire.PathExchange, wire.PathModelRedeem, registerSource, writeConfig} {
		equal(r, "calls of "+string(call), calls.calls(call), 1)
	}
	equal(r, "model requests", r.Scripted.Count(), 0)

	r.ok(r.Owners.Revoke(owners.Registration))
	r.forbidden(n.activate(r))
}

func TestAFailedBootstrapReleasesEverything(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, call := range []callName{wire.PathModelGrant, wire.PathModelRedeem, readJournal, registerSource, writeConfig} {
		r.step(string(call), func(r rig) {
			n := r.register()
			r.ok(n.configure(r))
			revocations := make(chan int, 8)
			r.intercept(func(_ context.Context, p point, c *owners.Call) error {
				switch {
				case p.call == call:
					return owners.Refuse(http.StatusForbidden, wire.CodeOwnerDenied)
				case p.call == wire.PathSourceRevoke && p.stage == owners.After:
					revocations <- c.Status
				}
				return nil
			})
			r.refused(n.activate(r), wire.CodeOwnerDenied)
			equal(r, "revocations of the observe grant", len(revocations), 1)
			equal(r, "Identity's reply", await(r, "the revocation", revocations), http.StatusOK)
			if call == registerSource || call == writeConfig { // Until then the runtime is idle, and has no session.
				r.childless(n.PID)
			}
			r.refused(n.activate(r), wire.CodeReceiverUnavailable)
			r.refused(n.caller.Ready(r.Context()), wire.CodeHostNotReady)
			n.Stop()
			equal(r, "the exit status", n.ExitCode(), 0)
		})
	}
}

func TestEachFaultOfPlacementOrStartupWithholdsReadiness(t *testing.T) {
	t.Parallel()
	r := start(t)
	n := r.register()
	r.ok(n.configure(r))
	missed := map[owners.Fault]wire.StartupFailure{
		owners.FaultScheduledBudget:  {Kind: wire.FailurePhaseExceeded, Phase: wire.PhaseScheduled},
		owners.FaultConfiguredBudget: {Kind: wire.FailurePhaseExceeded, Phase: wire.PhaseConfigured},
		owners.FaultTotalBudget:      {Kind: wire.FailureTotalExceeded, Phase: wire.PhaseScheduled},
	}
	calls := r.record()
	for _, fault := range owners.Faults() {
		t.Run(string(fault), func(t *testing.T) {
			r := rig{r.Stack, t}
			r.ok(r.Owners.InjectFault(fault))
			status, header, text := r.post(n.caller, wire.PathActivate, encode(r, n.Bootstrap.Activate))
			body, err := wire.DecodeReply[wire.ErrorBody]([]byte(text))
			r.ok(err)
			refusal := r.refused(body.Err(header.Get(wire.HeaderDetail), ""), fault.Code())
			equal(r, "the status", status, fault.Code().Status())
			equal(r, "whether the cause is named", refusal.Detail != "", true)
			equal(r, "whether the body has a failure", strings.Contains(text, `"failure":`), status == http.StatusServiceUnavailable)
			var failure wire.StartupFailure
			if f := refusal.Failure; f != nil {
				failure = wire.StartupFailure{Kind: f.Kind, Phase: f.Phase}
				equal(r, "whether the deadline had passed", f.ObservedAt.After(f.Deadline) && f.BudgetSeconds > 0, true)
			}
			equal(r, "the missed budget", failure, missed[fault])
			r.refused(n.caller.Ready(r.Context()), wire.CodeHostNotReady)
		})
	}
	equal(r, "grants spent", calls.calls(wire.PathConsume), 0)
	r.ok(r.Owners.InjectFault(owners.NoFault))
	r.ok(n.activate(r))
}

func TestPlacementIsVerifiedOnceMoreBeforeReadinessIsReturned(t *testing.T) {
	t.Parallel()
	r := open(t)
	calls := r.at(after(writeConfig), func() error { return r.Owners.InjectFault(owners.FaultIsolation) })
	r.refused(r.Replace(t.Context()), wire.CodePlacementNotReady)
	equal(r, "revocations of the observe grant", calls.calls(wire.PathSourceRevoke), 1)
}

func TestReadinessAndHealthReportTheMomentAndStartNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	caller, calls := r.Host().Client(), r.record()
	receipt, err := caller.Readiness(t.Context())
	r.ok(err)
	equal(r, "the receipt", encode(r, receipt), encode(r, r.Host().Readiness()))
	var phases []wire.PhaseName
	for _, phase := range receipt.StartupPhases {
		phases = append(phases, phase.Phase)
	}
	equal(r, "the phases", phases, []wire.PhaseName{wire.PhaseScheduled, wire.PhaseImageReady, wire.PhaseStarted, wire.PhaseConfigured, wire.PhaseReady})

	anonymous := r.Host().Client()
	anonymous.Token = ""
	r.refused(second(anonymous.Readiness(t.Context())), wire.CodeUnauthenticated)
	r.ok(anonymous.Ready(t.Context()))
	r.ok(r.Owners.Outage(owners.Environment, patience))
	r.refused(anonymous.Ready(t.Context()), wire.CodeHostNotReady)
	r.refused(second(caller.Readiness(t.Context())), wire.CodeOwnerUnavailable)
	r.ok(anonymous.Live(t.Context()))
	r.ok(r.Owners.Outage(owners.Environment, 0))
	r.ok(anonymous.Ready(t.Context()))

	for _, p := range calls.points() {
		if !p.call.isCheck() && p.call != owners.PathKeys && p.call != owners.PathDiscovery {
			t.Errorf("the host did more than check: %v", p)
		}
	}
	equal(r, "model requests", r.Scripted.Count(), 0)
}

func TestARefreshRotatesOnceAndEndsTheOldProof(t *testing.T) {
	t.Parallel()
	r := start(t)
	earlier := message("before the refresh")
	r.answers(earlier)
	caller, calls := r.Host().Client(), r.record()
	request, err := r.Owners.Refresh()
	r.ok(err)
	first, err := caller.Refresh(t.Context(), request)
	r.ok(err)
	equal(r, "the revision", first.SourceGrant.Revision, request.Proof.SourceGrantRevision+1)
	replay, err := caller.Refresh(t.Context(), request)
	r.ok(err)
	equal(r, "the replay's receipt", replay, first)

	proof, err := r.Owners.Proof()
	r.ok(err)
	r.refused(second(caller.Refresh(t.Context(), wire.RefreshRequest{Proof: proof, OperationID: request.OperationID})), wire.CodeRefreshConflict)
	r.refused(second(caller.Refresh(t.Context(), wire.RefreshRequest{Proof: request.Proof, OperationID: uuid.New()})), wire.CodeSessionProofInvalid)
	equal(r, "rotations", calls.calls(wire.PathSourceRotate), 1)

	r.fails(second(caller.Send(t.Context(), message("late").Request(request.Proof))), wire.CodeSessionProofInvalid, wire.SentNo)
	r.fails(second(caller.Send(t.Context(), earlier.Request(request.Proof))), wire.CodeSessionProofInvalid, wire.SentYes)
	r.ok(second(caller.Send(t.Context(), earlier.Request(proof))))
	r.ok(second(caller.Send(t.Context(), message("after it").Request(proof))))
	equal(r, "model requests", r.Scripted.Count(), 2)
}
