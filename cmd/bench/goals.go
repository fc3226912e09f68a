package main

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"runtime"

	"github.com/prometheus/procfs"
)

type goalsCmd struct {
	Only      *regexp.Regexp `default:"." placeholder:"REGEXP" help:"Parts to run, of trips, calls, warm, growth, long and start."`
	Rounds    int            `default:"5" help:"Sessions of 100 turns, samples at each owner latency, and a third of the starts."`
	Turns     int            `default:"1000" help:"The late turn of the growth part."`
	LongTurns int            `default:"5000" help:"The last turn of the long part."`
}

// Validate keeps every median from being one of nothing.
func (c *goalsCmd) Validate() error {
	if c.Rounds < 1 || min(c.Turns, c.LongTurns) < 2*growthWindow {
		return fmt.Errorf("--rounds must be at least 1, and --turns and --long-turns at least %d", 2*growthWindow)
	}
	return nil
}

// report collects the table of goals, and the figures behind it.
type report struct{ goals, beside, details table }

// Run prints the tables. A missed goal is a verdict, not an error: the machine may have been busy.
func (c *goalsCmd) Run(ctx context.Context, l *lab) error {
	r := &report{
		goals:   table{{"Measure", "Measured", "Must", "Aim", "Verdict"}},
		beside:  table{{"Side by side", "Bare SDK", "SDK, empty callbacks", "Stock a2a-go", "AgentHost"}},
		details: table{{"Detail", "Measured"}},
	}
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	for _, part := range []struct {
		name    string
		measure func(context.Context, *lab, *report) error
	}{{"trips", c.trips}, {"calls", c.calls}, {"warm", c.warm}, {"growth", c.growth}, {"long", c.long}, {"start", c.start}} {
		if !c.Only.MatchString(part.name) {
			continue
		}
		progress("measuring %s", part.name)
		if err := part.measure(ctx, l, r); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	if len(r.goals) == 1 {
		return errNothingSelected
	}
	r.goals.print()
	r.beside.print()
	r.details.print()
	fmt.Println(machine)
	return nil
}

// unit says how a goal's figures are written.
type unit struct {
	suffix   string
	decimals int
	// whole marks a count that is estimated, and so is judged as the nearest whole number.
	whole bool
}

var (
	roundTrips   = unit{"", 1, true}
	calls        = unit{"", 1, false}
	ratio        = unit{"×", 2, false}
	milliseconds = unit{" ms", 1, false}
	mebibytes    = unit{" MiB", 1, false}
)

func (r *report) judge(measure string, u unit, value, must, aim float64) {
	r.goals.add(measure, fmt.Sprintf("%.*f%s", u.decimals, value, u.suffix), fmt.Sprint(must, u.suffix), fmt.Sprint(aim, u.suffix), u.verdict(value, must, aim))
}

func (u unit) verdict(value, must, aim float64) string {
	if u.whole {
		value = math.Round(value)
	}
	switch {
	case value <= aim:
		return "aim met"
	case value <= must:
		return "must met"
	default:
		return "MISSED"
	}
}

func describeMachine() (string, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	load, err := proc.LoadAvg()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores of %s, %s, %s; load average %.2f before the run.",
		runtime.NumCPU(), cpus[0].ModelName, runtime.GOARCH, runtime.Version(), load.Load1), nil
}
