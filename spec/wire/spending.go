package wire

// Upstream's protocol has no record of what a key of one's own costs, or of
// which turn made a request. All that this file declares is an addition to it.

// HeaderCharge goes with a [UsageRequest], and holds its [Charge] as JSON.
const HeaderCharge = "Agenthost-Charge"

// Orchestrator's optional routes for budgets, both POST.
const (
	PathSpending = internalRuntime + "spending/read" // SpendingRequest → SpendingTotal
	PathHold     = internalRuntime + "spending/hold" // HoldRequest → Charge, echoed
)

// Tokens counts tokens by how they are priced.
type Tokens struct {
	// Input includes Cached, which the provider read from its cache. Output includes reasoning.
	Input  int64 `json:"inputTokens"`
	Cached int64 `json:"cachedTokens"`
	Output int64 `json:"outputTokens"`
}

// Total is what a limit on tokens counts.
func (t Tokens) Total() int64 { return t.Input + t.Output }

func (t Tokens) plus(times int64, other Tokens) Tokens {
	return Tokens{t.Input + times*other.Input, t.Cached + times*other.Cached, t.Output + times*other.Output}
}

// Spending is what budgets count, of one model request or of many.
type Spending struct {
	Requests int64 `json:"requests"`
	Tokens
	// Estimated is how many of the tokens the provider did not count.
	Estimated int64 `json:"estimatedTokens"`
	// Cost is at the price that each request was made under. It leaves out Unpriced, the tokens that had none.
	Cost     Decimal `json:"cost"`
	Unpriced Tokens  `json:"unpriced,omitzero"`
}

// Priced reports whether any of the tokens had a price.
func (s Spending) Priced() bool { return s.Unpriced != s.Tokens }

// Plus returns the sum.
func (s Spending) Plus(other Spending) Spending { return s.plus(1, other) }

// Minus takes back something that was added.
func (s Spending) Minus(other Spending) Spending { return s.plus(-1, other) }

func (s Spending) plus(times int64, other Spending) Spending {
	return Spending{
		Requests: s.Requests + times*other.Requests, Tokens: s.Tokens.plus(times, other.Tokens), Estimated: s.Estimated + times*other.Estimated,
		Cost: s.Cost.Add(other.Cost.Mul(NewDecimal(times, 0))), Unpriced: s.Unpriced.plus(times, other.Unpriced),
	}
}

// Within reports whether no amount is negative, or above most.
func (s Spending) Within(most int64) bool {
	u := s.Unpriced
	return min(s.Requests, s.Input, s.Cached, s.Output, s.Estimated, u.Input, u.Cached, u.Output) >= 0 && s.Cost.Sign() >= 0 &&
		max(s.Requests, s.Input, s.Cached, s.Output, s.Estimated, u.Input, u.Cached, u.Output) <= most && s.Cost.Cmp(NewDecimal(most, 0)) <= 0
}

// Charge is what one model request adds to the spending of its turn, and of the conversation.
type Charge struct {
	MessageID UUID `json:"messageId"`
	Spending
}

// SpendingRequest asks what all the hosts of this session have spent, holds included.
type SpendingRequest struct {
	Authorization Auth `json:"authorization"`
}

// SpendingTotal answers a [SpendingRequest]. Its version keeps an empty reply from passing for nothing spent.
type SpendingTotal struct {
	ContractVersion int `json:"contractVersion"`
	Spending
	// Today is left out unless the session's user has a daily limit.
	Today Allowance `json:"today,omitzero"`
}

// Allowance is a budget that several sessions share, and what they have spent of it.
// Orchestrator enforces it, by refusing a [HoldRequest]. A host only fits its requests to it.
type Allowance struct {
	Budget
	Spent Spending `json:"spent"`
}

// HoldRequest charges the most that a model request may cost, before it leaves the host.
// The charge stands until a [Usage] with the same event ID replaces it. It can be repeated.
type HoldRequest struct {
	Authorization Auth   `json:"authorization"`
	EventID       UUID   `json:"eventId"`
	Charge        Charge `json:"charge"`
}
