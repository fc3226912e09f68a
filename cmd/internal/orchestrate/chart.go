package orchestrate

import "github.com/agenthost/agenthost/fsm"

type state string

const (
	down      state = "down" // no host serves, and one is wanted
	starting  state = "starting"
	adopting  state = "adopting"
	ready     state = "ready"
	draining  state = "draining"
	drained   state = "drained"
	suspended state = "suspended"
	revoked   state = "revoked"
)

type event string

// What can be asked of a session.
const (
	replace      event = "replace"
	heal         event = "heal"
	adopt        event = "adopt"
	suspend      event = "suspend"
	resume       event = "resume"
	resumeAnyway event = "resume_anyway"
)

// What follows by itself.
const (
	stayAsleep event = "stay_asleep"
	revoke     event = "revoke"
	lose       event = "lose"
	launch     event = "launch"
	activate   event = "activate"
	giveUp     event = "give_up"
	turnAway   event = "turn_away"
	drain      event = "drain"
	record     event = "record"
	reopen     event = "reopen"
	doubt      event = "doubt"
)

// refused is a host's own answer to the first request to suspend, after which it serves again.
const refused fsm.Signal = "refused"

type (
	machine struct{ fsm.Machine[state, event] }
	from    = []state
	do      = [][]*fsm.Command
)

var (
	isSuspended = fsm.When("the owners hold a suspension", func(s *Session, _ *machine) bool { return s.known.Suspended })
	isRevoked   = fsm.When("the owners revoked the host", func(s *Session, _ *machine) bool { return len(s.known.Revoked) > 0 })
	isLost      = fsm.When("the host exited, fell silent or cannot be refreshed", func(s *Session, _ *machine) bool { return s.Host().life.Err() != nil })
	wasRefused  = fsm.When("the host refused", func(_ *Session, m *machine) bool { return m.Signalled(refused) })
)

// Chart is a session's lifecycle. Its first rows find the state from what the owners hold, so it stores nothing of its own.
var Chart = fsm.MustChart[machine](fsm.Spec[state, event]{
	Name: "orchestration", Purpose: "Keeps one host serving a session, outside the host: starts, replaces, suspends and resumes it.",
	Edges: settling([]fsm.Edge[state, event]{
		{From: from{down}, On: stayAsleep, When: isSuspended, To: suspended},
		{From: from{down, ready}, On: revoke, When: isRevoked, To: revoked},
		{From: from{ready}, On: lose, When: isLost, To: down, Do: do{{killHost}}},

		{From: from{down}, On: heal, When: fsm.Told("the supervisor has paused"), To: starting, Do: do{{reportLoss}}},
		{From: from{down, ready, revoked}, On: replace, When: fsm.Told("a new host is asked for"), To: starting},
		{From: from{suspended}, On: resume, When: fsm.Told("a resume is asked for"), To: starting},
		{From: from{suspended}, On: resumeAnyway, When: fsm.Told("a changed workspace is accepted"), To: starting, Do: do{{forgetSuspension}}},
		{From: from{starting}, On: launch, To: ready, Do: do{{discardHosts}, {launchHost}, {activateHost}}},
		{From: from{starting, suspended}, On: giveUp, When: fsm.Failed, To: down, Do: do{{discardHosts}}},

		{From: from{down, ready, revoked, suspended}, On: adopt, When: fsm.Told("a spawned host is offered"), To: adopting},
		{From: from{adopting}, On: activate, To: ready, Do: do{{activateHost}}},
		{From: from{adopting}, On: turnAway, When: fsm.Failed, To: down},

		{From: from{ready}, On: suspend, When: fsm.Told("a suspend is asked for"), To: draining},
		{From: from{draining}, On: drain, To: drained, Do: do{{fetchReceipt}}},
		{From: from{drained}, On: record, To: suspended, Do: do{{recordReceipt}, {stopHost}, {discardHosts}}},
		{From: from{draining}, On: reopen, When: fsm.FailedAnd(wasRefused), To: ready, Do: do{{abandonSuspend}}},
		// The host may have suspended itself, and would then refuse every turn for good.
		{From: from{draining, drained}, On: doubt, When: fsm.Failed, To: down, Do: do{{abandonSuspend}, {stopHost}}},
	}),
})

// settling marks the edges that have work as needing no authority check: here, the owners are asked directly.
func settling(edges []fsm.Edge[state, event]) []fsm.Edge[state, event] {
	for i, edge := range edges {
		if edge.Do != nil {
			edges[i].Class = fsm.Settling
		}
	}
	return edges
}
