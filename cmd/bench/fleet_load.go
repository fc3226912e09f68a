package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/effects/await"
)

// load is what a fleet uses. CPU time is in milliseconds.
type load struct{ server, database, transactions float64 }

func (a load) plus(b load, times float64) load {
	return load{a.server + b.server*times, a.database + b.database*times, a.transactions + b.transactions*times}
}

func (a load) per(n float64) load { return load{}.plus(a, 1/n) }

// statisticsLag is how long PostgreSQL may keep a connection's count of transactions to itself.
const statisticsLag = 11 * time.Second

// used is the load so far.
func (f *fleet) used(ctx context.Context) (l load, _ error) {
	queryErr := pgtest.Exec(ctx, f.Database, "SELECT (xact_commit + xact_rollback)::float FROM pg_stat_database WHERE datname = current_database()", &l.transactions)
	server, serverErr := footprintOf(f.replica.Pid)
	l.server = server.cpu.Seconds() * 1000
	family, familyErr := fleettest.Processes()
	postmaster, err := procfs.NewProc(f.database.PID())
	if err != nil {
		return l, err
	}
	stat, err := postmaster.Stat()
	stat.UTime, stat.STime = stat.UTime+uint(stat.CUTime), stat.STime+uint(stat.CSTime) // Connections that have ended count too.
	for _, process := range append(family.Below(stat.PID), stat) {
		l.database += process.CPUTime() * 1000
	}
	return l, errors.Join(queryErr, serverErr, familyErr, err)
}

// cost is the load of some work and a pause after it, beyond a background load for each second.
func (f *fleet) cost(ctx context.Context, background load, pause time.Duration, work func() error) (load, error) {
	before, beforeErr := f.used(ctx)
	began := time.Now()
	err := errors.Join(beforeErr, work(), await.For(ctx, pause))
	after, afterErr := f.used(ctx)
	return after.plus(before, -1).plus(background, -time.Since(began).Seconds()), errors.Join(err, afterErr)
}

// rate is the load of each second in which no request comes.
func (f *fleet) rate(ctx context.Context, window time.Duration) (load, error) {
	settleErr := await.For(ctx, statisticsLag)
	total, err := f.cost(ctx, load{}, window, func() error { return nil })
	return total.per(window.Seconds()), errors.Join(settleErr, err)
}

// load wakes the live sessions, and returns the table of what they cost.
func (c *fleetCmd) load(ctx context.Context, r *report, f *fleet) (table, error) {
	const turnsEach = 6
	live, n := make([]sender, c.Live), float64(c.Live)
	progress("measuring the load of no live session, and of %d", c.Live)
	empty, emptyErr := f.rate(ctx, c.Window)
	before, beforeErr := footprintOf(f.replica.Pid)
	wakeErr := each(c.Live, 2, func(i int) error {
		session, err := f.create(ctx)
		live[i] = f.to(session)
		return errors.Join(err, live[i].check(ctx, textTurn))
	})
	atRest, restErr := f.rate(ctx, c.Window)
	if err := errors.Join(emptyErr, beforeErr, wakeErr, restErr); err != nil {
		return nil, err
	}

	progress("measuring the load of turns")
	turn := func(e exchange, turns, atOnce int) (load, error) {
		total, err := f.cost(ctx, atRest, statisticsLag, func() error {
			return each(turns, atOnce, func(i int) error { return live[i%c.Live].check(ctx, e) })
		})
		return total.per(float64(turns)), err
	}
	text, textErr := turn(textTurn, turnsEach*c.Live, 2)
	command, commandErr := turn(shellTurn("true"), turnsEach*c.Live, 2)
	slow, slowErr := turn(slowTurn(c.Window), c.Live, c.Live)

	after, afterErr := footprintOf(f.replica.Pid)
	all, err := footprintOfAll(f.replica.Pid)
	r.details.add("Server's RSS for each live session, after all were in a turn at once", fmt.Sprintf("%.2f MiB", (after.resident-before.resident)/n))
	r.details.add("A live session's host, supervisors and runtime, not mapped from files", mib((all.private-after.private)/n))
	return sizing(empty, atRest.plus(empty, -1).per(n), slow.plus(text, -1).per(c.Window.Seconds()), text, command.plus(text, -1)),
		errors.Join(textErr, commandErr, slowErr, afterErr, err)
}

// sizing lists the unit loads, and works out from them the case that docs/fleet.md describes.
func sizing(replica, idle, waiting, turn, call load) table {
	const live, busy, secondsInTurn, callsInTurn = 10_000, 1_000, 60.0, 10
	t := table{{"Load", "Server's CPU", "Database's CPU", "Transactions"}}
	row := func(name string, l load) {
		t.add(name, fmt.Sprintf("%.2f ms", l.server), fmt.Sprintf("%.2f ms", l.database), fmt.Sprintf("%.2f", l.transactions))
	}
	total := func(name string, l load) {
		t.add(name, fmt.Sprintf("%.1f cores", l.server/1000), fmt.Sprintf("%.1f cores", l.database/1000), fmt.Sprintf("%.0f a second", l.transactions))
	}
	row("A replica with no live session, each second", replica)
	row("*idle*: a live session, each second", idle)
	row("*open*: each second of a turn", waiting)
	row("*turn*: a text turn", turn)
	row("*call*: a command, and the model request after it", call)
	quiet := replica.plus(idle, live)
	total("10,000 live, all idle", quiet)
	total("10,000 live, 1,000 of them in a turn", quiet.plus(waiting, busy).plus(turn.plus(call, callsInTurn), busy/secondsInTurn))
	return t
}
