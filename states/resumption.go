package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// ResumptionMachine belongs to the host that takes over from a suspended one.
const ResumptionMachine fsm.Name = "resumption"

// ResumptionState tells whether the restored workspace is the one that was flushed.
type ResumptionState string

type resumptionEvent string

// The states and events of resumption.
const (
	ResumptionNone      ResumptionState = "none"
	ResumptionVerifying ResumptionState = "verifying"
	ResumptionVerified  ResumptionState = "workspace_verified"
	ResumptionResumed   ResumptionState = "resumed"

	resumptionReceive resumptionEvent = "receive"
	resumptionVerify  resumptionEvent = "verify_workspace"
	resumptionResume  resumptionEvent = "resume"
	resumptionForget  resumptionEvent = "forget"
	resumptionRefuse  resumptionEvent = "refuse"
)

// HashWorkspace fails unless the tree has the hash that the suspension gave.
var HashWorkspace = local("hash workspace", fsm.Protected, wire.WorkHost)

var readyByResume = when("the host is ready, by a resume", func(h *Host) bool { return h.ready() && h.profile().Resume })

var resumptionChart = fsm.MustChart[resumption](fsm.Spec[ResumptionState, resumptionEvent]{
	Name: ResumptionMachine, Purpose: "Verifies the restored workspace before a resume may activate the host.",
	Edges: []fsm.Edge[ResumptionState, resumptionEvent]{
		{From: from(ResumptionNone, ResumptionVerified), On: resumptionReceive, To: ResumptionVerifying, When: fsm.Told("a restored workspace is announced")},
		{From: from(ResumptionVerifying), On: resumptionVerify, To: ResumptionVerified, Do: do{{HashWorkspace}, {Answer}}},
		{From: from(ResumptionVerified), On: resumptionResume, To: ResumptionResumed, When: readyByResume},
		{From: from(ResumptionVerified), On: resumptionForget, To: ResumptionNone, When: hostReady},
		{From: from(ResumptionVerifying), On: resumptionRefuse, To: ResumptionNone, When: fsm.Failed, Do: do{{Refuse}}},
	},
})

type resumption struct {
	fsm.Machine[ResumptionState, resumptionEvent]
	fingerprint wire.Hash
}

func (h *Host) resumption() *resumption { return fsm.The[*resumption](h.tree) }

// routeVerification waits for another, and for a bootstrap that is under way.
func (h *Host) routeVerification(r Request) bool {
	switch m := h.resumption(); {
	case m.Serving() || h.bootstrap().Serving():
		return false
	case h.ready():
		h.serveIf(r.Fingerprint == m.fingerprint && m.In(ResumptionResumed), r, requestVouch, errAlreadyActive)
	default:
		m.fingerprint = r.Fingerprint
		m.Serve(r.ID, resumptionReceive)
	}
	return true
}
