package owners

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

type identity struct{ owner }

func (i *identity) VerifyPending(ctx context.Context, caller port.Caller, delivery wire.ConfigureRequest, audience string) (wire.Grant, error) {
	request := wire.VerifyPendingRequest{
		GrantID:             delivery.GrantID,
		RuntimeInstanceID:   delivery.RuntimeInstanceID,
		Revision:            1,
		Audience:            audience,
		ConfigurationHash:   delivery.ConfigurationHash,
		CredentialValue:     delivery.CredentialValue,
		CredentialExpiresAt: delivery.CredentialExpiresAt,
		DeliveryOperationID: delivery.OperationID,
	}
	return post(ctx, &i.owner, call{caller: caller, path: wire.PathVerifyPending}, request, func(g *wire.Grant) error {
		return require(wire.CodePendingDeliveryInvalid,
			rule{g.GrantID == request.GrantID && g.RuntimeInstanceID == request.RuntimeInstanceID &&
				g.Audience == audience && g.ConfigurationHash == request.ConfigurationHash, "the grant is not the delivered one"},
			rule{g.Purpose == wire.PurposeConfigure, "the grant's purpose is not configure"},
			rule{g.State == wire.GrantActive && g.Revision == 1, "the grant is no longer pending"},
			rule{g.ExpiresAt.Equal(request.CredentialExpiresAt), "the grant and the credential expire at different times"})
	})
}

func (i *identity) Consume(ctx context.Context, scope port.Scope) (wire.Grant, error) {
	return post(ctx, &i.owner, call{caller: scope.Caller, path: wire.PathConsume}, scope.Auth, func(g *wire.Grant) error {
		return cmp.Or(grantBecame(g, scope.Auth, wire.GrantConsumed, scope.Auth.Revision+1), grantInScope(g, scope))
	})
}

func (i *identity) Exchange(ctx context.Context, scope port.Scope) (wire.Exchange, error) {
	return post(ctx, &i.owner, call{caller: scope.Caller, path: wire.PathExchange}, scope.Auth, func(e *wire.Exchange) error {
		g := &e.Receipt
		return cmp.Or(grantInScope(g, scope), require(wire.CodeExchangeReceiptInvalid,
			rule{g.GrantID != scope.Auth.GrantID && g.GrantID != wire.UUID{}, "the grant is not a new one"},
			rule{g.Purpose == wire.PurposeObserve && g.State == wire.GrantActive && g.Revision == 1,
				"the grant is not an active observe grant at revision 1"},
			rule{g.ConfigurationHash == scope.Auth.ConfigurationHash, "the grant has another configuration hash"},
			rule{g.Audience == scope.Registration.Binding.ObservationEndpoint, "the grant's audience is not the observation endpoint"},
			carriesCredential(e)))
	})
}

func (i *identity) Rotate(ctx context.Context, scope port.Scope) (wire.Exchange, error) {
	return post(ctx, &i.owner, call{caller: scope.Caller, path: wire.PathSourceRotate}, scope.Auth, func(e *wire.Exchange) error {
		return cmp.Or(
			grantBecame(&e.Receipt, scope.Auth, wire.GrantActive, scope.Auth.Revision+1),
			grantInScope(&e.Receipt, scope),
			require(wire.CodeExchangeReceiptInvalid, carriesCredential(e)))
	})
}

func (i *identity) VerifyGrant(ctx context.Context, scope port.Scope) error {
	_, err := post(ctx, &i.owner, call{caller: scope.Caller, path: wire.PathSourceVerify}, scope.Auth, func(g *wire.Grant) error {
		return cmp.Or(grantBecame(g, scope.Auth, wire.GrantActive, scope.Auth.Revision), grantInScope(g, scope))
	})
	return err
}

// RevokeGrant does not ask that the grant be current: clean-up must work on an expired one too.
func (i *identity) RevokeGrant(ctx context.Context, scope port.Scope) error {
	_, err := post(ctx, &i.owner, call{caller: scope.Caller, path: wire.PathSourceRevoke}, scope.Auth, func(g *wire.Grant) error {
		return grantBecame(g, scope.Auth, wire.GrantRevoked, scope.Auth.Revision+1)
	})
	return err
}

func carriesCredential(e *wire.Exchange) rule {
	if e.CredentialValue == nil {
		return rule{e.IsReplay, "the reply has no credential, yet is no replay"}
	}
	return rule{wire.Hash(*e.CredentialValue).Valid(), "the credential is not 64 lowercase hex digits"}
}

// grantBecame requires the grant that auth names, in the given state.
func grantBecame(g *wire.Grant, auth wire.Auth, state wire.GrantState, revision int64) error {
	return require(wire.CodeGrantReceiptInvalid,
		rule{g.GrantID == auth.GrantID && g.RuntimeInstanceID == auth.RuntimeInstanceID &&
			strings.EqualFold(string(g.Purpose), string(auth.Purpose)) &&
			g.Audience == auth.Audience && g.ConfigurationHash == auth.ConfigurationHash, "the reply is about another grant"},
		rule{g.State == state, "the grant is in another state"},
		rule{g.Revision == revision, "the grant is at another revision"})
}

