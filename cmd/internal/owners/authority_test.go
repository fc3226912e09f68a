package owners_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (h *host) registration(header ...string) reply {
	return h.get(orchestrator, wire.RegistrationPath(h.id()), header...)
}

func (h *host) placement() wire.PlacementReadiness {
	h.t.Helper()
	return as[wire.PlacementReadiness](h.get(environment, wire.PlacementPath(h.reg.Binding)))
}

func (h *host) verifyModel() reply {
	return h.post(identity, wire.PathModelVerify, wire.ModelReceiptRequest{Receipt: h.model})
}

func (h *host) redeem() reply {
	return h.post(identity, wire.PathModelRedeem, wire.ModelReceiptRequest{Receipt: h.model})
}

func TestBearers(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	first, actor, later := h.bearer, h.reg.Binding.ActorID.String(), jwt.NewNumericDate(time.Now().Add(time.Hour))
	audience := jwt.Audience{pki.Audience}
	for _, h.bearer = range []wire.Secret{
		"nonsense",
		must.Get(o.IssueBearer(-time.Minute)).Token,
		must.Get(open(t, owners.Options{}).IssueBearer(0)).Token,
		must.Get(o.Issuer.SignBearer(jwt.Claims{Issuer: o.Issuer.URL, Subject: actor, Audience: jwt.Audience{"other"}, Expiry: later})),
		must.Get(o.Issuer.SignBearer(jwt.Claims{Issuer: o.Issuer.URL, Subject: actor, Audience: audience})),
	} {
		h.registration().want(401, wire.CodeUnauthenticated)
	}
	h.bearer = must.Get(o.Issuer.SignBearer(jwt.Claims{Issuer: o.Issuer.URL, Subject: "other", Audience: audience, Expiry: later}))
	h.registration().want(403, wire.CodeOwnerDenied)
	h.bearer = first
	h.registration(wire.HeaderTenant, "other").want(403, wire.CodeOwnerDenied)
	h.get(events, wire.JournalPath("other", "")).want(403, wire.CodeOwnerDenied)

	ctx := oidc.ClientContext(t.Context(), h.client)
	verifier := must.Get(oidc.NewProvider(ctx, o.Issuer.URL)).VerifierContext(ctx, &oidc.Config{ClientID: pki.Audience})
	equal(t, "subject", must.Get(verifier.Verify(ctx, h.bearer.Reveal())).Subject, actor)
	h.registration(wire.HeaderTenant, owners.Tenant).ok()
}

func TestConfigureGrantIsSpentOnce(t *testing.T) {
	o := open(t, owners.Options{})
	must.Get(o.Register(endpoint, image))
	h := deliver(t, o)
	a, secret, grant := h.boot.Activate, h.boot.Configure.CredentialValue, as[wire.Grant](h.pending())
	consume := operating(grant.Auth(secret), a.ConsumeOperationID)
	h.post(identity, wire.PathConsume, operating(grant.Auth("wrong"), uuid.New())).want(403, wire.CodeCredentialUnavailable)
	h.post(identity, wire.PathExchange, consume).want(403, wire.CodeCredentialUnavailable)
	h.post(identity, wire.PathModelGrant, wire.ModelGrantRequest{RuntimeInstanceID: h.id(), OperationID: a.ConsumeOperationID}).want(403, "")

	h.activate()
	h.pending().want(403, wire.CodePendingDeliveryInvalid)
	spent := as[wire.Grant](h.post(identity, wire.PathConsume, consume))
	h.post(identity, wire.PathConsume, operating(consume, uuid.New())).want(409, wire.CodeDeliveryUnavailable)
	h.post(identity, wire.PathExchange, operating(spent.Auth(secret), uuid.New())).want(409, "")
	replay := as[wire.Exchange](h.post(identity, wire.PathExchange, operating(spent.Auth(secret), a.ExchangeOperationID)))
	equal(t, "replayed exchange", replay, wire.Exchange{Receipt: h.observe, IsReplay: true})
	h.post(identity, wire.PathSourceVerify, spent.Auth(secret)).want(403, wire.CodeCredentialUnavailable)
	equal(t, "model key", as[wire.ModelCredential](h.redeem()).Value, modelKey)
	h.model.Revision++
	h.redeem().want(403, wire.CodeModelGrantStale)
}

