package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// ModelMachine has an instance for each request that the runtime wants to send to the model.
const ModelMachine fsm.Name = "model"

// ModelState is how far one model request has come at the gate.
type ModelState string

type modelEvent string

// The states and events of a model request.
const (
	ModelRequested  ModelState = "requested"
	ModelAllotted   ModelState = "allotted"
	ModelRunning    ModelState = "running"
	ModelFinished   ModelState = "finished"
	ModelAbandoned  ModelState = "abandoned"
	ModelOverBudget ModelState = "over_budget"
	ModelDenied     ModelState = "denied"

	modelAllot   modelEvent = "allot"
	modelAdmit   modelEvent = "admit"
	modelFinish  modelEvent = "finish"
	modelExhaust modelEvent = "exhaust"
	modelAbandon modelEvent = "abandon"
	modelDeny    modelEvent = "deny"
)

// The commands of a budget. Allot works out the most that a request may spend, or fails with the limit that it
// would pass. HoldAllotment has Orchestrator count that much, so that it stays spent if the host dies.
var (
	ReadSpending  = call("read spending", fsm.Read, orchestrator)
	Allot         = local("allot", 0, wire.WorkHost)
	HoldAllotment = call("hold allotment", 0, orchestrator)
)

var (
	countRequest = vet("count it against the turn's limits", 0, func(h *Host, m *modelRequest) *wire.Error {
		t := m.Parent().(*turn)
		t.modelRequests++
		return pick(t.modelRequests > h.modelRequestLimit(t), errModelRequestsPerTurn, t.exhausted)
	})

	budgeted = when("the conversation has a budget", func(h *Host) bool { return h.config.Budget.IsSet() })
	noBudget = fsm.When("no budget applies", func(h *Host, m *modelRequest) bool {
		return !h.config.Budget.IsSet() && !m.Parent().(*turn).request.Budgeted
	})
	// What is left for one request is known only once the one before it has been charged.
	oldestRequest = fsm.When("a budget applies, and every earlier request has ended", func(h *Host, m *modelRequest) bool {
		return fsm.The[*modelRequest](h.tree) == m
	})

	overBudget = fsm.FailedAnd(whenIt("", func(m *modelRequest) bool { return m.FailedBy(Allot) })).Named("it would pass a limit")
	unwanted   = fsm.FailedAnd(whenIt("", func(m *modelRequest) bool { return m.Failure() == errWithdrawn })).Named("the runtime no longer wants it")
)

// A turn cannot go on without its model, so a denial ends it for the same reason.
var modelChart = fsm.MustChart[modelRequest](fsm.Spec[ModelState, modelEvent]{
	Name: ModelMachine, Purpose: "Admits one model request at the gate, within the budgets.",
	Many: true, Parent: whileSending,
	Edges: []fsm.Edge[ModelState, modelEvent]{
		{From: from(ModelRequested), On: modelAdmit, To: ModelRunning, When: noBudget, Do: do{{countRequest}, {AwaitLedgerRoom}, {AwaitCredential}, {Answer}}},
		{From: from(ModelRequested), On: modelAllot, To: ModelAllotted, When: oldestRequest, Do: do{{countRequest}, {AwaitLedgerRoom}, {Allot}}, Class: fsm.Recording},
		{From: from(ModelAllotted), On: modelAdmit, To: ModelRunning, Do: do{{fsm.If(budgeted, HoldAllotment)}, {AwaitCredential}, {Answer}}},
		{From: from(ModelRunning), On: modelFinish, To: ModelFinished, When: fsm.Told("the response has ended")},

		{From: from(ModelRequested), On: modelExhaust, To: ModelOverBudget, When: overBudget, Do: do{{stopTurn}}},
		{From: from(ModelRequested, ModelAllotted), On: modelAbandon, To: ModelAbandoned, When: unwanted},
		{From: from(ModelRequested, ModelAllotted), On: modelDeny, To: ModelDenied, When: fsm.Failed, Do: do{{stopTurn}}},
		{From: from(ModelRunning), On: modelAbandon, To: ModelAbandoned, When: fsm.Failed},
	},
})

type modelRequest struct {
	fsm.Machine[ModelState, modelEvent]
}

// end also takes back a request that still waits, which would hold up the next.
func (m *modelRequest) end() {
	if m.In(ModelRunning) {
		m.Tell(modelFinish)
	} else {
		m.Interrupt(errWithdrawn)
	}
}
