package effects_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	orchestrator = "orchestrator"
	environment  = "environment"
	identity     = "identity"
	events       = "events"

	credentialLife = 10 * time.Second
	journalPage    = 5
)

// owners answers the ports in memory. It trusts the host's writes, unlike the
// embedded owners, so that only the host's own checks stand in their way.
// The credit routes are left to the end-to-end tests.
type owners struct {
	port.Orchestrator
	port.Events
	port.Environment
	*instance
}

type nothing struct{}

func (o *owners) do(ctx context.Context, c call, handle func() error) error {
	_, err := roundTrip(ctx, o.instance, c, func() (nothing, error) { return nothing{}, handle() })
	return err
}

func succeed() error { return nil }

func (o *owners) Registration(ctx context.Context, caller port.Caller, _ wire.UUID) (wire.Registration, error) {
	current, err := roundTrip(ctx, o.instance, call{owner: orchestrator, verifies: registration}, func() (wire.Registration, error) {
		if caller.Bearer == stranger {
			return wire.Registration{}, errDenied
		}
		return o.registration, nil
	})
	o.locked(func() {
		if o.changed && errors.Is(err, errDenied) && caller.Bearer != stranger {
			current, err = o.registration, nil
			current.Binding.ExecutionFence++
		}
	})
	return current, err
}

func (o *owners) Skills(ctx context.Context, _ port.Scope, _ string) (*wire.SkillSet, string, error) {
	set, err := roundTrip(ctx, o.instance, call{owner: orchestrator, verifies: skills}, func() (*wire.SkillSet, error) {
		return new(wire.NewSkillSet(o.registration, nil)), nil
	})
	return set, "", err
}

func (o *owners) Placement(ctx context.Context, _ port.Scope) (wire.PlacementReadiness, error) {
	return roundTrip(ctx, o.instance, call{owner: environment, verifies: lease}, func() (wire.PlacementReadiness, error) {
		return placementOf(o.registration), nil
	})
}

func (o *owners) Authorize(ctx context.Context, _ port.Scope, action wire.Action) (wire.ActionAdmission, error) {
	work := "main"
	if action.IsToolInvocation {
		work = string(action.InputHash)
	}
	return roundTrip(ctx, o.instance, call{owner: orchestrator, work: work}, func() (wire.ActionAdmission, error) {
		return action.Decide(wire.OutcomeAllow, wire.ReasonAllowed), nil
	})
}

func (o *owners) VerifyAction(ctx context.Context, _ port.Scope, admission wire.ActionAdmission) error {
	return o.do(ctx, call{owner: orchestrator}, func() error {
		o.permitted[admission.Request.InputHash] = true
		return nil
	})
}

func (o *owners) RecordCall(ctx context.Context, _ port.Scope, record wire.CallRecord, _ []byte) error {
	if record.Outcome.Final() { // No call waits for it, though its twin may have the same input.
		return o.do(ctx, call{owner: events}, succeed)
	}
	return o.do(ctx, call{owner: events, work: string(record.InputHash)}, func() error {
		o.recorded[record.InputHash] = true
		return nil
	})
}

func (o *owners) RecordEnding(ctx context.Context, _ port.Scope, _ wire.UUID, _ wire.TurnEnding) error {
	return o.do(ctx, call{owner: events}, succeed)
}

func (o *owners) Calls(ctx context.Context, _ port.Scope, _ int) (*wire.CallPage, error) {
	return nil, o.do(ctx, call{owner: events}, succeed)
}

func (o *owners) RegisterSource(ctx context.Context, _ port.Scope) (wire.SourceReceipt, error) {
	return wire.SourceReceipt{}, o.do(ctx, call{owner: orchestrator, work: "main"}, succeed)
}

func (o *owners) AcknowledgeUsage(ctx context.Context, _ port.Scope, receipt wire.UsageReceipt) (wire.Accounting, error) {
	return wire.Accounting{}, o.do(ctx, call{owner: events, work: "usage"}, func() error {
		o.acked[receipt.ReceiptID] = true
		return nil
	})
}

func (o *owners) BeginTurn(ctx context.Context, _ port.Scope, request wire.SendRequest) (wire.BeginResult, error) {
	id := request.Message.MessageID
	return roundTrip(ctx, o.instance, call{owner: orchestrator, work: "main"}, func() (wire.BeginResult, error) {
		if o.begun[id] {
			return wire.BeginResult{}, wire.Errorf(wire.CodeOwnerBindingChanged, "begun before")
		}
		o.begun[id] = true
		return wire.BeginResult{Admission: &wire.TurnAdmission{MessageID: id, PromptHash: request.PromptHash()}}, nil
	})
}

