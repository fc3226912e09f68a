package owners

import (
	"cmp"
	"math"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	holds        table[wire.Charge]  = "holds"    // by the event ID of the usage that replaces each
	turnSpending table[TurnSpending] = "spending" // by message ID
)

// maxCharge bounds each amount of one charge, so that the totals cannot overflow.
const maxCharge = 1e15

// TurnSpending is what one turn has spent, however it ended. Until its usage is reported,
// a request under a budget counts at the most that it may cost.
type TurnSpending struct {
	wire.Charge
	// At is when the turn was first charged.
	At wire.Time `json:"at"`
}

// SpendingOf returns what a turn has spent. Releases that did not name a request's turn left no record.
func (tx *Tx) SpendingOf(message wire.UUID) (spent TurnSpending, found bool) {
	return turnSpending.get(tx, message)
}

// Spending returns what the conversation has spent. Its cost does not grow with history.
func (tx *Tx) Spending() wire.Spending { return tx.ledger().spending() }

// spending begins with the usage of the releases that kept no such total.
func (l *ledger) spending() wire.Spending {
	earlier := wire.Tokens{Input: l.Usage.InputTokens, Cached: l.Usage.CacheReadTokens, Output: l.Usage.OutputTokens}
	return *cmp.Or(l.Spending, &wire.Spending{Requests: l.Usage.Requests, Tokens: earlier, Unpriced: earlier})
}

// UsageReport is the usage that Events has acknowledged, beside what budgets count.
type UsageReport struct {
	UsageTotals
	Spending wire.Spending  `json:"spending"`
	Turns    []TurnSpending `json:"turns"`
}

// UsageReport returns the totals, and every turn that was charged, in order.
func (s Session) UsageReport() (UsageReport, error) {
	return View(s, func(tx *Tx) (UsageReport, error) {
		return UsageReport{tx.ledger().Usage, tx.Spending(), turnSpending.list(tx, 0, math.MaxInt)}, nil
	})
}

// ReadSpending tells a host what its budget starts from.
func (tx *Tx) ReadSpending(asked wire.SpendingRequest) (wire.SpendingTotal, error) {
	_, err := tx.observer(asked.Authorization)
	return wire.SpendingTotal{ContractVersion: wire.ContractVersion, Spending: tx.Spending(), Today: tx.allowance(now())}, err
}

// Hold charges a request that is about to leave. A hold that its own usage has overtaken changes nothing.
func (tx *Tx) Hold(asked wire.HoldRequest) (wire.Charge, error) {
	if _, err := tx.sourced(asked.Authorization); err != nil {
		return wire.Charge{}, err
	}
	if asked.EventID == uuid.Nil {
		return wire.Charge{}, invalid("a hold needs an eventId")
	}
	if err := validateCharge(asked.Charge); err != nil {
		return wire.Charge{}, err
	}
	if held, found := holds.get(tx, asked.EventID); found {
		return held, nil
	}
	if _, settled := receipts.get(tx, receiptID(asked.EventID)); !settled {
		if err := tx.affordToday(asked.Charge); err != nil {
			return wire.Charge{}, err
		}
		holds.put(tx, asked.EventID, asked.Charge)
		tx.spend(asked.Charge)
	}
	return asked.Charge, nil
}

func validateCharge(c wire.Charge) error {
	if c.MessageID == uuid.Nil || !c.Within(maxCharge) {
		return invalid("a charge needs a messageId, and amounts from 0 to 10^15")
	}
	return nil
}

// chargeFor takes the host's word on what usage cost. A host that gives none is charged the provider's counts.
func chargeFor(usage wire.Usage, stated *wire.Charge) (wire.Charge, error) {
	if stated != nil {
		return *stated, validateCharge(*stated)
	}
	none := new(int64)
	tokens := wire.Tokens{Input: *cmp.Or(usage.InputTokens, none), Cached: *cmp.Or(usage.CacheReadTokens, none), Output: *cmp.Or(usage.OutputTokens, none)}
	return wire.Charge{Spending: wire.Spending{Requests: 1, Tokens: tokens, Unpriced: tokens}}, nil
}

// settle charges new usage, in place of its hold if it had one.
func (tx *Tx) settle(r UsageRecord) {
	held, _ := holds.get(tx, r.Usage.EventID)
	tx.spend(wire.Charge{MessageID: r.Charge.MessageID, Spending: r.Charge.Minus(held.Spending)})
}

func (tx *Tx) spend(c wire.Charge) {
	ledger := tx.ledger()
	ledger.Spending = new(ledger.spending().Plus(c.Spending))
	tx.saveLedger(ledger)
	at := tx.dateOf(c)
	tx.chargeUser(c, at)
	if c.MessageID == uuid.Nil {
		return
	}
	turn, found := tx.SpendingOf(c.MessageID)
	if !found {
		turn.MessageID, turn.At = c.MessageID, at
	}
	turn.Spending = turn.Plus(c.Spending)
	turnSpending.put(tx, c.MessageID, turn)
}
