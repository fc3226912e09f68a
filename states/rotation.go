package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// RotationMachine serves one refresh at a time.
const RotationMachine fsm.Name = "rotation"

// RotationState is how far a refresh has come.
type RotationState string

type rotationEvent string

// The states and events of a rotation.
const (
	RotationIdle      RotationState = "idle"
	RotationRequested RotationState = "requested"
	RotationRotated   RotationState = "rotated"

	rotationReceive rotationEvent = "receive"
	rotationRotate  rotationEvent = "rotate"
	rotationAnswer  rotationEvent = "answer"
	rotationRefuse  rotationEvent = "refuse"
)

// RotateGrant replaces the observe grant's secret, and retains the caller's bearer.
var RotateGrant = call("rotate grant", fsm.Protected|fsm.Acquiring, identity)

var rememberRefresh = act("remember it for replays", func(_ *Host, r *rotation) { r.last = r.asked })

var rotationChart = fsm.MustChart[rotation](fsm.Spec[RotationState, rotationEvent]{
	Name: RotationMachine, Purpose: "Renews the observe grant and the host's bearer.",
	Edges: []fsm.Edge[RotationState, rotationEvent]{
		{From: from(RotationIdle), On: rotationReceive, To: RotationRequested, When: fsm.Told("a new refresh arrives")},
		{From: from(RotationRequested), On: rotationRotate, To: RotationRotated, Do: do{{Check, CheckCaller}, {RotateGrant}, {rememberRefresh}}, Class: fsm.Recording},
		{From: from(RotationRotated), On: rotationAnswer, To: RotationIdle, Do: do{{Answer}}},
		{From: from(RotationRequested, RotationRotated), On: rotationRefuse, To: RotationIdle, When: fsm.Failed, Do: do{{Refuse}}},
	},
})

type rotation struct {
	fsm.Machine[RotationState, rotationEvent]
	// last is the latest refresh that took effect.
	asked, last refresh
}

type refresh struct {
	operation   wire.UUID
	fingerprint wire.Hash
}

// routeRefresh lets one rotation run at a time, and none twice.
func (h *Host) routeRefresh(r Request) bool {
	switch m := fsm.The[*rotation](h.tree); {
	case m.Serving():
		return false
	case h.suspension().In(SuspensionSuspended):
		h.refuse(r, errSuspended)
	case r.Key == m.last.operation:
		h.serveIf(r.Fingerprint == m.last.fingerprint, r, requestVouch, errRefreshConflict)
	default:
		m.asked = refresh{r.Key, r.Fingerprint}
		m.Serve(r.ID, rotationReceive)
	}
	return true
}
