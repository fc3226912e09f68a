package e2e

import (
	"context"
	"net/http"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/testing/must"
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
	must.OK(r, err)
	_, err = r.Owners.Register(host.URL+wire.PathConfigure, r.Host().Readiness().Image)
	must.OK(r, err)
	n := newcomer{Host: host, caller: host.Client()}
	n.Bootstrap, err = r.Owners.Bootstrap()
	must.OK(r, err)
	n.caller.Token = n.Bearer.Token
	return n
}

func (n newcomer) configure(r rig) error {
	return second(n.caller.Configure(r.Context(), n.Configure))
}

func (n newcomer) activate(r rig) error {
	return second(n.caller.Activate(r.Context(), n.Activate))
}

func second[T any](_ T, err error) error { return err }

func TestADeliveryMustBePendingAndIsTakenOnce(t *testing.T) {
	t.Parallel()
	r := start(t)
	n := r.register()
	harness.Refused(r, n.activate(r), wire.CodeConfigurationConflict)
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
	must.OK(r, err)
	replay, err := n.caller.Configure(t.Context(), n.Configure)
	must.OK(r, err)
	must.Equal(r, "the replay's receipt", replay, first)
	for name, change := range changes {
		r.step("then another "+name, func(r rig) { harness.Refused(r, changed(change), wire.CodeDeliveryConflict) })
	}
	must.Equal(r, "grants spent", calls.calls(wire.PathConsume), 0)
	harness.Refused(r, n.caller.Ready(t.Context()), wire.CodeHostNotReady)
	harness.Refused(r, second(n.caller.Readiness(t.Context())), wire.CodeHostNotReady)
	must.OK(r, n.activate(r))
}

func TestAnActivationMustMatchExactlyAndItsReplayReusesTheSession(t *testing.T) {
	t.Parallel()
	r := start(t)
	n := r.register()
	must.OK(r, n.configure(r))
	changed := func(change func(*wire.ActivateRequest)) error {
		other := n
		change(&other.Activate)
		return other.activate(r)
	}
	configuration := func(a *wire.ActivateRequest) { a.Configuration = []byte(`{"other":true}`) }
	binding := func(a *wire.ActivateRequest) { a.Registration.Binding.AgentID = "other" }
	operation := func(a *wire.ActivateRequest) { a.ExchangeOperationID = uuid.New() }

	calls := r.record()
	harness.Refused(r, changed(configuration), wire.CodeConfigurationInvalid)
	harness.Refused(r, changed(binding), wire.CodeConfigurationConflict)
	harness.Refused(r, changed(func(a *wire.ActivateRequest) { a.ExchangeOperationID = a.ConsumeOperationID }), wire.CodeConfigurationInvalid)
	must.Equal(r, "grants spent", calls.calls(wire.PathConsume), 0)

	var copies []<-chan error
	for range 5 {
		copies = append(copies, harness.Background(func() error { return n.activate(r) }))
	}
	for _, result := range copies {
		must.OK(r, must.Receive(r, "an activation", result))
	}
	for _, change := range []func(*wire.ActivateRequest){configuration, binding, operation} {
		harness.Refused(r, changed(change), wire.CodeConfigurationConflict)
	}
	r.inOrder(calls.points(), readSkills, wire.PathConsume, wire.PathExchange, wire.PathModelRedeem, readJournal, registerSource, writeConfig)
	for _, call := range []callName{wire.PathConsume, wire.PathExchange, wire.PathModelRedeem, registerSource, writeConfig} {
		must.Equal(r, "calls of "+string(call), calls.calls(call), 1)
	}
	must.Equal(r, "model requests", r.Scripted.Count(), 0)

	must.OK(r, r.Owners.Revoke(owners.Registration))
	r.forbidden(n.activate(r))
}

