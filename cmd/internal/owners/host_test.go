package owners_test

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	endpoint = "https://127.0.0.1:1" + wire.PathConfigure // never called
	modelKey = "ghu_the-model-key"

	orchestrator = owners.Orchestrator
	environment  = owners.Environment
	identity     = owners.Identity
	events       = owners.Events
)

var image = wire.Image{Digest: "sha256:" + strings.Repeat("b", 64), Platform: wire.ImagePlatform, CompressedPullBytes: 1000}

func pin(mode wire.SourceMode) wire.Pin {
	p, _ := wire.ModelBindings{"coding": {ModelID: "model-a", SourceMode: mode}}.Pin("coding", "v1", wire.EffortHigh)
	return p
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func open(t testing.TB, opts owners.Options) *embedded.Owners {
	t.Helper()
	return openIn(t, t.TempDir(), opts)
}

func terms(opts owners.Options) owners.Options {
	opts.Workspace, opts.ModelKey, opts.Model = "/workspace", modelKey, pin(cmp.Or(opts.Model.SourceMode, wire.SourceBYOK))
	return opts
}

func openIn(t testing.TB, dir string, opts owners.Options) *embedded.Owners {
	t.Helper()
	o, err := embedded.Open(dir, terms(opts), 0)
	must.OK(t, err)
	t.Cleanup(func() { must.OK(t, o.Close()) })
	return o
}

// host makes a host's calls by hand, over HTTPS.
type host struct {
	t      testing.TB
	origin func(owners.Owner) string
	client *http.Client
	bearer wire.Secret

	boot          owners.Bootstrap
	reg           wire.Registration
	observe       wire.Grant
	auth          wire.Auth
	model         wire.ModelGrant
	source        wire.SourceReceipt
	configuration wire.Ack
}

// deliver returns the registered host, with its configure grant unspent.
func deliver(t testing.TB, o *embedded.Owners) *host {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: o.CAPool()}, MaxIdleConnsPerHost: 8}
	t.Cleanup(transport.CloseIdleConnections)
	return newHost(t, must.Get(o.Bootstrap()), o.Origin, transport)
}

func newHost(t testing.TB, boot owners.Bootstrap, origin func(owners.Owner) string, transport http.RoundTripper) *host {
	return &host{t: t, origin: origin, client: &http.Client{Transport: transport}, bearer: boot.Bearer.Token, boot: boot, reg: boot.Activate.Registration}
}

func start(t testing.TB, o *embedded.Owners) *host {
	t.Helper()
	must.Get(o.Register(endpoint, image))
	return deliver(t, o).activate()
}

type reply struct {
	t      testing.TB
	what   string
	status int // 0 if none came
	header http.Header
	body   []byte
}

