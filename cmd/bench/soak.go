package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/spec/wire"
)

type soakCmd struct {
	Turns int    `default:"5000" help:"How many turns to run."`
	Seed  uint64 `default:"1" help:"Chooses the order of the turns and faults."`
}

const soakReadings = 10

// Validate leaves each reading some turns.
func (c *soakCmd) Validate() error {
	if c.Turns < soakReadings {
		return fmt.Errorf("--turns must be at least %d", soakReadings)
	}
	return nil
}

// soak is one host under a stream of turns and faults.
type soak struct {
	*stack.Stack
	metrics string
	random  *rand.Rand
	// dropIn counts down the owners' replies until one is lost.
	dropIn atomic.Int64
	// lostBegin is set if that reply was the one to begin, which an owner never gives twice.
	lostBegin atomic.Bool
}

// An episode is one turn, and what goes wrong with it. Out of 1,000, weight turns are of its kind.
type episode struct {
	name   string
	weight int
	run    func(*soak, context.Context) error
}

var episodes = []episode{
	{"text", 700, (*soak).text},
	{"streamed answer", 80, func(s *soak, ctx context.Context) error {
		return overStream(rest(s.Stack), bearer(s.Stack)).check(ctx, longAnswer(300))
	}},
	{"three parallel tools", 60, func(s *soak, ctx context.Context) error { return toHost(s.Stack).check(ctx, viewTurn(3)) }},
	{"shell that leaves a process", 40, func(s *soak, ctx context.Context) error {
		return toHost(s.Stack).check(ctx, shellTurn("(sleep 60 >/dev/null 2>&1 &)"))
	}},
	{"lost owner reply", 40, (*soak).loseReply},
	{"owner outage", 20, (*soak).outage},
	{"caller leaves and retries", 30, (*soak).leave},
	{"provider error", 20, (*soak).providerError},
	{"refresh", 8, func(s *soak, ctx context.Context) error { return errors.Join(s.Host().Refresh(ctx), s.text(ctx)) }},
	{"runtime killed", 2, (*soak).killRuntime},
}

// Run fails if a turn goes wrong in a way that its fault does not explain, or if the host grows.
func (c *soakCmd) Run(ctx context.Context, l *lab) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s := &soak{metrics: free.Addr().String(), random: rand.New(rand.NewPCG(c.Seed, 0))}
	if err := free.Close(); err != nil {
		return err
	}
	options := stack.Options{
		Terms:    terms.Terms{Owners: owners.Options{MaxPromptTokens: smallCapacity}},
		Settings: map[string]string{"AgentHost__MetricsAddress": s.metrics},
	}
	return l.withHost(ctx, options, func(running *stack.Stack) error {
		s.Stack = running
		s.Owners.Intercept(s.dropReply)
		return s.run(ctx, c.Turns)
	})
}

func (s *soak) run(ctx context.Context, turns int) error {
	var readings []reading
	counts := map[string]int{}
	results := table{{"Turns", "p50", "RSS", "Heap goal", "Goroutines", "Descriptors", "Warden's RSS"}}
	for done := 0; len(readings) < soakReadings; {
		var times samples
		for ; done < turns*(len(readings)+1)/soakReadings; done++ {
			e := s.pick()
			counts[e.name]++
			if err := times.time(func() error { return e.run(s, ctx) }); err != nil {
				return fmt.Errorf("turn %d, %s: %w", done+1, e.name, err)
			}
		}
		r, err := s.readAtRest()
		if err != nil {
			return err
		}
		readings = append(readings, r)
		results.add(strconv.Itoa(done), ms(times.median()), mib(r.resident), mib(r.heapGoal), fmt.Sprint(r.goroutines), fmt.Sprint(r.descriptors), mib(r.warden))
		progress("%s", strings.Join(results[len(results)-1], "  "))
	}
	results.print()
	kinds := table{{"Kind of turn", "Count"}}
	for _, e := range episodes {
		kinds.add(e.name, strconv.Itoa(counts[e.name]))
	}
	kinds.print()
	return judgeFlat(readings)
}

func (s *soak) pick() episode {
	for i, n := 0, s.random.IntN(1000); ; i++ {
		if n -= episodes[i].weight; n < 0 {
			return episodes[i]
		}
	}
}

func (s *soak) text(ctx context.Context) error { return toHost(s.Stack).check(ctx, textTurn) }

// loseReply picks among the first of the fifty or so calls that a turn makes, so it spares the next turn.
func (s *soak) loseReply(ctx context.Context) error {
	s.dropIn.Store(1 + s.random.Int64N(40))
	if err := s.text(ctx); !s.lostBegin.Swap(false) || wire.CodeOf(err) != wire.CodeTurnInterrupted {
		return err
	}
	return nil
}

