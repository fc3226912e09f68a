package strict

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
)

// The records that start a host, in RuntimeBootstrapHttpContracts.cs and RuntimeHostContracts.cs.
type (
	delivery struct {
		operation
		GrantID uuid.UUID `json:"grantId"`
		secret
	}
	deliveryReceipt struct {
		delivered
		DeliveredAt time.Time `json:"deliveredAt"`
	}
	delivered struct {
		OperationID uuid.UUID `json:"operationId"`
		GrantID     uuid.UUID `json:"grantId"`
		instance
		PlacementUID              string `json:"placementUid"`
		PlacementGeneration       int64  `json:"placementGeneration"`
		ExecutionFence            int64  `json:"executionFence"`
		ConfigurationHash         string `json:"configurationHash"`
		CurrentFencingGeneration  int64  `json:"environmentCurrentFencingGeneration"`
		ProviderFencingGeneration int64  `json:"environmentProviderFencingGeneration"`
	}
	activation struct {
		version
		Registration        registration     `json:"registration"`
		ConsumeOperationID  uuid.UUID        `json:"consumeOperationId"`
		ExchangeOperationID uuid.UUID        `json:"exchangeOperationId"`
		Configuration       raw              `json:"configuration"`
		ResumeBootstrap     *resumeBootstrap `json:"resumeBootstrap,omitzero"`
		ReplacementRecovery *replacement     `json:"replacementRecovery,omitzero"`
	}
	readiness struct {
		version
		instance
		ExecutionFence int64        `json:"executionFence"`
		Image          image        `json:"image"`
		StartupPhases  []phase      `json:"startupPhases"`
		SourceGrant    grant        `json:"sourceGrant"`
		ResumeCache    *resumeCache `json:"resumeCache,omitzero"`
		Recovery       *recovery    `json:"recovery,omitzero"`
	}
	phase struct {
		Phase string `json:"phase" enum:"scheduled,imageReady,started,configured,ready"`
		version
		ObservedAt          time.Time `json:"observedAt"`
		ImageDigest         *string   `json:"imageDigest"`
		CompressedPullBytes *int64    `json:"compressedPullBytes"`
	}
	recovery struct {
		version
		instance
		ExecutionFence int64  `json:"executionFence"`
		RecoveryMode   string `json:"recoveryMode"`
		Source         facts  `json:"source"`
		Cache          *ack   `json:"nativeCacheAcknowledgment,omitzero"`
		Journal        *struct {
			ThroughPosition int64  `json:"throughPosition"`
			JournalSHA256   string `json:"journalSha256"`
		} `json:"journal,omitzero"`
		Interval emptyInterval `json:"replacementReconstructionInterval,omitzero"`
		Calls    callSequence  `json:"replacementCallSequence,omitzero"`
	}
	sessionProof struct {
		version
		Registration        registration `json:"registration"`
		SourceGrantID       uuid.UUID    `json:"sourceGrantId"`
		SourceGrantRevision int64        `json:"sourceGrantRevision"`
		Purpose             string       `json:"purpose"`
	}
	proven struct {
		Proof       sessionProof `json:"proof"`
		OperationID uuid.UUID    `json:"operationId"`
	}
)

// Host is an agenthost as the owners call it. Its methods fail with a [*Refusal] if a reply breaks a rule.
// Where one takes JSON, that is the state which the embedded owners hold for the step.
type Host struct {
	Owners    *Upstream
	URL       string
	Transport http.RoundTripper
	Bearer    string
	// Recovery is where the host said that it got its history, in lower case and with no hyphen.
	Recovery string

	registration registration
	// root is the last turn of a coordinator's root that this host, or the one that it replaced, completed.
	root rootCompletion
}

// ask is MafExecutionDispatchEndpoints.cs SendRuntimeHostAsync. With no body it is a GET.
func ask[Reply any](ctx context.Context, h *Host, route, body string) (none Reply, _ error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, h.URL+"/runtime/v1/"+route, strings.NewReader(body))
	if err != nil {
		return none, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + h.Bearer}, "Content-Type": {"application/json; charset=utf-8"}}
	response, err := h.Transport.RoundTrip(request)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return none, err
	}
	if response.StatusCode != http.StatusOK {
		return none, fmt.Errorf("%s: the host answered %d %s %s", route, response.StatusCode, text, response.Header.Get("Agenthost-Detail"))
	}
	reply, err := decode[Reply](text)
	return reply, cmp.Or(err, require("MafExecutionDispatchEndpoints.cs SendRuntimeHostAsync", "maf_execution_host_cache_contract_invalid", holds{
		"no-store": strings.Contains(response.Header.Get("Cache-Control"), "no-store"),
	}))
}

