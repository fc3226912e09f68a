package sim

import (
	"fmt"
	"strings"
)

// Scenario is the bounds of one exploration. Each of its calls may come at any
// time or never, and so may each fault, in any job that can have it.
type Scenario struct {
	Name string
	// Quick scenarios take a second at most. Together they reach every edge of every table.
	Quick bool

	setup  setup
	calls  string
	budget budget
	// joinRounds is a reduction, and loses nothing.
	joinRounds bool
	// promptTimers is a bound: a timer that is called off returns before anything else happens.
	promptTimers bool
}

// Bounds says what the scenario holds.
func (s *Scenario) Bounds() string {
	bounds := fmt.Sprintf("given %s; calls: %s; %s", s.setup, s.calls, &s.budget)
	return strings.TrimSuffix(bounds, "; ") + pick(s.promptTimers, "; a timer that is called off returns at once", "") + pick(s.joinRounds, "; rounds joined", "")
}

func (s *Scenario) world() (*world, error) {
	return newWorld(s.setup, calls(strings.Fields(s.calls)...), s.budget)
}

func exactly(each allowances) budget { return budget{each, unlimited} }

func quick(name string, s setup, calls string, b budget) Scenario {
	return Scenario{Name: name, Quick: true, setup: s, calls: calls, budget: b}
}

func deep(name string, s setup, calls string, b budget) Scenario {
	return Scenario{Name: name, setup: s, calls: calls, budget: b, joinRounds: true}
}

