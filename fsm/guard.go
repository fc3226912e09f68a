package fsm

// Guard says why an edge fires. Its name is drawn, and asking it changes nothing.
// The zero Guard holds for any machine that is not failing.
type Guard struct {
	name  string
	holds func(World, Node) bool
	// failed and told narrow the guard to a machine that is failing, or was told the edge's event.
	failed, told bool
}

// When holds where a condition does. The name reads as what follows "when".
func When[W World, M Node](name string, holds func(W, M) bool) Guard {
	return Guard{name: name, holds: func(w World, m Node) bool { return holds(w.(W), m.(M)) }}
}

// Told holds once the edge's event has been given to [Machine.Tell]. The name says what that means.
func Told(name string) Guard { return Guard{name: name, told: true} }

// After holds like the zero Guard. It is for an edge that begins at once, and says what that then waits for.
func After(name string) Guard { return Guard{name: name} }

// Failed holds for any machine whose transition aborted, or that was interrupted.
var Failed = Guard{name: "it failed", failed: true}

// FailedAnd holds for a failing machine for which another guard holds too.
func FailedAnd(g Guard) Guard {
	g.name, g.failed = "it failed, and "+g.name, true
	return g
}

// Named gives a guard a name that says more.
func (g Guard) Named(name string) Guard {
	g.name = name
	return g
}

func (g Guard) allows(m *walk) bool { return g.holds == nil || g.holds(m.tree.world, m.self) }

func (g Guard) always() bool { return g.holds == nil && !g.told }
