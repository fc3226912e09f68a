// Package storetest holds every [store.Store] to one contract.
package storetest

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// Run tests a kind of store. Each call of database makes an empty one, and returns what opens it, as often as asked.
func Run(t *testing.T, database func(*testing.T) func() (store.Store, error)) {
	for name, test := range map[string]func(a, b replica){
		"records keep their first positions":    positions,
		"sessions and tables are apart":         apart,
		"a failed update leaves nothing":        rollback,
		"updates of a session take turns":       turns,
		"a view is a snapshot, and never waits": snapshot,
		"a table can be cleared":                cleared,
		"a joined partition shares the update":  joined,
		"a view cannot write":                   readOnly,
		"an ended context starts nothing":       ended,
	} {
		t.Run(name, func(t *testing.T) {
			open, session := database(t), uuid.New()
			connect := func() replica {
				s := must.Value(open())(t)
				t.Cleanup(func() { must.OK(t, s.Close()) })
				return replica{t, s, session}
			}
			test(connect(), connect())
		})
	}
}

const table store.Table = "things"

var first, second, third = uuid.New(), uuid.New(), uuid.New()

// replica is one process's handle on a session.
type replica struct {
	*testing.T
	store   store.Store
	session uuid.UUID
}

func (r replica) update(step func(store.Tx) error) error {
	return r.store.Update(r.Context(), r.session, step)
}

func (r replica) view(step func(store.Tx)) {
	must.OK(r, r.store.View(r.Context(), r.session, func(tx store.Tx) error {
		step(tx)
		return nil
	}))
}

func (r replica) put(id uuid.UUID, record string) {
	must.OK(r, r.update(func(tx store.Tx) error { return tx.Put(table, id, []byte(record)) }))
}

func (r replica) list(tx store.Tx, after int64, limit int) (records []string) {
	for _, record := range must.Value(tx.List(table, after, limit))(r) {
		records = append(records, string(record))
	}
	return records
}

func (r replica) holds(want ...string) {
	r.view(func(tx store.Tx) {
		must.Equal(r, "the records", r.list(tx, 0, 100), want)
		must.Equal(r, "the last position", must.Value(tx.Last(table))(r), int64(len(want)))
	})
}

func positions(a, b replica) {
	const binary = "\x00\xff"
	a.put(first, "old")
	a.put(second, binary)
	a.put(first, "new")
	a.put(third, "last")
	b.holds("new", binary, "last")
	b.view(func(tx store.Tx) {
		must.Equal(b, "a page", b.list(tx, 1, 1), []string{binary})
		must.Equal(b, "a record", string(must.Value(tx.Get(table, first))(b)), "new")
		must.Equal(b, "a missing record", must.Value(tx.Get(table, uuid.Nil))(b), nil)
	})
}

func apart(a, b replica) {
	b.session = uuid.New()
	a.put(first, "a")
	a.put(second, "a")
	must.OK(b, b.update(func(tx store.Tx) error { return tx.Put("others", first, []byte("other")) }))
	b.holds()
	must.Equal(b, "the sessions", must.Value(b.store.Firsts(b.Context(), table))(b), map[uuid.UUID][]byte{a.session: []byte("a")})
	b.put(first, "b")
	a.holds("a", "a")
	b.holds("b")
}

func rollback(a, b replica) {
	a.put(first, "kept")
	refusal := errors.New("no")
	for _, fail := range []func() error{func() error { return refusal }, func() error { panic(refusal) }} {
		func() {
			defer func() { _ = recover() }()
			err := a.update(func(tx store.Tx) error {
				must.OK(a, errors.Join(tx.Put(table, first, []byte("lost")), tx.Put(table, second, []byte("lost"))))
				must.Equal(a, "its own writes", a.list(tx, 0, 100), []string{"lost", "lost"})
				return fail()
			})
			must.Equal(a, "the error", err, refusal)
		}()
		b.holds("kept")
	}
	a.put(third, "next")
	b.holds("kept", "next")
}

func turns(a, b replica) {
	var group sync.WaitGroup
	for i := range 20 {
		r := []replica{a, b}[i%2]
		group.Go(func() {
			must.Equal(r, "the error", r.update(func(tx store.Tx) error {
				record, err := tx.Get(table, first)
				n, _ := strconv.Atoi(string(record))
				return errors.Join(err, tx.Put(table, first, []byte(strconv.Itoa(n+1))))
			}), nil)
		})
	}
	group.Wait()
	a.holds("20")
}

func snapshot(a, b replica) {
	a.put(first, "before")
	b.view(func(earlier store.Tx) {
		must.Equal(b, "the first reading", b.list(earlier, 0, 100), []string{"before"})
		must.OK(a, a.update(func(tx store.Tx) error {
			err := tx.Put(table, first, []byte("after"))
			a.holds("before")
			b.holds("before")
			return err
		}))
		must.Equal(b, "the second reading", b.list(earlier, 0, 100), []string{"before"})
	})
	b.holds("after")
}

func readOnly(a, _ replica) {
	a.view(func(tx store.Tx) { must.Equal(a, "whether it failed", tx.Put(table, first, []byte("x")) != nil, true) })
	a.holds()
}

func ended(a, _ replica) {
	ctx, cancel := context.WithCancel(a.Context())
	cancel()
	err := a.store.Update(ctx, a.session, func(tx store.Tx) error { return tx.Put(table, first, []byte("x")) })
	must.Equal(a, "whether it was canceled", errors.Is(err, context.Canceled), true)
	a.holds()
}

func cleared(a, b replica) {
	other := replica{b.T, b.store, uuid.New()}
	a.put(first, "one")
	other.put(first, "another session's")
	must.OK(a, a.update(func(tx store.Tx) error {
		must.Equal(a, "a record before", string(must.Value(tx.Get(table, first))(a)), "one")
		err := tx.Clear(table)
		must.Equal(a, "that record after", must.Value(tx.Get(table, first))(a), nil)
		return err
	}))
	must.OK(a, a.store.Scrub(a.Context()))
	must.Equal(a, "the sessions that hold any", must.Value(b.store.Firsts(b.Context(), table))(b), map[uuid.UUID][]byte{other.session: []byte("another session's")})
	a.put(second, "two")
	b.holds("two")
	b.view(func(tx store.Tx) { must.Equal(b, "the last position", must.Value(tx.Last(table))(b), 1) })
}

// joined has many sessions add to one partition's count, and one give up after it has.
func joined(a, b replica) {
	const sessions = 20
	shared, errGivenUp := a.session, errors.New("given up")
	var all sync.WaitGroup
	for i := range sessions + 1 {
		all.Go(func() {
			var want error
			if i == sessions {
				want = errGivenUp
			}
			err := []replica{a, b}[i%2].store.Update(a.Context(), uuid.New(), func(tx store.Tx) error {
				tx, err := tx.Join(shared)
				if err != nil {
					return err
				}
				count, err := tx.Get(table, first)
				n, _ := strconv.Atoi(string(count))
				return errors.Join(err, tx.Put(table, first, []byte(strconv.Itoa(n+1))), want)
			})
			if !errors.Is(err, want) {
				a.Errorf("the update gave %v, not %v", err, want)
			}
		})
	}
	all.Wait()
	b.holds(strconv.Itoa(sessions))
}