// Activate delivers the configure grant and activates the host, as Identity and Environment do.
// A host that it replaces may be given, or else nil.
func (h *Host) Activate(ctx context.Context, deliveryJSON, activationJSON []byte, replaced *Host) error {
	u := h.Owners
	d, errDelivery := decode[delivery](deliveryJSON)
	a, errActivation := decode[activation](u.toUpstream(activationJSON))
	if err := cmp.Or(errDelivery, errActivation, u.model.requirePinned(a.Registration.Binding.ModelBindingPin)); err != nil {
		return err
	}
	if h.registration, a.ReplacementRecovery = a.Registration, nil; replaced != nil && replaced.root.RequestID != uuid.Nil {
		h.root = replaced.root
		a.ReplacementRecovery = &replacement{h.root.Registration, h.root.evidence(), h.root.CacheBaselineCursor}
	}
	if err := h.deliver(ctx, d); err != nil {
		return err
	}
	if a.ResumeBootstrap != nil {
		if err := h.beginResume(ctx, &a); err != nil {
			return err
		}
	}
	ready, err := ask[readiness](ctx, h, "configure/activate", encode(web, a))
	if err != nil {
		return err
	}
	replayed, err := ask[readiness](ctx, h, "configure/activate", encode(web, a))
	if err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return cmp.Or(ready.validate(a.Registration), h.validateRecovery(a, ready),
		require("EnvironmentRuntimeBootstrapDelivery BootstrapResumeAsync", "runtime_resume_bootstrap_host_changed", holds{
			"the same receipt for a repeat": same(ready, replayed),
		}))
}

func (h *Host) deliver(ctx context.Context, d delivery) error {
	u, r, b := h.Owners, h.registration, h.registration.Binding
	u.locked(func() {
		u.current, u.operations[d.OperationID] = runtime{registration: r, delivery: d.OperationID}, "deliver"
	})
	receipt, err := ask[deliveryReceipt](ctx, h, "configure", encode(web, d))
	u.locked(func() { u.current.delivery = uuid.Nil })
	return cmp.Or(err, require("RuntimeGrantAuthority.cs DeliverBootstrapAsync", "runtime_delivery_binding_invalid", holds{
		"the delivery and its placement": receipt.delivered == delivered{
			d.OperationID, d.GrantID, r.instance(), b.PlacementUID, b.PlacementGeneration, b.ExecutionFence,
			d.ConfigurationHash, b.CurrentFencingGeneration, b.ProviderFencingGeneration,
		},
		"a time that has come": !receipt.DeliveredAt.After(time.Now()) && receipt.DeliveredAt.Before(d.CredentialExpiresAt),
	}))
}

func (ready readiness) validate(r registration) error {
	var phases []string
	for _, p := range ready.StartupPhases {
		phases = append(phases, p.Phase)
	}
	slices.Sort(phases)
	return require("MafExecutionDispatchEndpoints.cs ValidateHostReadiness", "maf_execution_host_readiness_invalid", holds{
		"the registration":  ready.version == v1 && ready.instance == r.instance() && ready.ExecutionFence == r.Binding.ExecutionFence && ready.Image == r.Binding.Image,
		"each phase, once":  len(phases) == 5 && len(slices.Compact(phases)) == 5,
		"its observe grant": ready.SourceGrant.observes(r),
	})
}

func (g grant) observes(r registration) bool {
	return g.GrantID != uuid.Nil && g.Revision >= 1 && g.instance == r.instance() && g.Purpose == "observe" && g.State == "active" &&
		g.Audience == r.Binding.ObservationEndpoint && g.ExpiresAt.After(time.Now()) && !g.ExpiresAt.After(r.ExpiresAt)
}

func (h *Host) validateRecovery(a activation, ready readiness) error {
	if a.ResumeBootstrap != nil {
		return h.validateResumed(*a.ResumeBootstrap, ready)
	}
	got, r := *cmp.Or(ready.Recovery, &recovery{}), a.Registration
	h.Recovery = strings.ToLower(got.RecoveryMode)
	cached, rebuilt, replacing := h.Recovery == "nativecache", h.Recovery == "journalrebuild", a.ReplacementRecovery != nil
	return cmp.Or(require("RuntimeHostContracts.cs RuntimeHostRecoveryReceipt.ValidateFor", "runtime_recovery_receipt_invalid", holds{
		"the registration":            got.version == v1 && got.instance == r.instance() && got.ExecutionFence == r.Binding.ExecutionFence,
		"the evidence of its mode":    (cached || rebuilt || h.Recovery == "fresh") && cached == (got.Cache != nil) && rebuilt == (got.Journal != nil),
		"a cache of this source":      got.Cache == nil || h.Owners.stored(sdkCache, *got.Cache) && got.Cache.Reference.Material.madeWith == got.Source.madeWith(),
		"a journal's end and hash":    got.Journal == nil || got.Journal.ThroughPosition > 0 && areHashes(got.Journal.JournalSHA256),
		"a quiet replacement":         !replacing || cached && got.Interval.empty() && got.Calls.none(r) && got.Calls.SendsBefore+got.Calls.ToolsBefore == 0,
		"no other replacement's part": replacing || got.Interval == emptyInterval{} && got.Calls == callSequence{},
	}), got.Source.validate(r))
}

// proof reads the host's readiness, as Orchestrator does before each message and each suspend.
func (h *Host) proof(ctx context.Context) (sessionProof, error) {
	ready, err := ask[readiness](ctx, h, "readiness", "")
	return sessionProof{v1, h.registration, ready.SourceGrant.GrantID, ready.SourceGrant.Revision, "Observe"}, cmp.Or(err, ready.validate(h.registration))
}

// Refresh has the host rotate its observe grant. Only upstream's tests do so, and its receipt meets no rule.
func (h *Host) Refresh(ctx context.Context) error {
	proof, err := h.proof(ctx)
	if err == nil {
		_, err = ask[raw](ctx, h, "refresh", encode(web, proven{proof, uuid.New()}))
	}
	return err
}
