package ownerstest

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// Fault is something wrong in what Environment reports.
type Fault string

// Faults of the placement.
const (
	NoFault                  Fault = ""
	FaultLeaseExpired        Fault = "lease-expired"
	FaultLeaseRevision       Fault = "lease-revision"
	FaultFence               Fault = "fence"
	FaultProviderFence       Fault = "provider-fence"
	FaultResourceGeneration  Fault = "resource-generation"
	FaultObservedResource    Fault = "observed-resource"
	FaultImage               Fault = "image"
	FaultEndpoint            Fault = "endpoint"
	FaultIsolation           Fault = "isolation"
	FaultWorkspaceAttachment Fault = "workspace-attachment"
	FaultNetwork             Fault = "network"
	FaultSandboxFailed       Fault = "sandbox-failed"
	FaultMountPath           Fault = "mount-path"
	FaultOwnerContext        Fault = "owner-context"
	FaultMCPServer           Fault = "mcp-server"
)

// Faults of the startup evidence.
const (
	FaultPhaseMissing     Fault = "phase-missing"
	FaultPhaseImage       Fault = "phase-image"
	FaultPhaseOrder       Fault = "phase-order"
	FaultPhaseInFuture    Fault = "phase-in-future"
	FaultScheduledBudget  Fault = "scheduled-budget"
	FaultConfiguredBudget Fault = "configured-budget"
	FaultTotalBudget      Fault = "total-budget"
)

type report = wire.PlacementReadiness

// flaw is what a fault does to a report, and the code that a host must answer with.
type flaw struct {
	code  wire.Code
	apply func(*report)
}

func notReady(apply func(*report)) flaw { return flaw{wire.CodePlacementNotReady, apply} }

func overBudget(apply func(*report)) flaw { return flaw{wire.CodeStartupTimeBudgetExceeded, apply} }

var flaws = map[Fault]flaw{
	FaultLeaseExpired:        notReady(func(r *report) { r.Placement.LeaseExpiresAt = r.LeaseCreatedAt }),
	FaultLeaseRevision:       notReady(func(r *report) { r.Placement.LeaseRevision++ }),
	FaultFence:               notReady(func(r *report) { r.Placement.CurrentFencingGeneration++ }),
	FaultProviderFence:       notReady(func(r *report) { r.Observation.FencingGeneration++ }),
	FaultResourceGeneration:  notReady(func(r *report) { r.Placement.Resource.Generation++ }),
	FaultObservedResource:    notReady(func(r *report) { r.Observation.Resource.ResourceID = "another" }),
	FaultImage:               notReady(func(r *report) { r.Placement.Image.Digest = otherDigest() }),
	FaultEndpoint:            notReady(func(r *report) { r.Placement.ConfigureEndpoint += "/another" }),
	FaultIsolation:           notReady(func(r *report) { r.Observation.VMIsolationVerified = false }),
	FaultWorkspaceAttachment: notReady(func(r *report) { r.Observation.WorkspaceAttachmentVerified = false }),
	FaultNetwork:             notReady(func(r *report) { r.Observation.VerifiedNetworkGeneration = nil }),
	FaultSandboxFailed:       notReady(func(r *report) { r.Observation.State = wire.SandboxFailed }),
	FaultMountPath:           notReady(func(r *report) { r.WorkspaceMountPath += "-another" }),

	FaultOwnerContext: {wire.CodeOwnerContextStale, func(r *report) { r.Placement.RuntimeOwnerContext.ProjectRevision++ }},
	FaultMCPServer: {wire.CodeMCPServerBindingChanged, func(r *report) {
		r.Placement.MCPServer = &wire.MCPServer{Name: "tools", HTTPSURL: "https://localhost/tools"}
	}},
	FaultPhaseMissing: {wire.CodeStartupPhaseMissingOrImageMismatch, func(r *report) {
		r.Observation.StartupPhases = r.Observation.StartupPhases[:2]
	}},
	FaultPhaseImage: {wire.CodeStartupPhaseMissingOrImageMismatch, func(r *report) {
		r.Observation.StartupPhases[1].ImageDigest = new(otherDigest())
	}},
	FaultPhaseOrder: {wire.CodeStartupEvidenceInvalid, func(r *report) {
		shift(&r.Observation.StartupPhases[2].ObservedAt, -time.Minute) // more than a host allows for clock skew
	}},
	FaultPhaseInFuture: {wire.CodeStartupEvidenceInvalid, func(r *report) {
		shift(&r.Observation.StartupPhases[2].ObservedAt, owners.PhaseBudget)
	}},
	FaultScheduledBudget: overBudget(func(r *report) { shift(&r.LeaseCreatedAt, -2*owners.PhaseBudget) }),
	FaultConfiguredBudget: overBudget(func(r *report) {
		shift(&r.LeaseCreatedAt, -2*owners.PhaseBudget)
		for i := range r.Observation.StartupPhases {
			r.Observation.StartupPhases[i].ObservedAt = r.LeaseCreatedAt
		}
	}),
	FaultTotalBudget: overBudget(func(r *report) {
		shift(&r.LeaseCreatedAt, -time.Minute)
		r.StartupBudgets.TotalSeconds = 1
	}),
}

func shift(t *wire.Time, by time.Duration) { *t = wire.NewTime(t.Time().Add(by)) }

func otherDigest() string { return "sha256:" + string(wire.HashText("another image")) }

// Faults lists every fault, sorted.
func Faults() []Fault { return slices.Sorted(maps.Keys(flaws)) }

// Code is the refusal that a host owes to the fault.
func (f Fault) Code() wire.Code { return flaws[f].code }

// InjectFault puts a fault into every placement read, of this host and of later ones, until the next call.
// [NoFault] heals it. It changes nothing else: noticing it is the host's job.
func (d *Drills) InjectFault(f Fault) error {
	if _, known := flaws[f]; !known && f != NoFault {
		return fmt.Errorf("there is no fault %q: choose one of %v", f, Faults())
	}
	d.fault.Store(&f)
	return nil
}

// spoil puts the fault into a placement.
func (f Fault) spoil(body []byte) ([]byte, error) {
	r, err := wire.DecodeRequest[report](body)
	if err != nil {
		return nil, err
	}
	flaws[f].apply(&r)
	return wire.Encode(r)
}
