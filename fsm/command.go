package fsm

import "github.com/agenthost/agenthost/spec/wire"

// Command is something that an edge needs done. Each is declared once, and compared by its address.
type Command struct {
	Name   string
	Traits Traits
	// Work and Owners say where a job's time goes.
	Work   wire.WorkKind
	Owners []wire.Owner

	// Until makes the command a wait. It is over, and its job is stopped, once the
	// condition holds or the machine is told the edge's event.
	Until Condition
	// Act makes the command one that the core performs itself, at once and with no job.
	Act Action

	// These are set by If.
	guard    Guard
	optional []*Command
}

// Traits decide where authority checks go, and what a failure means.
type Traits uint8

// The traits.
const (
	// Protected commands start only in the step in which a check passed.
	Protected Traits = 1 << iota
	// Read commands change nothing. Beside a check, they count as part of it.
	Read
	// Optional commands may fail without failing their edge.
	Optional
	// Acquiring commands are never stopped: the reply holds a secret that is given once.
	Acquiring
	// Once commands are never retried.
	Once
)

// The commands that the engine itself knows.
var (
	// Check asks every authority that applies, concurrently.
	Check = &Command{Name: "check", Traits: Read, Work: wire.WorkCheck, Owners: []wire.Owner{wire.OwnerOrchestrator, wire.OwnerEnvironment, wire.OwnerIdentity}}
	// Backoff pauses before a retry, or fails once the edge's patience has run out.
	Backoff = &Command{Name: "backoff", Traits: Once, Work: wire.WorkOwner}
	// Answer gives the caller its result as the edge commits: an answer, a receipt or a permit.
	Answer = &Command{Name: "answer", Traits: Protected}
	// Refuse gives the caller the failure as the edge commits. A final state does that by itself.
	Refuse = &Command{Name: "refuse"}
)

// If stands for commands that are performed only where a guard holds.
func If(guard Guard, commands ...*Command) *Command {
	return &Command{guard: guard, optional: commands}
}

func (c *Command) String() string { return c.Name }

// Is reports whether the command has a trait.
func (c *Command) Is(trait Traits) bool { return c.Traits&trait != 0 }

// HasJob reports whether the command is performed outside the core.
func (c *Command) HasJob() bool { return c.Act == nil && !c.replies() }

func (c *Command) replies() bool { return c == Answer || c == Refuse }

// Condition reports whether a wait is over, or why it never will be.
type Condition func(World, Node) (bool, *wire.Error)

// Until gives a condition its types.
func Until[W World, M Node](over func(W, M) (bool, *wire.Error)) Condition {
	return func(w World, m Node) (bool, *wire.Error) { return over(w.(W), m.(M)) }
}

// Action changes the core on a machine's behalf. An error fails the machine's transition.
type Action func(World, Node) *wire.Error

// Act gives an action its types.
func Act[W World, M Node](act func(W, M) *wire.Error) Action {
	return func(w World, m Node) *wire.Error { return act(w.(W), m.(M)) }
}
