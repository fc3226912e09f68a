package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/cmd/internal/fleet/api"
	"github.com/agenthost/agenthost/cmd/internal/fleet/fleettest"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/postgres/pgtest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// fewSessions is the size of the fleet that the large one is compared with.
const fewSessions = 100

type fleetCmd struct {
	Sleeping int           `default:"10000" help:"Sessions that sleep in the large fleet."`
	Live     int           `default:"50" help:"Sessions that are awake beside them."`
	Rounds   int           `default:"15" help:"Wakes in each fleet, and a twentieth of the listings and of the turns through the door."`
	Window   time.Duration `default:"30s" help:"How long each steady load is watched."`
}

func (c *fleetCmd) Validate() error {
	if c.Sleeping < fewSessions || c.Live < 1 || c.Rounds < 1 || c.Window < time.Second {
		return fmt.Errorf("--sleeping must be at least %d, --live and --rounds at least 1, and --window at least 1s", fewSessions)
	}
	return nil
}

func (c *fleetCmd) Run(ctx context.Context, l *lab) (err error) {
	r := &report{goals: table{{"Measure", "Measured", "Must", "Aim", "Verdict"}}, details: table{{"Detail", "Measured"}}}
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	database, err := pgtest.Start(ctx)
	if err != nil {
		return err
	}
	small, large := &fleet{database: database}, &fleet{database: database}
	defer func() {
		small.stop()
		large.stop()
		err = errors.Join(err, database.Close())
	}()
	progress("making sessions")
	if err := errors.Join(small.fill(ctx, l, fewSessions), large.fill(ctx, l, c.Sleeping)); err != nil {
		return err
	}
	progress("measuring wakes and listings")
	if err := c.compare(ctx, l, r, small, large); err != nil {
		return err
	}
	small.stop()
	if err := large.start(ctx, time.Hour); err != nil {
		return err
	}
	loads, err := c.load(ctx, r, large)
	if err != nil {
		return err
	}
	progress("measuring the door")
	if err := c.door(ctx, r, large); err != nil {
		return err
	}
	large.stop()
	r.judge(fmt.Sprintf("Server's peak RSS, with %d live and %d sleeping sessions", c.Live, c.Sleeping), mebibytes, large.peak, 200, 200)
	r.goals.print()
	r.details.print()
	loads.print()
	fmt.Println(machine)
	return nil
}

func (c *fleetCmd) compare(ctx context.Context, l *lab, r *report, fleets ...*fleet) error {
	var wakes, lists [2]samples
	var own starts
	for range c.Rounds {
		for i, f := range fleets {
			err := errors.Join(wakes[i].time(func() error { return f.to(f.first).check(ctx, textTurn) }), f.awaitSleep(ctx))
			if err != nil {
				return err
			}
		}
		if err := l.withOwners(ctx, stack.Options{}, func(s *stack.Stack) error { return own.ofColdHost(ctx, s) }); err != nil {
			return err
		}
	}
	for range 20 * c.Rounds {
		for i, f := range fleets {
			if err := lists[i].time(func() error { return f.list(ctx) }); err != nil {
				return err
			}
		}
	}
	sizes := fmt.Sprintf("at %d sessions against at %d", c.Sleeping, fewSessions)
	r.judge("Listing, "+sizes, ratio, lists[1].median()/lists[0].median(), 2, 2)
	r.judge("Waking, "+sizes, ratio, wakes[1].median()/wakes[0].median(), 2, 2)
	r.judge("A wake against a host's own start", ratio, wakes[1].median()/own.answered[agentHost].median(), 2, 2)
	for i, size := range []int{fewSessions, c.Sleeping} {
		r.details.add(fmt.Sprintf("A page of %d sessions out of %d, p50 of %d", api.DefaultPageSize, size, len(lists[i])), ms(lists[i].median()))
		r.details.add(fmt.Sprintf("Message to answer, waking one of %d, p50 of %d", size, c.Rounds), ms(wakes[i].median()))
	}
	r.details.add(fmt.Sprintf("A host's own start to its first answer, p50 of %d", c.Rounds), ms(own.answered[agentHost].median()))
	return nil
}

// door sends turns to one host, through the door and past it.
func (c *fleetCmd) door(ctx context.Context, r *report, f *fleet) error {
	if err := f.to(f.first).check(ctx, textTurn); err != nil {
		return err
	}
	address, err := f.address(ctx, f.first)
	if err != nil {
		return err
	}
	direct := f.replica.As(address.Bearer.Token)
	direct.URL = address.Origin
	times, err := alternate(ctx, 10*c.Rounds, f.to(f.first), sendAs(direct, f.first))
	if err != nil {
		return err
	}
	r.judge("Added to a turn by the front door", milliseconds, times[0].minus(times[1]).median(), 5, 5)
	r.details.add(fmt.Sprintf("A text turn sent straight to its host, p50 of %d", len(times[1])), ms(times[1].median()))
	return nil
}