// Scenarios returns every scenario, the quick ones first.
func Scenarios() []Scenario {
	main := deep("main", 0, "m1 m2 retry-m1 suspend", exactly(allowances{toolCall: 2, poll: unlimited, revocation: 1, outage: 1, crash: 1}))
	main.promptTimers = true
	return []Scenario{
		quick("turn", 0, "m1", anyFaults(2, allowances{poll: unlimited})),
		quick("tools", 0, "m1", exactly(allowances{toolCall: 2, outage: 1, exhaustion: 1})),
		quick("audit", unbound, "m1", exactly(allowances{toolCall: 1, outcome: 1, refusal: 1, deadline: 1})),
		quick("retry", unbound, "m1 retry-m1", anyFaults(1, allowances{})),
		quick("conflict", zeroCredit, "m1 conflict-m1", anyFaults(1, allowances{})),
		quick("queue", unbound|tight, "m1 m2 urgent", exactly(allowances{})),
		quick("follow", unbound, "follow-m1 follow-m1-again", exactly(allowances{refusal: 1, breakage: 1})),
		quick("follow-queue", unbound, "m1 follow-m2", exactly(allowances{sigterm: 1})),
		quick("crowd", unbound|tight, "m1 retry-m1 retry-m1-again cancel-m2", exactly(allowances{hangUp: 1})),
		quick("recall", unbound, "m1 retry-m1", exactly(allowances{crash: 1, outage: 1})),
		quick("zero-credit", zeroCredit, "m1 retry-m1", anyFaults(1, allowances{})),
		quick("budget", unbound|budgeted, "m1 m2", exactly(allowances{extraModelRequest: 1, crash: 1})),
		quick("budget-faults", unbound|budgeted, "m1", anyFaults(1, allowances{extraModelRequest: 1})),
		quick("turn-budget", unbound|turnBudgeted, "m1", exactly(allowances{extraModelRequest: 2})),
		quick("cancel", unbound, "m1 m2 cancel-m2", exactly(allowances{})),
		quick("approval", unbound|asking, "m1 approve-tool1 approve-tool1-again", exactly(allowances{toolCall: 1})),
		quick("approval-faults", unbound|asking, "m1", anyFaults(1, allowances{toolCall: 1})),
		quick("approval-refused", unbound|asking, "m1 approve-tool1", exactly(allowances{toolCall: 1, refusal: 1})),
		quick("checkpoint", unbound|checkpointing, "m1", anyFaults(1, allowances{toolCall: 1})),
		quick("seed", 0, "seed", anyFaults(1, allowances{})),
		quick("seed-races", unbound, "seed m1", exactly(allowances{})),
		quick("network", unbound|listing, "m1", anyFaults(1, allowances{connection: 1})),
		quick("network-asked", unbound, "follow-m1 approve-connection1", exactly(allowances{connection: 2})),
		quick("network-always", unbound, "follow-m1 always-connection1", exactly(allowances{connection: 2})),
		quick("network-refused", unbound, "follow-m1 reject-connection1", exactly(allowances{connection: 2})),
		quick("network-unattended", unbound, "m1", exactly(allowances{connection: 1})),
		quick("suspend", 0, "suspend suspend-again", anyFaults(2, allowances{})),
		quick("child", plain, "m1 suspend", exactly(allowances{refusal: 1})),
		quick("root", unbound|plain, "m1 retry-m1", exactly(allowances{refusal: 1, outage: 1})),
		quick("replacement", cold|unbound|plain|replacing, "m1 suspend", exactly(allowances{refusal: 1})),
		quick("shutdown", unbound, "m1", exactly(allowances{sigterm: 1, deadline: 2})),
		quick("refresh", 0, "refresh refresh-again", anyFaults(1, allowances{renewal: 1})),
		quick("reads", 0, "read health", anyFaults(1, allowances{})),
		quick("readiness", 0, "vouch", anyFaults(1, allowances{})),
		quick("recheck", 0, "recheck", anyFaults(1, allowances{})),
		quick("bootstrap", cold|priced, "activate-again", anyFaults(1, allowances{})),
		quick("resume", suspended, "verify-again suspend", anyFaults(1, allowances{})),

		deep("deep-faults", 0, "m1 retry-m1", anyFaults(3, allowances{})),
		deep("deep-session", unbound, "m1 m2 suspend", exactly(allowances{breakage: 1, rejectedCache: 1, refusal: 1, deadline: 1})),
		deep("deep-limits", unbound|tight, "m1 m2 urgent retry-m1", exactly(allowances{extraModelRequest: 2, cutStream: 1})),
		deep("deep-budget", budgeted, "m1 m2", anyFaults(1, allowances{extraModelRequest: 2})),
		deep("deep-cancel", 0, "m1 m2 retry-m1 cancel-m1", anyFaults(1, allowances{})),
		deep("deep-follow", unbound, "m1 follow-m1 follow-m2", anyFaults(1, allowances{})),
		deep("deep-approval", asking, "m1 approve-tool1 reject-tool1", anyFaults(1, allowances{toolCall: 1})),
		deep("deep-approval-races", asking, "m1 approve-tool1 cancel-m1 suspend", exactly(allowances{toolCall: 2})),
		deep("deep-audit", 0, "m1 suspend", anyFaults(1, allowances{toolCall: 1, outcome: 1})),
		deep("deep-checkpoint", unbound|checkpointing, "m1", anyFaults(1, allowances{toolCall: 2})),
		deep("deep-seed", unbound, "seed m1 suspend", anyFaults(1, allowances{})),
		deep("deep-network", unbound, "follow-m1 always-connection1", exactly(allowances{connection: 3, revocation: 1})),
		deep("deep-network-races", unbound, "follow-m1 approve-connection1 cancel-m1 suspend", exactly(allowances{connection: 1, outage: 1})),
		deep("deep-child", plain, "m1 m2 suspend", anyFaults(1, allowances{})),
		deep("deep-shutdown", 0, "m1 m2 suspend", exactly(allowances{sigterm: 1, deadline: 2, revocation: 1})),
		deep("deep-refresh", 0, "m1 refresh refresh-again", anyFaults(1, allowances{renewal: 1})),
		deep("deep-bootstrap", cold, "configure-again activate-again peek", anyFaults(2, allowances{})),
		deep("deep-resume", suspended, "verify-again resume-again suspend", anyFaults(2, allowances{})),
		main,
	}
}
