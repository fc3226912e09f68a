package owners

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// DaySpending is what a user's turns of one day have spent. A turn counts for the day, in UTC, of its first charge,
// so that usage always replaces its hold on the same day.
type DaySpending struct {
	Day string `json:"day"`
	wire.Spending
}

// userDays is in the user's partition, by dayKey.
const userDays table[DaySpending] = "user-days"

func dayKey(day string) wire.UUID { return wire.DeriveUUID("agenthost.owners.day.v1", day) }

// day is for a transaction on a user's partition.
func (tx *Tx) day(at wire.Time) DaySpending {
	name := at.Time().UTC().Format(time.DateOnly)
	day, _ := userDays.get(tx, dayKey(name))
	day.Day = name
	return day
}

// dateOf returns the moment that decides a charge's day.
func (tx *Tx) dateOf(c wire.Charge) wire.Time {
	if turn, found := tx.SpendingOf(c.MessageID); found {
		return turn.At
	}
	return now()
}

// allowance is zero where no daily limit applies.
func (tx *Tx) allowance(at wire.Time) (a wire.Allowance) {
	if limit := tx.Options.UserDaily; limit.IsSet() {
		tx.withUser(func(User) { a = wire.Allowance{Budget: limit, Spent: tx.day(at).Spending} })
	}
	return a
}

// affordToday keeps the user's other sessions waiting until the transaction ends, so that no two spend the same remainder.
func (tx *Tx) affordToday(c wire.Charge) error {
	a := tx.allowance(tx.dateOf(c))
	const refusal = "the day's limit is %v, the user's sessions have spent or set aside %v, and the next model request may need %v"
	switch after := a.Spent.Plus(c.Spending); {
	case a.MaxTokens != 0 && after.Total() > int64(a.MaxTokens):
		return denied(wire.CodeDailyLimitExhausted, fmt.Sprintf(refusal, a.MaxTokens, a.Spent.Total(), c.Total()))
	case a.MaxCost.IsSet() && after.Cost.Cmp(a.MaxCost.Decimal) > 0:
		return denied(wire.CodeDailyLimitExhausted, fmt.Sprintf(refusal, a.MaxCost, a.Spent.Cost, c.Cost))
	}
	return nil
}

func (tx *Tx) chargeUser(c wire.Charge, at wire.Time) {
	tx.withUser(func(user User) {
		day := tx.day(at)
		user.Spent, day.Spending = user.Spent.Plus(c.Spending), day.Plus(c.Spending)
		users.put(tx, uuid.Nil, user)
		userDays.put(tx, dayKey(day.Day), day)
	})
}

// Days returns a user's spending on each day that has any, oldest first.
func (o *Owners) Days(ctx context.Context, user wire.UUID) (days []DaySpending, _ error) {
	err := o.inPartition(ctx, o.Store.View, user, func(tx *Tx) { days = userDays.list(tx, 0, math.MaxInt) })
	return days, err
}