// fleet is one replica on a database of its own. One user has all its sessions.
type fleet struct {
	fleettest.Fleet
	database *pgtest.Server
	replica  *fleettest.Replica
	user     fleettest.Caller
	// first is the oldest session.
	first api.Session
	// peak is the most memory that a replica has had, in MiB, of those that were stopped.
	peak float64
}

// fill gives one session a turn, and all others a copy of its records, since a host for each would take an hour.
func (f *fleet) fill(ctx context.Context, l *lab, size int) error {
	dir, dirErr := os.MkdirTemp(l.root, "")
	url, err := f.database.Create(ctx)
	f.Fleet = fleettest.Fleet{
		Agentfleet: l.binary("agentfleet"), Agenthost: l.binary("agenthost"), Dir: dir, Database: url, Log: os.Stderr,
		Flags: []string{"--user-sessions=10000000", "--user-rate=10000000", "--model-url", l.model.BaseURL(), "--model", scripted.Name},
	}
	if err = errors.Join(dirErr, err); err != nil {
		return err
	}
	if err := f.start(ctx, time.Second); err != nil {
		return err
	}
	if f.first, err = f.create(ctx); err != nil {
		return err
	}
	if err := errors.Join(f.to(f.first).check(ctx, textTurn), f.awaitSleep(ctx)); err != nil {
		return err
	}
	if err := each(size-1, 4, func(int) error { _, err := f.create(ctx); return err }); err != nil {
		return err
	}
	err = pgtest.Exec(ctx, url, fmt.Sprintf(`
		INSERT INTO agenthost_records (kind, partition, id, position, record)
		SELECT r.kind, s.partition, r.id, r.position, r.record FROM agenthost_records r, agenthost_records s
		WHERE r.partition = '%s' AND s.kind = 'session' ON CONFLICT DO NOTHING`, f.first.ID))
	return errors.Join(err, pgtest.Exec(ctx, url, "VACUUM ANALYZE"), pgtest.Exec(ctx, url, "CHECKPOINT"))
}

// each does some work n times, of which several run at once.
func each(n, atOnce int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// start replaces the replica, if there is one.
func (f *fleet) start(ctx context.Context, idle time.Duration) (err error) {
	f.stop()
	settings := f.Fleet
	settings.Flags = append([]string{"--idle", idle.String()}, f.Flags...)
	if f.replica, err = settings.Start(ctx); err != nil {
		return err
	}
	token, err := f.Token("user")
	f.user = f.replica.As(token)
	return err
}

func (f *fleet) stop() {
	if f.replica != nil {
		used, _ := footprintOf(f.replica.Pid) // If it has ended, a request has failed.
		f.replica.End(syscall.SIGTERM)
		f.replica, f.peak = nil, max(f.peak, used.peak)
	}
}

func (f *fleet) create(ctx context.Context) (api.Session, error) {
	return api.Create(ctx, f.user.Client, api.CreateRequest{Key: uuid.NewString()})
}

func (f *fleet) list(ctx context.Context) error {
	page, err := api.List(ctx, f.user.Client, api.ListQuery{})
	if err == nil && (len(page.Sessions) != api.DefaultPageSize || page.Sessions[0].Title != textTurn.prompt) {
		err = fmt.Errorf("the page is not full of sessions that have had a turn: %+v", page)
	}
	return err
}

func (f *fleet) awaitSleep(ctx context.Context) error {
	for {
		session, err := api.Get(ctx, f.user.Client, f.first.ID)
		if err != nil || !session.Awake {
			return err
		}
		_ = await.For(ctx, 50*time.Millisecond) // The next request fails too.
	}
}

func (f *fleet) to(session api.Session) sender { return sendAs(f.user, session) }

func sendAs(caller fleettest.Caller, session api.Session) sender {
	return func(ctx context.Context, prompt string) (string, error) {
		task, err := caller.Send(ctx, uuid.NewString(), session.ContextID, prompt)
		return fleettest.Answer(task), err
	}
}

// address makes a bearer for a session's host as the door does, with the key from the database.
func (f *fleet) address(ctx context.Context, session api.Session) (none owners.Address, _ error) {
	db, err := postgres.Open(ctx, f.Database)
	if err != nil {
		return none, err
	}
	defer db.Close()
	rules := &owners.Owners{Store: db}
	keys, err := rules.FleetKeys(ctx, nil)
	if err != nil {
		return none, err
	}
	key, err := keys.Parse(keys.HostsKey)
	if err != nil {
		return none, err
	}
	if rules.Issuer, err = pki.IssuerWith(key, f.user.URL); err != nil {
		return none, err
	}
	return owners.View(rules.Session(ctx, session.ID), func(tx *owners.Tx) (owners.Address, error) { return tx.Address(time.Hour) })
}
