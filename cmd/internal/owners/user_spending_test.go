package owners

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store/sqlite"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestADaysCostIsSharedByAUsersSessionsAndATurnKeepsItsDay(t *testing.T) {
	db := must.Value(sqlite.Create(t.Context(), filepath.Join(t.TempDir(), "db")))(t)
	defer db.Close()
	o := &Owners{Store: db, Options: Options{UserDaily: wire.Budget{MaxCost: wire.CostLimit{Decimal: wire.NewDecimal(10, 0)}}}}
	alice, bob := Person{"issuer", "alice"}, Person{"issuer", "bob"}
	yesterday, today := wire.NewTime(time.Now().AddDate(0, 0, -1)), now()
	// hold is a request of a turn that began at some time, in a new session.
	hold := func(p Person, began wire.Time, cost int64) bool {
		charge := wire.Charge{MessageID: uuid.New(), Spending: wire.Spending{Cost: wire.NewDecimal(cost, 0)}}
		return nil == o.Session(t.Context(), must.Value(o.Open(t.Context(), p, uuid.NewString(), "", Narrowing{}))(t)).change(func(tx *Tx) error {
			turnSpending.put(tx, charge.MessageID, TurnSpending{At: began})
			err := tx.affordToday(charge)
			tx.spend(charge)
			return err
		})
	}
	must.Equal(t, "what fits",
		[...]bool{hold(alice, yesterday, 9), hold(alice, today, 6), hold(alice, today, 5), hold(bob, today, 5), hold(alice, yesterday, 2), hold(alice, today, 4)},
		[...]bool{true, true, false, true, false, true})
	days := must.Value(o.Days(t.Context(), alice.ID()))(t)
	must.Equal(t, "her days", fmt.Sprint(len(days), days[0].Cost, days[1].Cost), "2 9 10")
}
