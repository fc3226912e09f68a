package states

import "github.com/agenthost/agenthost/fsm"

// WatchState is the beat of the authority poll that runs beside a send.
type WatchState string

// The states of the watch.
const (
	WatchResting   WatchState = "resting"
	WatchConfirmed WatchState = "confirmed"
)

type watchEvent string

// The poll is the closing check of a guarded edge that does nothing but wait.
var watchChart = fsm.MustChart(WatchMachine, WatchResting, []fsm.Edge[WatchState, watchEvent, Command]{
	{From: from(WatchResting), On: "poll", To: WatchConfirmed, Do: do{{AwaitPoll}}},
	{From: from(WatchConfirmed), On: "rest", To: WatchResting},
})

type watch struct {
	path[WatchState, watchEvent]
}

func (w *watch) step(h *Host) {
	if !h.sending() && !w.atRest() {
		w.abort(h, errTurnOver)
	}
	w.run(h, w.next)
}

func (w *watch) next(h *Host) watchEvent {
	if w.failure != nil && w.failure != errTurnOver && h.sending() {
		h.running.interrupt(h, w.failure)
	}
	w.failure = nil
	switch {
	case w.state() == WatchConfirmed:
		return "rest"
	case h.sending():
		return "poll"
	default:
		return ""
	}
}
