package fsm

import (
	"context"
	"errors"
	"fmt"

	looplab "github.com/looplab/fsm"
)

// position is where a machine stands. looplab holds the state, decides what is
// legal and allows one pending transition; this file handles its traps.
type position struct {
	engine  *looplab.FSM
	pending *row
	// shared is set once a clone has the same engine, which neither may move then.
	shared bool
}

var parkEveryEdge = looplab.Callbacks{"leave_state": func(_ context.Context, e *looplab.Event) { e.Async() }}

func (c *Chart) positionAt(state string) position {
	return position{engine: looplab.NewFSM(state, c.events, parkEveryEdge)}
}

func (p *position) state() string { return p.engine.Current() }

// park never passes a caller's context: a cancelled one wedges looplab.
func (p *position) park(c *Chart, r *row) {
	if p.shared {
		*p = c.positionAt(p.state())
	}
	err := p.engine.Event(context.Background(), r.on)
	if _, parked := errors.AsType[looplab.AsyncError](err); !parked {
		panic(fmt.Errorf("%s on %s: %w", c.name, r.on, err)) // The row was chosen for this state.
	}
	p.pending = r
}

func (p *position) complete(c *Chart) {
	if p.shared {
		p.park(c, p.pending)
	}
	if err := p.engine.Transition(); err != nil {
		panic(err) // It was parked above.
	}
	p.pending = nil
}

// abandon starts anew at the committed state, since looplab's CancelTransition wedges it for good.
func (p *position) abandon(c *Chart) { *p = c.positionAt(p.state()) }