func TestAFailedBootstrapReleasesEverything(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, call := range []callName{wire.PathModelGrant, wire.PathModelRedeem, readJournal, registerSource, writeConfig} {
		r.step(string(call), func(r rig) {
			n := r.register()
			must.OK(r, n.configure(r))
			revocations := make(chan int, 8)
			r.intercept(func(_ context.Context, p point, c *ownerstest.Call) error {
				switch {
				case p.call == call:
					return ownerstest.Refuse(http.StatusForbidden, wire.CodeOwnerDenied)
				case p.call == wire.PathSourceRevoke && p.stage == ownerstest.After:
					revocations <- c.Status
				}
				return nil
			})
			harness.Refused(r, n.activate(r), wire.CodeOwnerDenied)
			must.Equal(r, "revocations of the observe grant", len(revocations), 1)
			must.Equal(r, "Identity's reply", must.Receive(r, "the revocation", revocations), http.StatusOK)
			if call == registerSource || call == writeConfig { // Until then the runtime is idle, and has no session.
				r.childless(n.PID)
			}
			harness.Refused(r, n.activate(r), wire.CodeReceiverUnavailable)
			harness.Refused(r, n.caller.Ready(r.Context()), wire.CodeHostNotReady)
			n.Stop()
			must.Equal(r, "the exit status", n.ExitCode(), 0)
		})
	}
}

func TestReadinessAndHealthReportTheMomentAndStartNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	caller, calls := r.Host().Client(), r.record()
	receipt, err := caller.Readiness(t.Context())
	must.OK(r, err)
	must.Equal(r, "the receipt", encode(r, receipt), encode(r, r.Host().Readiness()))
	var phases []wire.PhaseName
	for _, phase := range receipt.StartupPhases {
		phases = append(phases, phase.Phase)
	}
	must.Equal(r, "the phases", phases, []wire.PhaseName{wire.PhaseScheduled, wire.PhaseImageReady, wire.PhaseStarted, wire.PhaseConfigured, wire.PhaseReady})

	anonymous := r.Host().Client()
	anonymous.Token = ""
	harness.Refused(r, second(anonymous.Readiness(t.Context())), wire.CodeUnauthenticated)
	must.OK(r, anonymous.Ready(t.Context()))
	must.OK(r, r.Owners.Outage(owners.Environment, must.Patience))
	harness.Refused(r, anonymous.Ready(t.Context()), wire.CodeHostNotReady)
	harness.Refused(r, second(caller.Readiness(t.Context())), wire.CodeOwnerUnavailable)
	must.OK(r, anonymous.Live(t.Context()))
	must.OK(r, r.Owners.Outage(owners.Environment, 0))
	must.OK(r, anonymous.Ready(t.Context()))

	for _, p := range calls.points() {
		if !p.call.isCheck() && p.call != pki.PathKeys && p.call != pki.PathDiscovery {
			t.Errorf("the host did more than check: %v", p)
		}
	}
	must.Equal(r, "model requests", r.Scripted.Count(), 0)
}

func TestARefreshRotatesOnceAndEndsTheOldProof(t *testing.T) {
	t.Parallel()
	r := start(t)
	earlier := message("before the refresh")
	r.answers(earlier)
	caller, calls := r.Host().Client(), r.record()
	request := wire.RefreshRequest{Proof: must.Value(r.Owners.Proof())(r), OperationID: uuid.New()}
	first, err := caller.Refresh(t.Context(), request)
	must.OK(r, err)
	must.Equal(r, "the revision", first.SourceGrant.Revision, request.Proof.SourceGrantRevision+1)
	replay, err := caller.Refresh(t.Context(), request)
	must.OK(r, err)
	must.Equal(r, "the replay's receipt", replay, first)

	proof, err := r.Owners.Proof()
	must.OK(r, err)
	harness.Refused(r, second(caller.Refresh(t.Context(), wire.RefreshRequest{Proof: proof, OperationID: request.OperationID})), wire.CodeRefreshConflict)
	harness.Refused(r, second(caller.Refresh(t.Context(), wire.RefreshRequest{Proof: request.Proof, OperationID: uuid.New()})), wire.CodeSessionProofInvalid)
	must.Equal(r, "rotations", calls.calls(wire.PathSourceRotate), 1)

	r.fails(second(caller.Send(t.Context(), message("late").Request(request.Proof))), wire.CodeSessionProofInvalid, wire.SentNo)
	r.fails(second(caller.Send(t.Context(), earlier.Request(request.Proof))), wire.CodeSessionProofInvalid, wire.SentYes)
	must.OK(r, second(caller.Send(t.Context(), earlier.Request(proof))))
	must.OK(r, second(caller.Send(t.Context(), message("after it").Request(proof))))
	must.Equal(r, "model requests", r.Scripted.Count(), 2)
}