func (o *owners) RecordTurn(ctx context.Context, _ port.Scope, admission wire.TurnAdmission, _ wire.TurnObservation) (wire.RecordedTurn, error) {
	return wire.RecordedTurn{Admission: admission}, o.do(ctx, call{owner: orchestrator, work: "main"}, succeed)
}

func (o *owners) AccountTurn(ctx context.Context, scope port.Scope, turn wire.RecordedTurn, _ []wire.RequiredReceipt, parts int) (wire.AccountedTurn, error) {
	return wire.AccountedTurn{Recorded: turn}, o.DeclareComplete(ctx, scope, wire.TurnCompleteRequest{MessageID: turn.Admission.MessageID, AnswerParts: parts})
}

func (o *owners) DeclareComplete(ctx context.Context, _ port.Scope, declaration wire.TurnCompleteRequest) error {
	return o.do(ctx, call{owner: orchestrator, work: "main"}, func() error {
		o.completed[declaration.MessageID] = declaration
		return nil
	})
}

func (o *owners) Completion(ctx context.Context, _ port.Scope, message wire.UUID) (*wire.TurnCompletion, error) {
	c := call{owner: orchestrator, work: "main"}
	if ctx.Value(messageKey{}) != message {
		c.work = "" // Bootstrap asks while it reads the history.
	}
	return roundTrip(ctx, o.instance, c, func() (*wire.TurnCompletion, error) {
		if o.isDurable(message) {
			return &wire.TurnCompletion{State: wire.CompletionCompleted, AnswerParts: o.completed[message].AnswerParts}, nil
		}
		return &wire.TurnCompletion{State: wire.CompletionBegun}, nil
	})
}

// isDurable reports whether a turn is complete, with its answer stored and all its cost acknowledged.
func (in *instance) isDurable(message wire.UUID) bool {
	_, completed := in.completed[message]
	_, stored := in.materials[wire.AnswerEventID(in.registration.Binding.ContextID(), message, 0)]
	unpaid := slices.ContainsFunc(in.costs[string(in.materials[message].Bytes)], func(id wire.UUID) bool { return !in.acked[id] })
	return completed && stored && !unpaid
}

func (o *owners) ConfirmSuspend(ctx context.Context, _ port.Caller, _ wire.SuspendRequest) error {
	return o.do(ctx, call{owner: orchestrator}, succeed)
}

func (o *owners) ConfirmResume(ctx context.Context, _ port.Caller, _ wire.ResumeRequest) error {
	return o.do(ctx, call{owner: orchestrator}, succeed)
}

func (o *owners) ConfirmBootstrap(ctx context.Context, _ port.Caller, _ wire.ResumeBootstrap) error {
	return o.do(ctx, call{owner: orchestrator}, succeed)
}

func (o *owners) SavedConfiguration(ctx context.Context, _ port.Caller, _ wire.ResumeBootstrap) ([]byte, error) {
	return configuration, o.do(ctx, call{owner: events}, succeed)
}

func (o *owners) VerifyPending(ctx context.Context, _ port.Caller, _ wire.ConfigureRequest, _ string) (wire.Grant, error) {
	return wire.Grant{RegistrationRevision: 1}, o.do(ctx, call{owner: identity, work: "main"}, succeed)
}

func (o *owners) Consume(ctx context.Context, _ port.Scope) (wire.Grant, error) {
	return wire.Grant{}, o.do(ctx, call{owner: identity, work: "main", protected: true}, succeed)
}

func (o *owners) Exchange(ctx context.Context, scope port.Scope) (wire.Exchange, error) {
	return o.Rotate(ctx, scope)
}

func (o *owners) Rotate(ctx context.Context, scope port.Scope) (wire.Exchange, error) {
	return roundTrip(ctx, o.instance, call{owner: identity, work: "main", protected: true}, func() (wire.Exchange, error) {
		if o.issued[scope.Auth.OperationID] {
			return wire.Exchange{Receipt: o.grant, IsReplay: true}, nil
		}
		o.issued[scope.Auth.OperationID] = true
		// The grant and the bearer take turns at running out first.
		lead := time.Duration(1-2*(o.grant.Revision%2)) * 5 * time.Minute
		o.grant = wire.Grant{Revision: o.grant.Revision + 1, State: wire.GrantActive, ExpiresAt: wire.NewTime(scope.Caller.ExpiresAt.Add(lead))}
		o.expires = scope.Caller.ExpiresAt.Add(min(lead, 0))
		return wire.Exchange{Receipt: o.grant, CredentialValue: new(wire.Secret("secret"))}, nil
	})
}

