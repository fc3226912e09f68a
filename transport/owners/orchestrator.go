package owners

import (
	"context"
	"net/http"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

type orchestrator struct{ owner }

func (o *orchestrator) Registration(ctx context.Context, caller port.Caller, instance wire.UUID) (wire.Registration, error) {
	return get(ctx, &o.owner, call{caller: caller, path: wire.RegistrationPath(instance)}, func(r *wire.Registration) error {
		if err := r.Validate(); err != nil {
			return wire.Errorf(wire.CodeRegistrationUnavailable, "the registration is malformed: %s", wire.AsError(err).Detail)
		}
		return require(wire.CodeRegistrationUnavailable, rule{r.RuntimeInstanceID == instance, "the registration is another instance's"})
	})
}

func (o *orchestrator) Skills(ctx context.Context, scope port.Scope, etag string) (*wire.SkillSet, string, error) {
	c := call{caller: scope.Caller, path: wire.SkillsPath(scope.Registration.RuntimeInstanceID), limit: maxSkillsBytes, etag: &etag}
	set, err := optional(get(ctx, &o.owner, c, func(*wire.SkillSet) error { return nil }))
	if err != nil {
		return nil, "", err
	}
	return set, etag, nil
}

func (o *orchestrator) Authorize(ctx context.Context, scope port.Scope, action wire.Action) (wire.ActionAdmission, error) {
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathAuthorize}, action, allows(action))
}

func (o *orchestrator) AuthorizeContent(ctx context.Context, scope port.Scope, action wire.Action, prompt string) (wire.ActionAdmission, error) {
	request := wire.ActionContent{Request: action, Content: prompt}
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathAuthorizeContent}, request, allows(action))
}

func allows(action wire.Action) func(*wire.ActionAdmission) error {
	return func(a *wire.ActionAdmission) error {
		switch {
		case !a.Answers(action):
			return wire.Errorf(wire.CodeActionAdmissionInvalid, "the decision is not about this action")
		case !a.Allowed():
			return wire.Errorf(wire.CodeActionDenied, "%s is not allowed: %s", action.ActionID, printable(a.ReasonCode))
		}
		return nil
	}
}

func (o *orchestrator) VerifyAction(ctx context.Context, scope port.Scope, admission wire.ActionAdmission) error {
	return echo(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathVerifyAction}, admission, wire.CodeActionAdmissionChanged)
}

func (o *orchestrator) ConfirmSuspend(ctx context.Context, caller port.Caller, request wire.SuspendRequest) error {
	return echo(ctx, &o.owner, call{caller: caller, path: wire.PathSuspendCurrent}, request, wire.CodeSuspendAuthorityChanged)
}

func (o *orchestrator) ConfirmResume(ctx context.Context, caller port.Caller, request wire.ResumeRequest) error {
	return echo(ctx, &o.owner, call{caller: caller, path: wire.PathResumeCurrent}, request, wire.CodeResumeAuthorityChanged)
}

func (o *orchestrator) ConfirmBootstrap(ctx context.Context, caller port.Caller, request wire.ResumeBootstrap) error {
	return echo(ctx, &o.owner, call{caller: caller, path: wire.PathBootstrapCurrent}, request, wire.CodeResumeAuthorityChanged)
}

// echo calls a route that confirms a body by returning it unchanged.
func echo[Body any](ctx context.Context, o *owner, c call, sent Body, changed wire.Code) error {
	_, err := post(ctx, o, c, sent, func(got *Body) error {
		return require(changed, rule{wire.Same(*got, sent), "the reply does not repeat the request"})
	})
	return err
}

func (o *orchestrator) RegisterSource(ctx context.Context, scope port.Scope) (wire.SourceReceipt, error) {
	r, source := scope.Registration, *scope.Source
	c := call{caller: scope.Caller, path: wire.SourcePath(r.RuntimeInstanceID)}
	return post(ctx, &o.owner, c, wire.SourceRequest{Authorization: scope.Auth, Source: source}, func(s *wire.SourceReceipt) error {
		return require(wire.CodeSDKSourceReceiptInvalid,
			rule{s.RuntimeInstanceID == r.RuntimeInstanceID && s.RegistrationRevision == r.Revision, "the receipt is for another registration"},
			rule{s.SourceGrantID == scope.Auth.GrantID, "the receipt names another grant"},
			rule{s.Source.Equal(source), "the receipt has another source"},
			rule{s.CanonicalPayloadHash == wire.SourceHash(*r, source), "the receipt's hash is wrong"})
	})
}

func (o *orchestrator) ReportUsage(ctx context.Context, scope port.Scope, usage wire.Usage, charge wire.Charge) (wire.UsageReceipt, error) {
	stated, _ := wire.Encode(charge) // It has only numbers and an ID.
	c := call{caller: scope.Caller, path: wire.PathUsage, header: http.Header{wire.HeaderCharge: {string(stated)}}}
	request := wire.UsageRequest{Authorization: scope.Auth, Observation: usage}
	return post(ctx, &o.owner, c, request, func(u *wire.UsageReceipt) error {
		want := usage.Submission(scope.Registration.Binding, *scope.Source)
		// A newer owner may record more than the host derives.
		want.Extra, want.Attribution.Extra = u.Usage.Extra, u.Usage.Attribution.Extra
		want.ModelBinding.Extra, want.Measurement.Extra = u.Usage.ModelBinding.Extra, u.Usage.Measurement.Extra
		return require(wire.CodeUsageReceiptMismatch,
			version(u.ContractVersion),
			rule{u.ReceiptID != wire.UUID{}, "the receipt has no ID"},
			rule{u.Registration.Equal(*scope.Registration), "the receipt is for another registration"},
			rule{wire.Same(u.Usage, want), "the receipt records other usage"},
			rule{u.CanonicalPayloadHash == wire.UsageHash(u.Registration, u.Usage), "the receipt's hash is wrong"})
	})
}
