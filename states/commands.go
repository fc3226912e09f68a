package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Command is something that an edge needs done. Each is declared beside the chart that it belongs to.
type Command = *fsm.Command

// The commands of the engine, and the one that goes with them on every caller's request.
var (
	Check   = fsm.Check
	Backoff = fsm.Backoff
	Answer  = fsm.Answer
	Refuse  = fsm.Refuse
	// CheckCaller asks Orchestrator whether the caller's own bearer may act.
	CheckCaller = &fsm.Command{Name: "check caller", Traits: fsm.Read, Work: wire.WorkCheck, Owners: []wire.Owner{orchestrator}}
)

// How long an edge retries an owner, where that is not the usual time.
const (
	// Impatient edges report how things stand now, and retry nothing.
	Impatient fsm.Patience = "impatient"
	// Parting edges hold up an exit.
	Parting fsm.Patience = "parting"
	// Paid edges would waste an answer that has cost money.
	Paid fsm.Patience = "paid"
	// Lasting edges go on for as long as an owner might take the bearer.
	Lasting fsm.Patience = "lasting"
	// Endless edges go on until one of their checks is denied.
	Endless fsm.Patience = "endless"
)

const (
	orchestrator = wire.OwnerOrchestrator
	identity     = wire.OwnerIdentity
	events       = wire.OwnerEvents
)

// call declares a command whose job calls owners.
func call(name string, traits fsm.Traits, owners ...wire.Owner) Command {
	return &fsm.Command{Name: name, Traits: traits, Work: wire.WorkOwner, Owners: owners}
}

// local declares a command whose job needs no owner.
func local(name string, traits fsm.Traits, kind wire.WorkKind) Command {
	return &fsm.Command{Name: name, Traits: traits, Work: kind}
}

// wait declares a command that ends when a condition of the core holds. Its job is only its deadline.
func wait(name string, traits fsm.Traits, over func(*Host) (bool, *wire.Error)) Command {
	until := fsm.Until(func(h *Host, _ fsm.Node) (bool, *wire.Error) { return over(h) })
	return &fsm.Command{Name: name, Traits: traits, Work: wire.WorkWait, Until: until}
}

// act declares a command that the core performs itself, and that cannot fail.
func act[M fsm.Node](name string, change func(*Host, M)) Command {
	return vet(name, 0, func(h *Host, m M) *wire.Error {
		change(h, m)
		return nil
	})
}

// vet declares a command that the core performs itself, and that may refuse.
func vet[M fsm.Node](name string, traits fsm.Traits, judge func(*Host, M) *wire.Error) Command {
	return &fsm.Command{Name: name, Traits: traits, Act: fsm.Act(judge)}
}

// when names a condition of the host, and whenIt one of the machine itself.
func when(name string, holds func(*Host) bool) fsm.Guard {
	return fsm.When(name, func(h *Host, _ fsm.Node) bool { return holds(h) })
}

func whenIt[M fsm.Node](name string, holds func(M) bool) fsm.Guard {
	return fsm.When(name, func(_ *Host, m M) bool { return holds(m) })
}

// do is an edge's stages, in order. The commands of one stage run concurrently.
type do = [][]Command

func from[S ~string](states ...S) []S { return states }

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
