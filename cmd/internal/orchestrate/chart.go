package orchestrate

import (
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

type state string

const (
	down      state = "down" // no host serves, and one is wanted
	starting  state = "starting"
	adopting  state = "adopting"
	ready           = state(owners.Serving)
	draining  state = "draining"
	drained   state = "drained"
	suspended state = "suspended"
	revoked   state = "revoked"

	// Only a session in a fleet comes to these.
	reclaiming state = "reclaiming"
	idle       state = "idle"
	leaving          = state(owners.Leaving)
	released   state = "released"
	deleting   state = "deleting"
	deleted    state = "deleted"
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
	reclaim    event = "reclaim"
	wake       event = "wake"
	startOver  event = "start_over"
	doze       event = "doze"
	stayUp     event = "stay_up"
	leave      event = "leave"
	release    event = "release"
	remove     event = "remove"
	erase      event = "erase"
	postpone   event = "postpone"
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
	isLost      = fsm.When("the host exited, fell silent or cannot be refreshed", func(s *Session, _ *machine) bool {
		return s.Host().life.Err() != nil && s.life.Err() == nil // A launcher that stops watching has not lost it.
	})
	wasRefused = fsm.When("the host refused, and is still needed", func(s *Session, m *machine) bool { return m.Signalled(refused) && !s.idle() })

	isIdle     = fsm.When("it has not been needed for a while", func(s *Session, _ *machine) bool { return s.idle() })
	isBusy     = fsm.When("the host has a turn open, or is needed again", func(s *Session, m *machine) bool { return m.Signalled(busy) || !s.idle() })
	isKept     = whenKept("it is in a fleet", func(*Session, *machine) bool { return true })
	isWanted   = whenKept("it is needed", func(s *Session, _ *machine) bool { return !s.idle() })
	isDeleted  = whenKept("it was deleted", func(s *Session, _ *machine) bool { return s.known.Deleted })
	wasServing = whenKept("its last keeper left a host serving", func(s *Session, _ *machine) bool { return s.known.Keeping.State == owners.Serving && s.Host() == nil })
	// Nobody is there to accept a changed workspace, and the session must not be stranded.
	cannotResume = whenKept("the host refused to resume", func(s *Session, m *machine) bool {
		return s.known.Suspended && m.Failure().Code.Class() != wire.ClassUnavailable
	})
)

func whenKept(name string, holds func(*Session, *machine) bool) fsm.Guard {
	return fsm.When(name, func(s *Session, m *machine) bool { return s.known.Keeping != nil && holds(s, m) })
}

// Chart is a session's lifecycle. Its first rows find the state from what the owners hold, so any process can take
// it up after any step. In a fleet, each state is stored too: other replicas wait for it, and a new keeper starts from it.
var Chart = fsm.MustChart[machine](fsm.Spec[state, event]{
	Name: "orchestration", Purpose: "Keeps one host serving a session, outside the host: starts, replaces, suspends, wakes and deletes it.",
	Edges: settling([]fsm.Edge[state, event]{
		{From: from{down, ready, suspended, revoked}, On: remove, When: isDeleted, To: deleting},
		{From: from{down}, On: reclaim, When: wasServing, To: reclaiming},
		{From: from{down}, On: stayAsleep, When: isSuspended, To: suspended},
		{From: from{down, ready}, On: revoke, When: isRevoked, To: revoked},
		{From: from{ready}, On: lose, When: isLost, To: down, Do: do{{killHost}}},

		{From: from{down}, On: heal, When: fsm.Told("the supervisor has paused"), To: starting, Do: do{{reportLoss}}},
		{From: from{down, ready, revoked}, On: replace, When: fsm.Told("a new host is asked for"), To: starting},
		{From: from{suspended}, On: resume, When: fsm.Told("a resume is asked for"), To: starting},
		{From: from{suspended}, On: resumeAnyway, When: fsm.Told("a changed workspace is accepted"), To: starting, Do: do{{forgetSuspension}}},
		{From: from{down, suspended}, On: wake, When: isWanted, To: starting},
		{From: from{starting}, On: launch, To: ready, Do: do{{discardHosts}, {launchHost}, {activateHost}}},
		{From: from{starting}, On: startOver, When: fsm.FailedAnd(cannotResume), To: down, Do: do{{discardHosts}, {forgetSuspension}}},
		{From: from{starting, suspended, reclaiming}, On: giveUp, When: fsm.Failed, To: down, Do: do{{discardHosts}}},
		{From: from{reclaiming}, On: activate, To: ready, Do: do{{findHost}}},

		{From: from{down, ready, revoked, suspended}, On: adopt, When: fsm.Told("a spawned host is offered"), To: adopting},
		{From: from{adopting}, On: activate, To: ready, Do: do{{activateHost}}},
		{From: from{adopting}, On: turnAway, When: fsm.Failed, To: down},

		{From: from{ready}, On: suspend, When: fsm.Told("a suspend is asked for"), To: draining},
		{From: from{ready}, On: doze, When: isIdle, To: idle, Do: do{{probeHost}}},
		{From: from{idle}, On: stayUp, When: isBusy, To: ready, Do: do{{keepAwake}}},
		{From: from{idle}, On: suspend, To: draining},
		{From: from{idle}, On: postpone, When: fsm.Failed, To: ready},
		{From: from{draining}, On: drain, To: drained, Do: do{{fetchReceipt}}},
		{From: from{drained}, On: record, To: suspended, Do: do{{recordReceipt}, {stopHost}, {discardHosts}}},
		{From: from{draining}, On: reopen, When: fsm.FailedAnd(wasRefused), To: ready, Do: do{{abandonSuspend}}},
		// The host may have suspended itself, and would then refuse every turn for good.
		{From: from{draining, drained}, On: doubt, When: fsm.Failed, To: down, Do: do{{abandonSuspend}, {stopHost}}},

		{From: from{down, suspended, revoked}, On: leave, When: isKept, To: leaving},
		{From: from{leaving}, On: release, To: released, Do: do{{stopHost}, {discardHosts}, {clearHosts}, {releaseSession}}},
		{From: from{deleting}, On: erase, To: deleted, Do: do{{stopHost}, {discardHosts}, {eraseVolume}, {eraseContent}}},
		{From: from{leaving, deleting}, On: postpone, When: fsm.Failed, To: down},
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
