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
	ModelRequested ModelState = "requested"
	ModelRunning   ModelState = "running"
	ModelFinished  ModelState = "finished"
	ModelAbandoned ModelState = "abandoned"
	ModelDenied    ModelState = "denied"

	modelAdmit   modelEvent = "admit"
	modelFinish  modelEvent = "finish"
	modelAbandon modelEvent = "abandon"
	modelDeny    modelEvent = "deny"
)

var countRequest = vet("count it against the turn's limits", 0, func(h *Host, m *modelRequest) *wire.Error {
	t := m.Parent().(*turn)
	t.modelRequests++
	return pick(t.modelRequests > h.config.Limits.ModelRequestsPerTurn, errModelRequestsPerTurn, t.exhausted)
})

// A turn cannot go on without its model, so a denial ends it for the same reason.
var modelChart = fsm.MustChart[modelRequest](fsm.Spec[ModelState, modelEvent]{
	Name: ModelMachine, Purpose: "Admits one model request at the gate.",
	Many: true, Parent: whileSending,
	Edges: []fsm.Edge[ModelState, modelEvent]{
		{From: from(ModelRequested), On: modelAdmit, To: ModelRunning, Do: do{{countRequest}, {AwaitLedgerRoom}, {AwaitCredential}, {Answer}}},
		{From: from(ModelRunning), On: modelFinish, To: ModelFinished, When: fsm.Told("the response has ended")},

		{From: from(ModelRequested), On: modelDeny, To: ModelDenied, When: fsm.Failed, Do: do{{stopTurn}}},
		{From: from(ModelRunning), On: modelAbandon, To: ModelAbandoned, When: fsm.Failed},
	},
})

type modelRequest struct {
	fsm.Machine[ModelState, modelEvent]
}

func (m *modelRequest) end() { m.Tell(modelFinish) }
