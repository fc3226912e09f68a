package states

import "github.com/agenthost/agenthost/spec/wire"

// Limits bounds every queue and table of the core.
type Limits struct {
	// PendingTurns may wait beside the running one. Default 16.
	PendingTurns int
	// FinishedTurns are remembered for retries; older ones are looked up in the journal. Default 1,024.
	FinishedTurns int
	// Requests of each kind may be open at once, not counting turns, so that no flood of one locks another out. Default 4,096.
	Requests int
	// UnacknowledgedUsage records may wait before model requests are held back. Default 256.
	UnacknowledgedUsage int
	// ModelRequestsPerTurn ends a tool loop. Default 1,000.
	ModelRequestsPerTurn int
	// ToolCallsPerTurn bounds the table of call IDs. Default 10,000.
	ToolCallsPerTurn int
	// ConnectionsPerTurn bounds what a tool can add to the audit trail. The runner counts
	// them, since those that a rule refuses never reach the core. Default 100,000.
	ConnectionsPerTurn int
	// Destinations have a person's always or no remembered; about further ones they are asked each time. Default 1,024.
	Destinations int
}

// DefaultLimits returns the defaults that the fields name.
func DefaultLimits() Limits {
	return Limits{
		PendingTurns:         16,
		FinishedTurns:        1024,
		Requests:             4096,
		UnacknowledgedUsage:  256,
		ModelRequestsPerTurn: 1000,
		ToolCallsPerTurn:     10_000,
		ConnectionsPerTurn:   100_000,
		Destinations:         1024,
	}
}

// Config is what the core is told once, at start.
type Config struct {
	Limits Limits
	// Checkpoints has the workspace recorded before a turn changes it, and after.
	Checkpoints bool
	// Budget is the conversation's.
	Budget wire.Budget
}

// modelRequestLimit ends a turn before it has more usage records than Agentweaver can account for.
func (h *Host) modelRequestLimit(t *turn) int {
	limit := h.config.Limits.ModelRequestsPerTurn
	return pick(h.profile().Plain || t.request.Child, min(limit, wire.MaxTurnEvents), limit)
}
