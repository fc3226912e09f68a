// Package sim runs the pure core of package states in a model of its
// surroundings: callers, the native session, the owners and their faults. An
// oracle that knows nothing of the core's machines judges every step.
//
// The one world has three drivers. Play follows a written story, Simulate
// follows a seed, and Explore takes every move from every state.
package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/states"
)

// setup is what holds for a whole run. With no bit set, the host is ready and workflow-bound.
type setup uint16

const (
	unbound setup = 1 << iota
	zeroCredit
	priced
	// asking makes shell calls need a person's approval.
	asking
	// tight shrinks every limit, so that a short run meets it.
	tight
	// cold starts before the bootstrap.
	cold
	// suspended starts cold, after an earlier host's suspend.
	suspended
	// listing allows one destination of connections with nobody asked.
	listing
	// budgeted gives the conversation a budget, and turnBudgeted each turn one of its own.
	budgeted
	turnBudgeted
	// checkpointing has the workspace recorded around each turn that can change it.
	checkpointing
	// plain owners are Agentweaver's: they lack our additions and want each prompt, and a workflow's messages are child dispatches.
	plain
	// replacing activates the host to go on from the turn of m1, which another completed.
	replacing
)

var setupNames = []string{"unbound", "zero-credit", "priced", "asking", "tight", "cold", "suspended", "listing", "budgeted", "turn-budgeted", "checkpointing", "plain", "replacing"}

func (s setup) has(bits setup) bool { return s&bits != 0 }

func (s setup) String() string {
	var words []string
	if !s.has(unbound) {
		words = append(words, "workflow")
	}
	for i, name := range setupNames {
		if s.has(1 << i) {
			words = append(words, name)
		}
	}
	return strings.Join(words, " ")
}

func parseSetup(text string) (s setup, _ error) {
	for word := range strings.FieldsSeq(text) {
		if i := slices.Index(setupNames, word); i >= 0 {
			s |= 1 << i
		} else if word != "workflow" {
			return 0, fmt.Errorf("%q is neither workflow nor one of %s", word, strings.Join(setupNames, ", "))
		}
	}
	return s, nil
}

func (s setup) limits() states.Limits {
	if s.has(tight) {
		return states.Limits{PendingTurns: 1, FinishedTurns: 1, Requests: 1, UnacknowledgedUsage: 1, ModelRequestsPerTurn: 2, ToolCallsPerTurn: 2, Destinations: 1}
	}
	return states.DefaultLimits()
}

func (s setup) config() states.Config {
	config := states.Config{Limits: s.limits(), Checkpoints: s.has(checkpointing)}
	if s.has(budgeted) {
		config.Budget.MaxTokens = conversationBudget
	}
	return config
}

// cost is what a move uses up.
type cost uint8

const (
	// due moves happen by themselves in a healthy world. A state without one is at rest.
	due cost = iota
	// overdue moves end a wait for a person, who may never answer.
	overdue
	// free moves may happen or not: a scenario's calls, and what follows from a fault already paid for.
	free

	toolCall
	connection
	outcome
	extraModelRequest
	poll
	renewal

	// The faults.
	revocation
	expiry
	change
	outage
	refusal
	deadline
	exhaustion
	breakage
	rejectedCache
	cutStream
	hangUp
	sigterm
	crash

	costCount
	firstFault = revocation
)

var costNames = [costCount]string{
	toolCall: "tool calls", connection: "connections", outcome: "outcomes to record", extraModelRequest: "further model requests", poll: "authority polls", renewal: "credential renewals",
	revocation: "revocations", expiry: "expiries", change: "changed registrations", outage: "outages or lost replies",
	refusal: "refusals", deadline: "missed deadlines", exhaustion: "exhausted owner limits", breakage: "lost sessions",
	rejectedCache: "rejected caches", cutStream: "cut streams", hangUp: "callers who hang up", sigterm: "SIGTERMs", crash: "crashes",
}

// unlimited is an allowance that is never used up.
const unlimited = 255

type allowances [costCount]uint8

// budget is what may still happen.
type budget struct {
	each allowances
	// faults bounds the faults of all kinds together.
	faults uint8
}

// anyFaults adds up to n faults, of whatever kinds, to the allowances.
func anyFaults(n uint8, each allowances) budget {
	for c := firstFault; c < costCount; c++ {
		each[c] = unlimited
	}
	return budget{each, n}
}

var boundless = anyFaults(unlimited, allowances{toolCall: unlimited, connection: unlimited, outcome: unlimited, extraModelRequest: unlimited, poll: unlimited, renewal: unlimited})

func (b *budget) allows(c cost) bool {
	return c <= free || b.each[c] > 0 && (c < firstFault || b.faults > 0)
}

func (b *budget) spend(c cost) {
	if c > free && b.each[c] != unlimited {
		b.each[c]--
	}
	if c >= firstFault && b.faults != unlimited {
		b.faults--
	}
}

func (b *budget) String() string {
	var parts []string
	for c, n := range b.each {
		switch {
		case n == unlimited && cost(c) < firstFault:
			parts = append(parts, costNames[c]+": any number")
		case n != unlimited && n > 0:
			parts = append(parts, fmt.Sprintf("%s: %d", costNames[c], n))
		}
	}
	if b.faults != unlimited && b.faults > 0 {
		parts = append(parts, fmt.Sprintf("faults of any kind: %d", b.faults))
	}
	return strings.Join(parts, "; ")
}