func (s *soak) dropReply(_ context.Context, call *ownerstest.Call) error {
	if call.Stage == ownerstest.After && s.dropIn.Add(-1) == 0 {
		s.lostBegin.Store(call.Pattern == wire.PathTurnBegin)
		return ownerstest.ErrDrop
	}
	return nil
}

func (s *soak) outage(ctx context.Context) error {
	all := owners.All()
	return errors.Join(s.Owners.Outage(all[s.random.IntN(len(all))], 50*time.Millisecond), s.text(ctx))
}

func (s *soak) leave(ctx context.Context) error {
	id := uuid.New()
	send := sender(func(ctx context.Context, prompt string) (string, error) {
		return s.Send(ctx, stack.Message{ID: id, Text: prompt})
	})
	brief, cancel := context.WithTimeout(ctx, time.Duration(1+s.random.IntN(10))*time.Millisecond)
	defer cancel()
	if _, err := send(brief, textTurn.prompt); err != nil && brief.Err() == nil {
		return err
	}
	return send.check(ctx, textTurn)
}

func (s *soak) providerError(ctx context.Context) error {
	if _, err := toHost(s.Stack)(ctx, refusedPrompt); wire.CodeOf(err) != wire.CodeModelRequestFailed {
		return errors.Join(fmt.Errorf("the turn did not fail with %s", wire.CodeModelRequestFailed), err)
	}
	return nil
}

func (s *soak) killRuntime(ctx context.Context) error {
	runtime, err := descendant(s.Host().PID, nativeRuntime)
	if err != nil {
		return err
	}
	if err := syscall.Kill(runtime, syscall.SIGKILL); err != nil {
		return err
	}
	// A turn that overtakes the news of the death rightly fails. The next must not.
	if err := s.text(ctx); wire.CodeOf(err) != wire.CodeNativeUnavailable {
		return err
	}
	return s.text(ctx)
}

// reading is the state of a host between two turns. Memory is in MiB.
type reading struct{ resident, heapGoal, goroutines, descriptors, warden float64 }

// readAtRest leaves out the idle connections to the owners, whose number only tells of the last burst.
func (s *soak) readAtRest() (reading, error) {
	time.Sleep(6 * time.Second) // net/http counts a connection that was never used as idle only after five.
	s.Owners.CloseIdleConnections()
	var last reading
	for {
		time.Sleep(50 * time.Millisecond)
		r, err := s.read()
		if err != nil || r.goroutines == last.goroutines && r.descriptors == last.descriptors {
			return r, err
		}
		last = r
	}
}

func (s *soak) read() (reading, error) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + s.metrics + "/metrics")
	if err != nil {
		return reading{}, err
	}
	defer response.Body.Close()
	metrics := map[string]float64{}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		metrics[name], _ = strconv.ParseFloat(value, 64) // Comments are not numbers, and are not looked up.
	}
	r := reading{
		resident: metrics["process_resident_memory_bytes"] / mebibyte, heapGoal: metrics["go_memstats_next_gc_bytes"] / mebibyte,
		goroutines: metrics["go_goroutines"], descriptors: metrics["process_open_fds"],
	}
	if min(r.resident, r.heapGoal, r.goroutines, r.descriptors) == 0 {
		return r, fmt.Errorf("the host's metrics are incomplete: %+v", r)
	}
	pid, err := descendant(s.Host().PID, warden)
	if err != nil {
		return r, err
	}
	used, err := footprintOf(pid)
	r.warden = used.resident
	return r, err
}

// judgeFlat compares the last three readings with the third to fifth, by when the bounded tables have filled.
func judgeFlat(readings []reading) error {
	const tolerance = 1.25
	var errs []error
	for name, of := range map[string]func(reading) float64{
		"RSS":         func(r reading) float64 { return r.resident },
		"goroutines":  func(r reading) float64 { return r.goroutines },
		"descriptors": func(r reading) float64 { return r.descriptors },
	} {
		var values samples
		for _, r := range readings {
			values = append(values, of(r))
		}
		if before, after := values[2:5].median(), slices.Max(values[len(values)-3:]); after > before*tolerance {
			errs = append(errs, fmt.Errorf("the host's %s grew from %.1f to %.1f", name, before, after))
		}
	}
	if len(errs) == 0 {
		fmt.Println("Flat: RSS, goroutines and descriptors ended within 25% of where they stood by half way.")
	}
	return errors.Join(errs...)
}