func TestRotationAndExpiry(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	h.authorizeTurn(uuid.New(), "hi").ok()
	bearer := must.Get(o.IssueBearer(time.Second))
	h.bearer = bearer.Token
	old := operating(h.auth, uuid.New())
	h.hold(as[wire.Exchange](h.post(identity, wire.PathSourceRotate, old)))
	equal(t, "expiry", h.observe.ExpiresAt, wire.NewTime(bearer.ExpiresAt))
	equal(t, "proof's revision", must.Get(o.Proof()).SourceGrantRevision, 2)
	equal(t, "replay", as[wire.Exchange](h.post(identity, wire.PathSourceRotate, old)), wire.Exchange{Receipt: h.observe, IsReplay: true})
	h.post(identity, wire.PathSourceRotate, operating(old, uuid.New())).want(403, wire.CodeCredentialUnavailable)
	h.post(identity, wire.PathSourceVerify, old).want(403, wire.CodeCredentialUnavailable)
	equal(t, "grant", as[wire.Grant](h.post(identity, wire.PathSourceVerify, h.auth)), h.observe)
	h.post(orchestrator, wire.PathUsage, wire.UsageRequest{Authorization: old, Observation: h.usage()}).ok()

	time.Sleep(time.Until(bearer.ExpiresAt))
	h.registration().want(401, wire.CodeUnauthenticated)
	h.settle(h.usage())
	h.bearer = h.boot.Bearer.Token
	h.post(identity, wire.PathSourceVerify, h.auth).want(403, wire.CodeCredentialUnavailable)
	h.writeCache().want(403, wire.CodeCredentialUnavailable)
}

func TestLostAuthorityOnlySettles(t *testing.T) {
	revoked := func(h *host) bool { return as[wire.Registration](h.registration()).State == wire.RegistrationRevoked }
	for lost, shows := range map[owners.Authority]func(*host) bool{
		"replaced":          revoked,
		owners.Registration: revoked,
		"changed":           func(h *host) bool { return !as[wire.Registration](h.registration()).Equal(h.reg) },
		owners.Lease:        func(h *host) bool { return !h.placement().Placement.Holds(h.reg.Binding) },
		owners.Observe:      func(h *host) bool { return h.post(identity, wire.PathSourceVerify, h.auth).status == 403 },
		owners.Model:        func(h *host) bool { return h.verifyModel().status == 403 },
		owners.Skills: func(h *host) bool {
			set := as[wire.SkillSet](h.get(orchestrator, wire.SkillsPath(h.id())))
			return set.Verify(h.reg) == nil && len(set.Skills) > 0
		},
	} {
		t.Run(string(lost), func(t *testing.T) {
			o := open(t, owners.Options{})
			h := start(t, o)
			u := h.usage()
			recorded := h.observed(uuid.New(), "hi", "", u)
			tool := as[wire.ActionAdmission](h.post(orchestrator, wire.PathAuthorize, h.tool(wire.ActionExecShell)))
			equal(t, "shows before", shows(h), false)
			switch lost {
			case "changed":
				must.Get(o.ChangeRegistration(func(b *wire.Binding) { b.ModelBindingPin.ModelID, b.MaxToolCalls = "model-b", new(1) }))
			case "replaced":
				equal(t, "next fence", start(t, o).reg.Binding.ExecutionFence, 2)
			default:
				must.OK(t, o.Revoke(lost))
			}
			equal(t, "shows after", shows(h), true)

			for _, r := range []reply{
				h.post(orchestrator, wire.PathVerifyAction, tool), h.post(orchestrator, wire.PathAuthorize, h.tool(wire.ActionExecShell)),
				h.authorizeTurn(uuid.New(), "next"), h.writeCache(), h.redeem(), h.account(recorded, h.settle(u)),
				h.post(identity, wire.PathSourceRotate, operating(h.auth, uuid.New())),
			} {
				r.want(403, "")
			}
			equal(t, "grant", as[wire.Grant](h.post(identity, wire.PathSourceRevoke, operating(h.auth, uuid.New()))).State, wire.GrantRevoked)
			h.settle(h.usage())
			equal(t, "input tokens", must.Get(o.Usage()).InputTokens, 20)
			start(t, o).turn(uuid.New(), "next", "fine")
		})
	}
}

func TestSkillsAreConditional(t *testing.T) {
	skill := wire.Skill{SkillID: "s", Revision: 1, Name: "café", Instructions: "Brew."}
	skill.ContentDigest = skill.Digest()
	o := open(t, owners.Options{Skills: []wire.Skill{skill}})
	h := start(t, o)
	first := h.get(orchestrator, wire.SkillsPath(h.id()))
	set := as[wire.SkillSet](first)
	must.OK(t, set.Verify(h.reg))
	equal(t, "name", set.Skills[0].Name, "café")
	again := func() reply { return h.get(orchestrator, first.what, "If-None-Match", first.header.Get("ETag")) }
	again().want(http.StatusNotModified, "")
	must.OK(t, o.Revoke(owners.Skills))
	equal(t, "same pins", as[wire.SkillSet](again()).SamePins(set), false)
}

