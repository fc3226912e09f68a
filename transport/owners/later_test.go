package owners

import (
	"net/http"
	"testing"
	"time"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAnActionIsAuthorizedWithItsContentOnRequest(t *testing.T) {
	s, ctx := script(t), t.Context()
	scope, _ := example()
	action := wire.Action{ContractVersion: 1, EventID: wire.UUID{1}, ActionID: wire.ActionModelTurn, InputHash: wire.HashText("prompt")}
	s.answer(reply(http.StatusPreconditionRequired, ""))
	must.Equal(t, "the code", wire.CodeOf(only(s.Orchestrator.Authorize(ctx, scope, action))), wire.CodeActionContentRequired)
	spoilt(t, s, func() error { return only(s.Orchestrator.AuthorizeContent(ctx, scope, action, "prompt")) },
		action.Decide(wire.OutcomeAllow, wire.ReasonAllowed), map[wire.Code]string{wire.CodeActionAdmissionInvalid: "inputHash"})
}

func TestALimitDenialMustBeOfTheAttempt(t *testing.T) {
	s := script(t)
	scope, _ := example()
	r := scope.Registration
	denial := wire.LimitDenial{
		ContractVersion: 1, ProjectID: r.Binding.ProjectID, RunID: r.Binding.RunID, SessionID: r.Binding.SessionID,
		RuntimeInstanceID: r.RuntimeInstanceID, RegistrationRevision: r.Revision, ExecutionFence: r.Binding.ExecutionFence,
		SourceGrantID: scope.Auth.GrantID, SourceHash: wire.SourceHash(*r, *scope.Source),
		LimitKind: wire.LimitToolCalls, AcceptedLimit: 2, ObservedCount: 2, AttemptID: wire.UUID{1}, RecordedAt: wire.NewTime(time.Now()),
	}
	denial.CanonicalPayloadHash = denial.Seal()
	read := func() error { return only(s.Orchestrator.ReadLimitDenial(t.Context(), scope, wire.UUID{1})) }
	spoilt(t, s, read, wire.LimitDenialRecord{Receipt: &denial},
		map[wire.Code]string{wire.CodeNumericLimitDenialInvalid: "runId executionFence sourceHash attemptId acceptedLimit ownerRevision=1 canonicalPayloadHash"})
	s.answer(reply(http.StatusOK, `{"receipt":null}`))
	must.Equal(t, "the code", wire.CodeOf(read()), wire.CodeNumericLimitDenialNotFound)
}

func TestAPodMustBeTheBoundSandboxs(t *testing.T) {
	s := script(t)
	scope, _ := example()
	b := &scope.Registration.Binding
	pod := wire.PodObservation{
		ContractVersion: 1, ObservedAt: wire.NewTime(time.Now()), EnvironmentFence: b.EnvironmentFence(), Resource: b.Sandbox(),
		FencingGeneration: b.EnvironmentProviderFencingGeneration, ClaimUID: b.PlacementUID,
	}
	spoilt(t, s, func() error { return only(s.Environment.Pod(t.Context(), scope)) }, pod,
		map[wire.Code]string{wire.CodePodObservationMismatch: "runId fencingGeneration claimUid observedAt=" + at(time.Hour)})
}
