package effects

import (
	"time"

	"github.com/agenthost/agenthost/effects/audit"
	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/observe"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/states"
)

// Options is everything that a Host is made from. No request changes it.
type Options struct {
	authority.Site
	conversation.Options
	Workspace port.Workspace
	// Checkpoints may be nil. Core.Checkpoints follows from it.
	Checkpoints port.Checkpoints
	// Checkout may be nil.
	Checkout port.Checkout
	// Observer may be nil.
	Observer observe.Observer
	// AuditLog may be nil.
	AuditLog *audit.Log
	// Rules may be nil, which is no rule.
	Rules *rules.Book

	Core     states.Config
	Timeouts Timeouts
}

// Timeouts bounds every wait.
type Timeouts struct {
	// Outage is how long one transition retries an unreachable owner. Default 20 s.
	Outage time.Duration
	// PaidOutage is the same for a turn that the model has answered, whose loss costs money. Default 60 s.
	PaidOutage time.Duration
	// Poll is the pause between authority checks during a send. Default 500 ms.
	Poll time.Duration
	// Turn is the longest that a send may take in all. Default 4 h.
	Turn time.Duration
	// Approval is how long a tool call waits for a person. Default 15 min.
	Approval time.Duration
	// Drain is how long a suspend waits for admitted turns before it is refused. Default 2 min.
	Drain time.Duration
	// Shutdown is how long SIGTERM waits for the running turn before it aborts it.
	// Default 15 s, which leaves time to settle within Kubernetes' 30 s.
	Shutdown time.Duration
}

// DefaultTimeouts returns the defaults that the fields name.
func DefaultTimeouts() Timeouts {
	return Timeouts{
		Outage:     20 * time.Second,
		PaidOutage: time.Minute,
		Poll:       500 * time.Millisecond,
		Turn:       4 * time.Hour,
		Approval:   15 * time.Minute,
		Drain:      2 * time.Minute,
		Shutdown:   15 * time.Second,
	}
}
