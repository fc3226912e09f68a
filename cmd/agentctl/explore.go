package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/states/sim"
)

const progressInterval = 5 * time.Second

type exploreCmd struct {
	Quick     bool     `help:"Walk only the small scenarios, which take seconds in all."`
	Scenarios []string `arg:"" optional:"" name:"scenario" help:"The scenarios to walk. By default all, which takes minutes."`
}

// Help lists the scenarios from their table, so that it cannot fall behind it.
func (*exploreCmd) Help() string {
	var help strings.Builder
	help.WriteString("Each call of a scenario may come at any time or never, and each fault in any job that can have it.\n\nScenarios:\n\n")
	for _, s := range sim.Scenarios() {
		fmt.Fprintf(&help, "\t%-20s %s\n", s.Name, s.Bounds())
	}
	return help.String() + "\nReductions:\n\n" + sim.Reductions
}

// Validate makes an unknown scenario a usage error.
func (c *exploreCmd) Validate() error {
	var names []string
	for _, s := range sim.Scenarios() {
		names = append(names, s.Name)
	}
	for _, name := range c.Scenarios {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no scenario %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	if c.Quick && len(c.Scenarios) > 0 {
		return errors.New("give --quick or scenarios, not both")
	}
	return nil
}

func (c *exploreCmd) Run(ctx context.Context, out *console) error {
	total := sim.Report{Coverage: sim.Coverage{}}
	for _, s := range sim.Scenarios() {
		if c.Quick && !s.Quick || len(c.Scenarios) > 0 && !slices.Contains(c.Scenarios, s.Name) {
			continue
		}
		report, err := explore(ctx, s, out)
		if err != nil {
			return out.counterExample(fmt.Errorf("%s: %w", s.Name, err))
		}
		total.States += report.States
		total.Edges += report.Edges
		total.Coverage.Add(report.Coverage)
	}
	missing := total.Coverage.Missing()
	err := out.print(fmt.Sprintf("\nEvery invariant held in %d states and %d edges, with no deadlock.\nSeen: %d of the %d ways in which the tables' edges can commit or abort.\n\nReductions:\n%s",
		total.States, total.Edges, len(sim.Endings())-len(missing), len(sim.Endings()), sim.Reductions))
	if len(missing) > 0 && len(c.Scenarios) == 0 {
		return errors.Join(err, fmt.Errorf("no scenario reaches %v", missing))
	}
	return err
}

func explore(ctx context.Context, s sim.Scenario, out *console) (sim.Report, error) {
	start := time.Now()
	shown := start
	report, err := sim.Explore(ctx, s, func(r sim.Report) {
		if time.Since(shown) >= progressInterval {
			shown = time.Now()
			out.note("%s… %s", s.Name, figures(r, start))
		}
	})
	if ctx.Err() != nil {
		return report, ctx.Err() // The figures of half a search are no result.
	}
	return report, errors.Join(err, out.print(fmt.Sprintf("%s: %s\n  %s", s.Name, figures(report, start), s.Bounds())))
}

func figures(r sim.Report, start time.Time) string {
	return fmt.Sprintf("%d states, %d edges, %d deadlocks, depth %d, %.1f s", r.States, r.Edges, r.Deadlocks, r.Depth, time.Since(start).Seconds())
}
