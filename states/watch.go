package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// WatchMachine has an instance for each send.
const WatchMachine fsm.Name = "watch"

// WatchState is the beat of the checks that run beside a send.
type WatchState string

type watchEvent string

// The states and events of the watch.
const (
	WatchResting WatchState = "resting"
	WatchDue     WatchState = "due"
	WatchStopped WatchState = "stopped"

	watchRest watchEvent = "rest"
	watchPoll watchEvent = "poll"
	watchStop watchEvent = "stop"
)

// AwaitPoll is the pause between two checks.
var AwaitPoll = local("await poll", 0, wire.WorkWait)

var startWatch = act("start the watch", func(h *Host, t *turn) { h.tree.Add(&watch{}, t.request.ID, t.request.ID) })

var watchChart = fsm.MustChart[watch](fsm.Spec[WatchState, watchEvent]{
	Name: WatchMachine, Purpose: "Checks authority again and again while the model works.",
	Many: true, Parent: whileSending,
	Edges: []fsm.Edge[WatchState, watchEvent]{
		{From: from(WatchResting), On: watchRest, To: WatchDue, When: fsm.After("the pause is over"), Do: do{{AwaitPoll}}, Class: fsm.Recording, Routine: true},
		{From: from(WatchDue), On: watchPoll, To: WatchResting, Do: do{{Check}}, Routine: true},
		{From: from(WatchResting, WatchDue), On: watchStop, To: WatchStopped, When: fsm.Failed, Do: do{{stopTurn}}, Routine: true},
	},
})

type watch struct {
	fsm.Machine[WatchState, watchEvent]
}
