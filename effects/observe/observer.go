// Package observe puts times to what the core does, for the log, the state route and telemetry. It decides nothing.
package observe

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Observer is told of all that a host does. It is called on the goroutine that
// owns the core, so it must never block, and it must neither keep nor change an activity.
type Observer interface {
	// Begin returns the context for what happens within the activity. End gets it back.
	Begin(context.Context, *Activity) context.Context
	End(context.Context, *Activity)
}

// Level tells what an Activity is.
type Level uint8

// A request causes transitions, and a transition starts jobs.
const (
	RequestLevel Level = iota
	TransitionLevel
	JobLevel
	// NativeLevel is a model request or a tool call, from its admission to its end.
	NativeLevel
)

// Activity is something that takes time. It has an error's code but not its
// text, and no other member that could hold a prompt or a credential.
type Activity struct {
	wire.Subject
	Level Level
	// Name is a request's kind, a transition's event, a job's command, or what the runtime does.
	Name string
	// Routine marks what a healthy host does unasked: probes, polls and watches.
	Routine    bool
	Start, End time.Time
	Code       wire.Code

	// A transition's. InState is how long the machine had been in From when it committed.
	From, To string
	Phase    fsm.Phase
	InState  time.Duration

	// A job's. Stopped means that the core cut it short, so that it has no result.
	Command states.Command
	Signal  fsm.Signal
	Stopped bool

	// Usage is set for a request of the kind Meter, and Spent when one that ran a turn ends.
	Usage *wire.Usage
	Spent *Spent
}
