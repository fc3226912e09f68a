package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

type report = wire.PlacementReadiness

// flaw is something wrong in what Environment reports, and the code that a host must answer with.
type flaw struct {
	code  wire.Code
	apply func(*report)
}

func notReady(apply func(*report)) flaw { return flaw{wire.CodePlacementNotReady, apply} }

func overBudget(apply func(*report)) flaw { return flaw{wire.CodeStartupTimeBudgetExceeded, apply} }

var flaws = map[string]flaw{
	"lease-expired":        notReady(func(r *report) { r.Placement.LeaseExpiresAt = r.LeaseCreatedAt }),
	"lease-revision":       notReady(func(r *report) { r.Placement.LeaseRevision++ }),
	"fence":                notReady(func(r *report) { r.Placement.CurrentFencingGeneration++ }),
	"provider-fence":       notReady(func(r *report) { r.Observation.FencingGeneration++ }),
	"resource-generation":  notReady(func(r *report) { r.Placement.Resource.Generation++ }),
	"observed-resource":    notReady(func(r *report) { r.Observation.Resource.ResourceID = "another" }),
	"image":                notReady(func(r *report) { r.Placement.Image.Digest = otherDigest() }),
	"endpoint":             notReady(func(r *report) { r.Placement.ConfigureEndpoint += "/another" }),
	"isolation":            notReady(func(r *report) { r.Observation.VMIsolationVerified = false }),
	"workspace-attachment": notReady(func(r *report) { r.Observation.WorkspaceAttachmentVerified = false }),
	"network":              notReady(func(r *report) { r.Observation.VerifiedNetworkGeneration = nil }),
	"sandbox-failed":       notReady(func(r *report) { r.Observation.State = wire.SandboxFailed }),
	"mount-path":           notReady(func(r *report) { r.WorkspaceMountPath += "-another" }),

	"owner-context": {wire.CodeOwnerContextStale, func(r *report) { r.Placement.RuntimeOwnerContext.ProjectRevision++ }},
	"mcp-server": {wire.CodeMCPServerBindingChanged, func(r *report) {
		r.Placement.MCPServer = &wire.MCPServer{Name: "tools", HTTPSURL: "https://localhost/tools"}
	}},
	"phase-missing": {wire.CodeStartupPhaseMissingOrImageMismatch, func(r *report) {
		r.Observation.StartupPhases = r.Observation.StartupPhases[:2]
	}},
	"phase-image": {wire.CodeStartupPhaseMissingOrImageMismatch, func(r *report) {
		r.Observation.StartupPhases[1].ImageDigest = new(otherDigest())
	}},
	"phase-order": {wire.CodeStartupEvidenceInvalid, func(r *report) {
		shift(&r.Observation.StartupPhases[2].ObservedAt, -time.Minute) // more than a host allows for clock skew
	}},
	"phase-in-future": {wire.CodeStartupEvidenceInvalid, func(r *report) {
		shift(&r.Observation.StartupPhases[2].ObservedAt, owners.PhaseBudget)
	}},
	"scheduled-budget": overBudget(func(r *report) { shift(&r.LeaseCreatedAt, -2*owners.PhaseBudget) }),
	"configured-budget": overBudget(func(r *report) {
		shift(&r.LeaseCreatedAt, -2*owners.PhaseBudget)
		for i := range r.Observation.StartupPhases {
			r.Observation.StartupPhases[i].ObservedAt = r.LeaseCreatedAt
		}
	}),
	"total-budget": overBudget(func(r *report) {
		shift(&r.LeaseCreatedAt, -time.Minute)
		r.StartupBudgets.TotalSeconds = 1
	}),
}

func shift(t *wire.Time, by time.Duration) { *t = wire.NewTime(t.Time().Add(by)) }

func otherDigest() string { return "sha256:" + string(wire.HashText("another image")) }

func TestEachFaultOfPlacementOrStartupWithholdsReadiness(t *testing.T) {
	t.Parallel()
	r := start(t)
	n := r.register()
	must.OK(r, n.configure(r))
	missed := map[string]wire.StartupFailure{
		"scheduled-budget":  {Kind: wire.FailurePhaseExceeded, Phase: wire.PhaseScheduled},
		"configured-budget": {Kind: wire.FailurePhaseExceeded, Phase: wire.PhaseConfigured},
		"total-budget":      {Kind: wire.FailureTotalExceeded, Phase: wire.PhaseScheduled},
	}
	for name, fault := range flaws {
		t.Run(name, func(t *testing.T) {
			r := rig{r.Stack, t}
			calls := rewrite(r, readPlacement, fault.apply)
			status, header, text := r.post(n.caller, wire.PathActivate, encode(r, n.Activate))
			body, err := wire.DecodeReply[wire.ErrorBody]([]byte(text))
			must.OK(r, err)
			refusal := harness.Refused(r, body.Err(header.Get(wire.HeaderDetail), ""), fault.code)
			must.Equal(r, "the status", status, fault.code.Status())
			must.Equal(r, "whether the cause is named", refusal.Detail != "", true)
			must.Equal(r, "whether the body has a failure", strings.Contains(text, `"failure":`), status == http.StatusServiceUnavailable)
			var failure wire.StartupFailure
			if f := refusal.Failure; f != nil {
				failure = wire.StartupFailure{Kind: f.Kind, Phase: f.Phase}
				must.Equal(r, "whether the deadline had passed", f.ObservedAt.After(f.Deadline) && f.BudgetSeconds > 0, true)
			}
			must.Equal(r, "the missed budget", failure, missed[name])
			harness.Refused(r, n.caller.Ready(r.Context()), wire.CodeHostNotReady)
			must.Equal(r, "grants spent", calls.calls(wire.PathConsume), 0)
		})
	}
	r.Owners.Intercept(nil)
	must.OK(r, n.activate(r))
}

func TestPlacementIsVerifiedOnceMoreBeforeReadinessIsReturned(t *testing.T) {
	t.Parallel()
	r := open(t)
	var configured atomic.Bool
	calls := r.intercept(func(_ context.Context, p point, call *ownerstest.Call) error {
		if p == after(writeConfig) {
			configured.Store(true)
		}
		if configured.Load() && p.call == readPlacement {
			return ownerstest.Rewrite(call, flaws["isolation"].apply)
		}
		return nil
	})
	harness.Refused(r, r.Replace(t.Context()), wire.CodePlacementNotReady)
	must.Equal(r, "revocations of the observe grant", calls.calls(wire.PathSourceRevoke), 1)
}
