package states

import "github.com/agenthost/agenthost/fsm"

// GrantMachine is about the secret of the observe grant, which Identity gives out only once.
const GrantMachine fsm.Name = "grant"

// GrantState tells whether the secret that the host holds is still Identity's.
type GrantState string

type grantEvent string

// The states and events of the grant.
const (
	GrantTrusted GrantState = "trusted"
	GrantDoubted GrantState = "doubted"
	GrantLost    GrantState = "lost"

	grantDoubt grantEvent = "doubt"
	grantTrust grantEvent = "trust"
	grantLose  grantEvent = "lose"
)

var exit = act("stop the process", func(h *Host, _ *grant) { h.shutdown().Tell(shutdownTerminate) })

// No passing check ends a doubt, since the rotation may land late.
var grantChart = fsm.MustChart[grant](fsm.Spec[GrantState, grantEvent]{
	Name:    GrantMachine,
	Purpose: "Tells a lost secret from a revoked one. It fails when a replay has no secret, or Identity denies a doubted one.",
	Edges: []fsm.Edge[GrantState, grantEvent]{
		{From: from(GrantTrusted), On: grantDoubt, To: GrantDoubted, When: fsm.Told("a rotation gets no clear reply")},
		{From: from(GrantDoubted), On: grantTrust, To: GrantTrusted, When: fsm.Told("a rotation succeeds")},
		{From: from(GrantTrusted, GrantDoubted), On: grantLose, To: GrantLost, When: fsm.Failed, Do: do{{giveUpAuthority}, {exit}}},
	},
})

type grant struct {
	fsm.Machine[GrantState, grantEvent]
}

func (h *Host) grant() *grant { return fsm.The[*grant](h.tree) }

func (g *grant) learnOfRotation(done Done) {
	switch {
	case done.Err == nil:
		g.Tell(grantTrust)
	case done.Signal == fsm.Unreachable, done.Signal == Garbled:
		g.Tell(grantDoubt)
	}
}
