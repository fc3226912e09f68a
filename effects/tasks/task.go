// Package tasks shows turns as A2A's tasks. It decides nothing: a task's state is a projection
// of the core's, and of the journal for turns that the core does not remember.
package tasks

import (
	"time"

	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// State is a turn's state as its callers see it.
type State string

// The states of a task.
const (
	Queued    State = "queued"
	Running   State = "running"
	Asking    State = "asking"
	Completed State = "completed"
	Failed    State = "failed"
	Canceled  State = "canceled"
)

// Over reports whether the state is final.
func (s State) Over() bool { return s == Completed || s == Failed || s == Canceled }

// Task is a turn at one moment.
type Task struct {
	ID    wire.UUID
	State State
	// ContextID is set only where the tasks of several sessions are listed together.
	ContextID string
	// Prompt is "" if it was not asked for, or if the turn never stored it and the host has let it go.
	Prompt string
	// UpdatedAt is zero if it is not known.
	UpdatedAt time.Time
	// Tokens is set once the turn is over, unless the host knows it only from the journal.
	Tokens *turn.Tokens
	// Approval is set while the state is Asking. Parallel calls are asked about one at a time.
	Approval *Approval
	// Answer is set once the turn is completed, and Err if it ended otherwise.
	Answer string
	Err    *wire.Error
	// Feed has the turn's progress, and At is this moment in it. Feed may be nil if the turn is over.
	Feed *Feed
	At   Position

	answerParts int
	// unconfirmed marks a failed turn that the owners may have completed all the same.
	unconfirmed bool
}

// WithFeed gives a task whose feed is gone a new one, which holds only the outcome.
func (t Task) WithFeed() Task {
	if t.Feed != nil {
		return t
	}
	feed := newFeed()
	feed.publish(t)
	return feed.Task()
}

// Approval is a tool call or a connection that waits for a person.
type Approval struct {
	ID   states.RequestID
	Call native.ToolCall
	// Rule is the one that asks, and Always what a person can allow beside this call. Either may be empty.
	Rule      string
	Always    []rules.Rule
	ExpiresAt time.Time
}

// Answer is what an approval was given.
type Answer struct {
	Consent wire.Consent
	// Person is the subject of their bearer, and Words what they said beside a no.
	Person, Words string
}