func (h *host) call(owner owners.Owner, method, path string, body []byte, header ...string) reply {
	request := must.Get(http.NewRequestWithContext(h.t.Context(), method, h.origin(owner)+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+h.bearer.Reveal())
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := h.client.Do(request)
	if err != nil {
		return reply{t: h.t, what: path, body: []byte(err.Error())}
	}
	defer func() { _ = response.Body.Close() }()
	equal(h.t, "Cache-Control", response.Header.Get("Cache-Control"), "no-store")
	return reply{h.t, path, response.StatusCode, response.Header, must.Get(io.ReadAll(response.Body))}
}

func (h *host) get(owner owners.Owner, path string, header ...string) reply {
	return h.call(owner, http.MethodGet, path, nil, header...)
}

func (h *host) post(owner owners.Owner, path string, body any, header ...string) reply {
	return h.call(owner, http.MethodPost, path, must.Get(wire.Encode(body)), header...)
}

func (r reply) want(status int, code wire.Code) {
	r.t.Helper()
	if r.status != status || code != "" && string(r.body) != `{"error":"`+string(code)+`"}` {
		r.t.Fatalf("%s: got %d %.200s (%s), want %d %s", r.what, r.status, r.body, r.header.Get(wire.HeaderDetail), status, code)
	}
}

func (r reply) ok() {
	r.t.Helper()
	r.want(http.StatusOK, "")
}

func as[T any](r reply) T {
	r.t.Helper()
	r.ok()
	return must.Get(wire.DecodeRequest[T](r.body))
}

func (h *host) id() wire.UUID { return h.reg.RuntimeInstanceID }

func (h *host) session() string { return h.reg.Binding.SessionID }

func (h *host) pending() reply {
	c := h.boot.Configure
	return h.post(identity, wire.PathVerifyPending, wire.VerifyPendingRequest{
		GrantID: c.GrantID, RuntimeInstanceID: c.RuntimeInstanceID, Revision: 1, Audience: endpoint, DeliveryOperationID: c.OperationID,
		ConfigurationHash: c.ConfigurationHash, CredentialValue: c.CredentialValue, CredentialExpiresAt: c.CredentialExpiresAt,
	})
}

func operating(auth wire.Auth, operation wire.UUID) wire.Auth {
	auth.OperationID = operation
	return auth
}

func (h *host) hold(e wire.Exchange) {
	h.observe, h.auth = e.Receipt, e.Receipt.Auth(*e.CredentialValue)
}

func (h *host) activate() *host {
	h.t.Helper()
	a, secret, b := h.boot.Activate, h.boot.Configure.CredentialValue, h.reg.Binding
	must.OK(h.t, a.Validate())
	spent := as[wire.Grant](h.post(identity, wire.PathConsume, operating(as[wire.Grant](h.pending()).Auth(secret), a.ConsumeOperationID)))
	h.model = as[wire.ModelGrant](h.post(identity, wire.PathModelGrant, wire.ModelGrantRequest{RuntimeInstanceID: h.id(), OperationID: a.ConsumeOperationID}))
	h.hold(as[wire.Exchange](h.post(identity, wire.PathExchange, operating(spent.Auth(secret), a.ExchangeOperationID))))
	facts := wire.Facts{
		RuntimeInstanceID: h.id(), SDKSessionID: b.ContextID(), SDKVersion: "1", RuntimeVersion: "2", ModelSelectionReference: "coding",
		ModelID: "model-a", CatalogHash: wire.HashText(""), SourceMode: wire.FactsBYOK, MeterSource: wire.MeterBYOK,
		AcceptedSelectionHash: b.AcceptedSelectionHash, RegistrationRevision: 1,
	}
	if b.ModelSourceMode == wire.SourceHosted {
		facts.SourceMode, facts.MeterSource = wire.FactsHosted, wire.MeterCopilot
	}
	h.source = as[wire.SourceReceipt](h.post(orchestrator, wire.SourcePath(h.id()), wire.SourceRequest{Authorization: h.auth, Source: facts}))
	h.configuration = as[wire.Ack](h.write(a.ConsumeOperationID, wire.MaterialConfiguration, "", "{}"))
	return h
}

func (h *host) write(id wire.UUID, kind wire.MaterialKind, role wire.Role, content string) reply {
	w := wire.MaterialWrite{
		ContractVersion: 1, EventID: id, RuntimeInstanceID: h.id(), RegistrationRevision: 1,
		ExecutionFence: h.reg.Binding.ExecutionFence, Kind: kind, Bytes: []byte(content), SDKVersion: "1", ModelID: "model-a",
	}
	if role != "" {
		w.Role = &role
	}
	return h.post(events, wire.MaterialWritePath(h.session(), kind), w)
}

func (h *host) writeCache() reply { return h.write(uuid.New(), wire.MaterialSDKCache, "", "\x00cache") }

func (h *host) writePrompt(id wire.UUID, prompt string) reply {
	return h.write(id, wire.MaterialTurnContent, wire.RoleUser, prompt)
}

func (h *host) writeAnswer(id wire.UUID, answer string) {
	h.t.Helper()
	for i, part := range wire.SplitAnswer(answer) {
		h.write(wire.AnswerEventID(h.reg.Binding.ContextID(), id, i), wire.MaterialTurnContent, wire.RoleAssistant, part).ok()
	}
}

func (h *host) tool(id wire.ActionID) wire.Action {
	return wire.Action{
		ContractVersion: 1, RuntimeInstanceID: h.id(), RegistrationRevision: 1, ExecutionFence: h.reg.Binding.ExecutionFence,
		EventID: uuid.New(), ActionID: id, InputHash: wire.HashText("input"), IsToolInvocation: true,
	}
}

func (h *host) authorizeTurn(id wire.UUID, prompt string) reply {
	a := h.tool(wire.ActionModelTurn)
	a.EventID, a.InputHash, a.IsToolInvocation = wire.ModelTurnActionID(h.id(), id, wire.HashText(prompt)), wire.HashText(prompt), false
	if h.reg.Binding.WorkflowBound() {
		a.DispatchID = id
	}
	return h.post(orchestrator, wire.PathAuthorize, a)
}

func (h *host) begin(id wire.UUID, prompt string) reply {
	message := wire.NewSendRequest(wire.NewProof(h.reg, h.observe), id, prompt, wire.DeliveryEnqueue)
	return h.post(orchestrator, wire.PathTurnBegin, wire.BeginRequest{Authorization: h.auth, Message: message, Source: h.source.Source})
}

// usage is a request of 10 tokens in and 5 out, which costs a hosted model 1.5 credits.
func (h *host) usage() wire.Usage {
	native, source := uuid.New(), h.source.Source
	u := wire.Usage{
		EventID: wire.UsageEventID(h.id(), source.SDKSessionID, native), SDKEventID: native, SDKSessionID: source.SDKSessionID,
		OccurredAt: wire.NewTime(time.Now()), ModelID: "model-a", InputTokens: new(int64(10)), OutputTokens: new(int64(5)),
	}
	if source.SourceMode == wire.FactsHosted {
		u.TotalNanoAIU = new(wire.NewDecimal(1_500_000_000, 0))
	}
	return u
}

func (h *host) report(u wire.Usage) reply {
	return h.post(orchestrator, wire.PathUsage, wire.UsageRequest{Authorization: h.auth, Observation: u})
}

func (h *host) settle(u wire.Usage) wire.RequiredReceipt {
	h.t.Helper()
	receipt := as[wire.UsageReceipt](h.report(u))
	equal(h.t, "usage hash", receipt.CanonicalPayloadHash, wire.UsageHash(h.reg, u.Submission(h.reg.Binding, h.source.Source)))
	ack := as[wire.UsageAck](h.post(events, wire.UsageAckPath(h.session()), wire.UsageAckRequest{ReceiptID: receipt.ReceiptID}))
	return wire.RequiredReceipt{SourceReceiptID: ack.SourceReceiptID, Accounting: ack.Accounting}
}

// observed takes a workflow turn as far as its evidence.
func (h *host) observed(id wire.UUID, prompt, answer string, u wire.Usage) wire.RecordedTurn {
	h.t.Helper()
	decision := as[wire.ActionAdmission](h.authorizeTurn(id, prompt))
	admission := as[wire.BeginResult](h.begin(id, prompt)).Admission
	equal(h.t, "verified", as[wire.ActionAdmission](h.post(orchestrator, wire.PathVerifyAction, decision)).Allowed(), true)
	h.writePrompt(id, prompt).ok()
	return as[wire.RecordedTurn](h.post(orchestrator, wire.PathTurnObservation, wire.TurnObservationRequest{
		Authorization: h.auth, Admission: *admission, Observation: wire.TurnObservation{
			Source: h.source.Source, NativeMessageID: uuid.New(), NativeTurnID: "0", NativeTurnStartEventID: uuid.New(),
			NativeTurnEndEventID: uuid.New(), NativeCompletionReceiptEventID: uuid.New(), CompletedAt: u.OccurredAt,
			DurableCursor: "c", OutputHash: wire.HashText(answer), UsageEventIDs: []wire.UUID{u.SDKEventID},
		},
	}))
}

func (h *host) account(recorded wire.RecordedTurn, receipts ...wire.RequiredReceipt) reply {
	return h.post(orchestrator, wire.PathTurnAccounting, wire.AccountingRequest{Authorization: h.auth, Recorded: recorded, RequiredReceipts: receipts})
}

func (h *host) turn(id wire.UUID, prompt, answer string) wire.AccountedTurn {
	h.t.Helper()
	u := h.usage()
	recorded := h.observed(id, prompt, answer, u)
	h.writeAnswer(id, answer)
	h.writeCache().ok()
	return as[wire.AccountedTurn](h.account(recorded, h.settle(u)))
}

func (h *host) completion(id wire.UUID) wire.TurnCompletion {
	h.t.Helper()
	return as[wire.TurnCompletion](h.post(orchestrator, wire.PathTurnCompletion, wire.TurnCompletionRequest{Authorization: h.auth, MessageID: id}))
}

// suspendReceipt does a host's part of a suspension.
func (h *host) suspendReceipt(asked wire.SuspendRequest) wire.SuspendReceipt {
	h.t.Helper()
	must.OK(h.t, asked.Validate())
	h.post(orchestrator, wire.PathSuspendCurrent, asked).ok()
	flush := asked.WorkspaceFlush
	return wire.SuspendReceipt{
		ContractVersion: 1, OperationID: asked.OperationID, ManifestID: asked.ManifestID, Registration: h.reg, SourceGrant: h.observe,
		CacheAcknowledgment:         as[wire.Ack](h.write(asked.ManifestID, wire.MaterialSDKCache, "", "header")),
		ConfigurationAcknowledgment: h.configuration,
		WorkspaceFlush: wire.FlushReceipt{
			ContractVersion: 1, EnvironmentFence: flush.EnvironmentFence, Volume: flush.Volume(), Resource: flush.Resource,
			ExpectedDataGeneration: flush.ExpectedDataGeneration, DataGeneration: flush.ExpectedDataGeneration + 1,
			IdempotencyKey: flush.IdempotencyKey, TreeSHA256: wire.HashText("tree"),
		},
	}
}

func resume(t testing.TB, o *embedded.Owners) *host {
	t.Helper()
	asked := must.Get(o.RegisterResume(endpoint, image))
	must.OK(t, asked.Validate())
	h := deliver(t, o)
	h.post(orchestrator, wire.PathResumeCurrent, asked).ok()
	h.post(orchestrator, wire.PathBootstrapCurrent, h.boot.Activate.ResumeBootstrap).ok()
	saved := as[wire.MaterialRead](h.post(events, wire.PathResumeConfiguration, h.boot.Activate.ResumeBootstrap))
	equal(t, "saved configuration", wire.HashBytes(saved.Bytes), h.boot.Configure.ConfigurationHash)
	return h
}