// grantInScope requires that the grant lie within the registration and the bearer.
func grantInScope(g *wire.Grant, scope port.Scope) error {
	now, r := time.Now(), scope.Registration
	return cmp.Or(
		require(wire.CodeGrantReceiptInvalid,
			rule{wire.AbsoluteURL(g.Issuer) == wire.AbsoluteURL(r.Binding.ActorIssuer), "the grant's issuer is not the actor's"},
			rule{g.ExpiresAt.Time().After(now), "the grant has expired"},
			rule{!g.ExpiresAt.Time().After(scope.Caller.ExpiresAt), "the grant outlives the bearer"},
			rule{!g.RecordedAt.Time().After(now.Add(port.ClockSkew)), "the grant was recorded in the future"}),
		require(wire.CodeGrantRegistrationMismatch,
			rule{g.RuntimeInstanceID == r.RuntimeInstanceID && g.RegistrationRevision == r.Revision, "the grant is for another registration"},
			rule{!g.ExpiresAt.After(r.ExpiresAt), "the grant outlives the registration"}))
}

func (i *identity) GrantModel(ctx context.Context, scope port.Scope, operation wire.UUID) (wire.ModelGrant, error) {
	r := scope.Registration
	request := wire.ModelGrantRequest{RuntimeInstanceID: r.RuntimeInstanceID, OperationID: operation}
	return post(ctx, &i.owner, call{caller: scope.Caller, path: wire.PathModelGrant}, request, func(g *wire.ModelGrant) error {
		return require(wire.CodeModelGrantReceiptInvalid,
			rule{g.GrantID != "" && g.Revision > 0 && g.Purpose == wire.ModelSessionPurpose, "the reply is no model-session grant"},
			rule{g.RuntimeInstanceID == r.RuntimeInstanceID && g.RegistrationRevision == r.Revision, "the grant is for another registration"},
			rule{g.ModelSelectionReference == r.Binding.ModelSelectionReference, "the grant is for another model"},
			rule{fromBoundSource(g, &r.Binding), "the grant is not for the binding's model source"},
			rule{g.ExpiresAt.Time().After(time.Now()), "the grant has expired"},
			rule{!g.ExpiresAt.After(r.ExpiresAt), "the grant outlives the registration"})
	})
}

func fromBoundSource(g *wire.ModelGrant, b *wire.Binding) bool {
	if !absentOr(g.SourceMode, b.ModelSourceMode) || g.ConnectionID != b.ModelConnectionID {
		return false
	}
	if b.ModelSourceMode == wire.SourceHosted {
		return g.ConnectionRevision > 0 && absentOr(g.CredentialKind, wire.CredentialGitHubUserAccess)
	}
	return g.ConnectionRevision == 0 && g.CredentialReference == b.ModelCredentialReference &&
		absentOr(g.CredentialKind, wire.CredentialBYOKKey)
}

// absentOr accepts a member that only some revisions of the owners send.
func absentOr[T comparable](got, want T) bool { return cmp.Or(got, want) == want }

func (i *identity) RedeemModel(ctx context.Context, scope port.Scope, grant wire.ModelGrant) (wire.ModelCredential, error) {
	c := call{caller: scope.Caller, path: wire.PathModelRedeem}
	return post(ctx, &i.owner, c, wire.ModelReceiptRequest{Receipt: grant}, func(m *wire.ModelCredential) error {
		hosted := scope.Registration.Binding.ModelSourceMode == wire.SourceHosted
		return cmp.Or(
			require(wire.CodeModelCredentialResponseInvalid,
				rule{m.Receipt.Equal(grant), "the credential is for another grant"},
				rule{m.Value != "", "the credential is empty"},
				rule{m.ExpiresAt.Time().After(time.Now()), "the credential has expired"},
				rule{!m.ExpiresAt.After(grant.ExpiresAt), "the credential outlives its grant"}),
			require(wire.CodeCopilotAccessTokenInvalid,
				rule{!hosted || strings.HasPrefix(m.Value.Reveal(), "ghu_"), "the credential is no GitHub user access token"}))
	})
}

func (i *identity) VerifyModel(ctx context.Context, scope port.Scope, grant wire.ModelGrant) error {
	c := call{caller: scope.Caller, path: wire.PathModelVerify}
	_, err := post(ctx, &i.owner, c, wire.ModelReceiptRequest{Receipt: grant}, func(g *wire.ModelGrant) error {
		return require(wire.CodeModelGrantStale, rule{g.Equal(grant), "the model grant has changed"})
	})
	return err
}
