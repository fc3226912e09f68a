package states

import "github.com/agenthost/agenthost/fsm"

// ModelState is how far one model request has come at the gate.
type ModelState string

// The states of a model request.
const (
	ModelRequested ModelState = "requested"
	ModelAdmitted  ModelState = "admitted"
	ModelDenied    ModelState = "denied"
)

type modelEvent string

var modelChart = fsm.MustChart(ModelMachine, ModelRequested, []fsm.Edge[ModelState, modelEvent, Command]{
	{From: from(ModelRequested), On: "admit", To: ModelAdmitted, Do: do{{AwaitLedgerRoom}, {AwaitCredential}, {Answer}}},
	{From: from(ModelRequested), On: "deny", To: ModelDenied},
})

type modelRequest struct {
	path[ModelState, modelEvent]
	request Request
}

func (h *Host) openModelRequest(r Request) {
	m := &modelRequest{path: newPath(modelChart, r.ID), request: r}
	if t := h.sendingFor(r); t != nil {
		t.modelRequests++
		m.failure = pick(t.modelRequests > h.config.Limits.ModelRequestsPerTurn, errModelRequestsPerTurn, t.exhausted)
	}
	h.models = append(h.models, m)
}

// step reports whether the request is over.
func (m *modelRequest) step(h *Host) bool {
	if h.sendingFor(m.request) == nil {
		m.interrupt(h, errTurnOver)
	}
	m.run(h, m.next)
	return m.caller == 0
}

func (m *modelRequest) next(h *Host) modelEvent {
	switch m.state() {
	case ModelRequested:
		return pick[modelEvent](m.failure == nil, "admit", "deny")
	case ModelDenied:
		// A turn cannot go on without its model, so it ends for the same reason.
		if t := h.sendingFor(m.request); t != nil {
			t.interrupt(h, m.failure)
		}
		m.reply(h, m.failure)
	case ModelAdmitted:
	}
	return ""
}
