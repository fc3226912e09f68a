// Package states holds the host's lifecycles as tables, and Host.Step, which
// runs them. It is pure: no I/O, clock, randomness, goroutine or lock. Time
// passes only as jobs that return, and credentials never enter it.
//
// Each machine has a file, with its states, events, commands, guards and table.
//
// # Adding a machine
//
//  1. Write one file, like rotation.go: the states and events, the commands and guards,
//     the chart, and a struct that embeds fsm.Machine beside its data. Set Many if each
//     request gets one, and Parent if it lives under another.
//  2. Add the chart to [Charts], and give it its requests: a [Kind] in inputs.go, and a case in route.go.
//  3. In package effects, make the request with a jobs table that performs its commands,
//     and name that table in jobs_test.go. A wait gets its deadline in timers.go.
//  4. Run go generate ./spec/diagrams, and give package sim the request, a scenario,
//     and a rule for what must have happened before its reply.
//
// Cloning, the explorer's keys, the state route, the log, metrics and diagrams follow from
// the chart. Only data that outlasts a machine goes in [Host] and clone.go.
//
// A forgotten part fails. An edge that can never fire, or a 65th command in one chart, stops
// every program as it starts. Tests find a command that nothing performs, an edge that no
// scenario reaches, a failure that no row handles, and a protected command that the oracle does not know.
package states
