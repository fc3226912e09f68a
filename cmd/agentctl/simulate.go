package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agenthost/agenthost/states/sim"
)

type simulateCmd struct {
	Seed  uint64 `placeholder:"N" default:"1" help:"The first run's seed; each further run takes the next (default ${default})."`
	Runs  int    `placeholder:"N" default:"10000" help:"How many worlds to run (default ${default})."`
	Trace bool   `help:"Print the first seed's run, step by step, and run no other."`
}

// Validate is called by kong, so that its errors count as bad usage.
func (c *simulateCmd) Validate() error {
	if c.Runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	return nil
}

func (c *simulateCmd) Run(ctx context.Context, out *console) error {
	if c.Trace {
		story, err := sim.Tell(c.Seed)
		if err != nil {
			return out.counterExample(err)
		}
		return out.print(story)
	}
	start := time.Now()
	total, err := c.simulate(ctx, out)
	if err != nil {
		return out.counterExample(err)
	}
	elapsed := time.Since(start)
	out.note("Took %s, at %.0f steps a second.", elapsed.Round(time.Millisecond), float64(total.Steps)/elapsed.Seconds())
	return out.print(fmt.Sprintf("runs: %d, from seed %d; steps: %d; faults: %d; replies: %d\nEvery invariant held, and every request to a living host got exactly one reply.",
		c.Runs, c.Seed, total.Steps, total.Faults, total.Replies))
}

func (c *simulateCmd) simulate(ctx context.Context, out *console) (total sim.Run, _ error) {
	defer out.working("Simulating")()
	for i := range uint64(c.Runs) {
		run, err := sim.Simulate(c.Seed + i)
		if err != nil {
			return total, fmt.Errorf("%w; `agentctl simulate --seed %d --runs 1` repeats it", err, c.Seed+i)
		}
		if ctx.Err() != nil {
			return total, ctx.Err()
		}
		total.Steps += run.Steps
		total.Faults += run.Faults
		total.Replies += run.Replies
	}
	return total, nil
}

// counterExample prints the run that an error is about, if it has one, and returns the error.
func (c *console) counterExample(err error) error {
	if failure, ok := errors.AsType[*sim.Failure](err); ok {
		return errors.Join(err, c.print(failure.Transcript))
	}
	return err
}
