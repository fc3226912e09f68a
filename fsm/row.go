package fsm

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"

	looplab "github.com/looplab/fsm"
)

// row is an Edge without its types, as the engine runs it.
type row struct {
	from     []string
	on, to   string
	when     Guard
	stages   [][]Step
	class    Class
	patience Patience
	routine  bool
}

// add rejects what looplab would accept and then mishandle: it overwrites
// duplicate rows silently, and cannot park an edge from a state to itself.
func (c *Chart) add(r *row, do [][]*Command) error {
	if len(r.from) == 0 {
		return errors.New("no source state")
	}
	for _, stage := range do {
		r.stages = append(r.stages, stepsOf(stage, Guard{}))
	}
	steps := slices.Concat(r.stages...)
	protected := slices.ContainsFunc(steps, func(s Step) bool { return s.Is(Protected) })
	needsWorld := protected || slices.ContainsFunc(steps, Step.HasJob)
	switch {
	case r.class == Settling && protected:
		return errors.New("a settling edge has a protected command")
	case r.class == Noting && needsWorld:
		return errors.New("a noting edge has a job or a protected command")
	case r.class == "" && needsWorld:
		r.class = Guarded
	case r.class == "":
		r.class = Noting
	}
	for i, s := range steps {
		if s.replies() && (i < len(steps)-1 || len(r.stages[len(r.stages)-1]) > 1) {
			return fmt.Errorf("%s is not the last stage, alone", s)
		}
		if !slices.Contains(c.commands, s.Command) {
			c.commands = append(c.commands, s.Command)
		}
	}
	for _, from := range r.from {
		if err := c.leave(from, r); err != nil {
			return err
		}
	}
	c.rows = append(c.rows, r)
	c.events = append(c.events, looplab.EventDesc{Name: r.on, Src: r.from, Dst: r.to})
	return nil
}

func stepsOf(commands []*Command, only Guard) (steps []Step) {
	for _, c := range commands {
		if c.optional != nil {
			steps = append(steps, stepsOf(c.optional, c.guard)...)
		} else {
			steps = append(steps, Step{c, only.name, only})
		}
	}
	return steps
}

func (c *Chart) leave(from string, r *row) error {
	if from == r.to {
		return fmt.Errorf("leads from %s to itself", from)
	}
	for _, earlier := range c.from[from] {
		if earlier.on == r.on {
			return fmt.Errorf("leaves %s twice", from)
		}
		if earlier.when.always() && earlier.when.failed == r.when.failed {
			return fmt.Errorf("never fires from %s, since %s always does", from, earlier.on)
		}
	}
	c.from[from] = append(c.from[from], r)
	return nil
}

// seal checks the table as a whole, and sorts its commands into sets.
func (c *Chart) seal() error {
	if len(c.rows) == 0 {
		return errors.New("no edges")
	}
	if len(c.commands) > maxCommands {
		return fmt.Errorf("%d commands, and one chart has room for %d", len(c.commands), maxCommands)
	}
	reached := []string{c.initial()}
	for i := 0; i < len(reached); i++ {
		for _, r := range c.from[reached[i]] {
			if !slices.Contains(reached, r.to) {
				reached = append(reached, r.to)
			}
		}
	}
	for from := range c.from {
		if !slices.Contains(reached, from) {
			return fmt.Errorf("state %s is unreachable", from)
		}
	}
	c.protected = c.where(func(c *Command) bool { return c.Is(Protected) })
	c.reads = c.where(func(c *Command) bool { return c.Is(Read) })
	c.optional = c.where(func(c *Command) bool { return c.Is(Optional) })
	c.stoppable = c.where(func(c *Command) bool { return !c.Is(Acquiring) })
	c.waits = c.where(func(c *Command) bool { return c.Until != nil })
	c.acts = c.where(func(c *Command) bool { return c.Act != nil })
	c.replies = c.where((*Command).replies)
	return nil
}

// set has a bit for each command of one chart.
type set uint64

const (
	maxCommands = 64
	// Every chart numbers these two first.
	check, backoff set = 1, 2
)

func (c *Chart) where(fits func(*Command) bool) (s set) {
	for i, command := range c.commands {
		if fits(command) {
			s |= 1 << i
		}
	}
	return s
}

// bit is zero for a command that the chart does not use.
func (c *Chart) bit(command *Command) set {
	if i := slices.Index(c.commands, command); i >= 0 {
		return 1 << i
	}
	return 0
}

func (c *Chart) each(s set) iter.Seq2[set, *Command] {
	return func(yield func(set, *Command) bool) {
		for s != 0 && yield(s&-s, c.commands[bits.TrailingZeros64(uint64(s))]) {
			s &= s - 1
		}
	}
}