func TestAPlacementMatchesItsRegistration(t *testing.T) {
	h := start(t, open(t, owners.Options{}))
	sound := h.placement().Placement
	equal(t, "holds", sound.Holds(h.reg.Binding) && sound.RuntimeOwnerContext.Matches(h.reg.Binding), true)
}

func TestEnvironmentReportsWhatWasObserved(t *testing.T) {
	o, began := open(t, owners.Options{}), wire.NewTime(time.Now().Add(-time.Minute))
	seen := owners.Observation{Provider: "a-cluster", UID: "a-pod", ImageDigest: "another", CreatedAt: began, ScheduledAt: began, StartedAt: began, NetworkGeneration: 7}
	must.Get(o.Observing(seen).Register(endpoint, image))
	h := deliver(t, o).activate()
	report := h.placement().Observation
	equal(t, "the sandbox", h.reg.Binding.PlacementProviderID+" "+h.reg.Binding.PlacementUID, "a-cluster a-pod")
	equal(t, "vouched for", report.VMIsolationVerified || report.WorkspaceAttachmentVerified, false)
	equal(t, "the network's generation", *report.VerifiedNetworkGeneration, 7)
	equal(t, "the image", *report.StartupPhases[1].ImageDigest, "another")
	equal(t, "its start", report.StartupPhases[2].ObservedAt.Equal(began), true)
}

func TestATurnCountsAsANeedThoughItsCacheIsStoredLast(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	must.Get(o.Want(uuid.New()))
	h.writeAnswer(uuid.New(), "an answer")
	answered := must.Get(o.Journal())[1].OccurredAt
	h.writeCache().ok()
	h.writeCache().ok()
	equal(t, "last needed at the answer", must.Get(o.Status()).Keeping.Wanted.Equal(answered), true)
}

func TestOutage(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	must.OK(t, o.Outage(events, time.Hour))
	h.writeCache().want(503, wire.CodeOwnerUnavailable)
	h.registration().ok()
	must.OK(t, o.Outage(events, 0))
	equal(t, "position", as[wire.Ack](h.writeCache()).Position, 2)
}

func TestIntercept(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	at := func(stage ownerstest.Stage, do func() error) {
		o.Intercept(func(_ context.Context, call *ownerstest.Call) error {
			if call.Stage == stage && call.Owner == events && call.Pattern == wire.PatternMaterial {
				return do()
			}
			return nil
		})
	}
	at(ownerstest.Before, func() error { return ownerstest.Refuse(409, "some_code") })
	h.writeCache().want(409, "some_code")
	at(ownerstest.Before, func() error { return ownerstest.ErrDrop })
	h.writeCache().want(0, "")
	equal(t, "position", must.Get(o.Status()).JournalPosition, 1)
	at(ownerstest.After, func() error { return ownerstest.ErrDrop })
	h.writeCache().want(0, "")
	at(ownerstest.After, func() error { return errors.New("lost") })
	h.writeCache().want(503, "")
	equal(t, "position", must.Get(o.Status()).JournalPosition, 3)
	at(ownerstest.Before, func() error { return o.Revoke(owners.Lease) })
	h.writeCache().want(403, wire.CodePlacementNotReady)
}

func TestBadInputStoresNothing(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	for _, body := range []string{``, `null`, `{`, `{}`, `{"extra":1}`} {
		h.call(events, http.MethodPost, wire.MaterialWritePath(h.session(), wire.MaterialSDKCache), []byte(body)).want(400, wire.CodeRequestInvalid)
	}
	h.call(orchestrator, http.MethodPost, wire.PathAuthorize, make([]byte, wire.MaxBodyBytes+1)).want(413, wire.CodeBodyTooLarge)
	h.writePrompt(uuid.New(), strings.Repeat("x", wire.MaxPromptBytes+1)).want(400, wire.CodeA2AMessageInvalid)
	h.write(uuid.New(), wire.MaterialSDKCache, "", strings.Repeat("x", wire.MaxMaterialBytes+1)).want(400, "")
	h.write(uuid.New(), wire.MaterialTurnContent, wire.RoleAgent, "hi").want(400, "")
	h.write(uuid.New(), wire.MaterialConfiguration, "", `{"other":1}`).want(403, "")
	h.get(events, wire.JournalPath(h.session(), "x")).want(400, "")
	h.get(events, wire.RegistrationPath(h.id())).want(404, wire.CodeRouteNotFound)
	h.reg.Binding.ExecutionFence++
	h.writeCache().want(403, wire.CodeRegistrationStale)
	equal(t, "position", must.Get(o.Status()).JournalPosition, 1)
}