func (o *owners) VerifyGrant(ctx context.Context, scope port.Scope) error {
	return o.do(ctx, call{owner: identity, verifies: observeGrant}, func() error {
		if scope.Auth.Revision != o.grant.Revision {
			o.require(o.lostReply, "a check presented a rotated secret, though no reply was lost")
			return errDenied
		}
		return nil
	})
}

func (o *owners) RevokeGrant(ctx context.Context, _ port.Scope) error {
	return o.do(ctx, call{owner: identity, work: "release"}, func() error {
		o.grant.State = wire.GrantRevoked
		return nil
	})
}

func (o *owners) GrantModel(ctx context.Context, _ port.Scope, _ wire.UUID) (wire.ModelGrant, error) {
	return wire.ModelGrant{ExpiresAt: o.registration.ExpiresAt}, o.do(ctx, call{owner: identity, work: "main", protected: true}, succeed)
}

func (o *owners) RedeemModel(ctx context.Context, _ port.Scope, _ wire.ModelGrant) (wire.ModelCredential, error) {
	o.locked(func() { o.applies = authorities })
	work := "main"
	if pathOf(ctx) == "" {
		work = "renewal"
	}
	return roundTrip(ctx, o.instance, call{owner: identity, work: work, protected: true}, func() (wire.ModelCredential, error) {
		return wire.ModelCredential{Value: "key", ExpiresAt: wire.NewTime(time.Now().Add(credentialLife))}, nil
	})
}

func (o *owners) VerifyModel(ctx context.Context, _ port.Scope, _ wire.ModelGrant) error {
	return o.do(ctx, call{owner: identity, verifies: modelGrant}, succeed)
}

func (o *owners) Write(ctx context.Context, scope port.Scope, m port.Material) (wire.Ack, error) {
	return roundTrip(ctx, o.instance, call{owner: events, work: "main", protected: true}, func() (wire.Ack, error) {
		if first, repeated := o.materials[m.ID]; repeated {
			o.require(slices.Equal(first.Bytes, m.Bytes), "other bytes were written under one %s ID", m.Kind)
			return first.Material, nil
		}
		binding, source := scope.Registration.Binding, scope.Source
		ack := wire.Ack{Identity: binding.Identity(), EventID: m.ID, Position: int64(len(o.journal) + 1)}
		ack.Reference.Material = wire.Material{
			Kind: m.Kind, TenantID: binding.TenantID, AcceptedSelectionHash: source.AcceptedSelectionHash, SDKVersion: source.SDKVersion,
			RuntimeVersion: source.RuntimeVersion, ModelSelectionReference: source.ModelSelectionReference, ModelID: source.ModelID,
		}
		payload, err := wire.Encode(map[wire.MaterialKind]wire.Payload{
			wire.MaterialTurnContent:   {Kind: wire.PayloadTurn, Role: m.Role, Content: &ack.Reference},
			wire.MaterialSDKCache:      {Kind: wire.PayloadCache, Cache: &ack.Reference},
			wire.MaterialConfiguration: {Kind: wire.PayloadConfiguration},
		}[m.Kind])
		o.materials[m.ID] = wire.MaterialRead{Material: ack, Bytes: slices.Clone(m.Bytes)}
		o.journal = append(o.journal, wire.Envelope{EventID: m.ID, Position: ack.Position, Payload: payload})
		return ack, err
	})
}

func (o *owners) Read(ctx context.Context, _ port.Scope, id wire.UUID, _ wire.MaterialKind) (*wire.MaterialRead, error) {
	c := call{owner: events, work: "main"}
	if ctx.Value(messageKey{}) == id {
		c.work = "" // The probe travels with a check.
	}
	return roundTrip(ctx, o.instance, c, func() (*wire.MaterialRead, error) {
		read, found := o.materials[id]
		if !found {
			return nil, nil
		}
		read.Bytes = slices.Clone(read.Bytes)
		return &read, nil
	})
}

func (o *owners) Journal(ctx context.Context, _ port.Scope, from port.JournalPlace) (wire.JournalPage, error) {
	return roundTrip(ctx, o.instance, call{owner: events, work: "main"}, func() (wire.JournalPage, error) {
		start, _ := strconv.Atoi(from.Cursor)
		end := min(start+journalPage, len(o.journal))
		return wire.JournalPage{Events: o.journal[start:end:end], HasMore: end < len(o.journal), NextCursor: new(strconv.Itoa(end))}, nil
	})
}

func (*owners) LastPrompts(context.Context, port.Scope, int) (*wire.LastPrompts, error) {
	return nil, nil // Like upstream's, these owners lack the route.
}

func (*owners) Attachments(context.Context, port.Scope, wire.UUID) (*wire.Attachments, error) {
	return nil, nil // Like upstream's, these owners lack the route.
}
