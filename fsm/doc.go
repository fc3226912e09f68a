// Package fsm runs lifecycles that are written as tables.
//
// A [Chart] is one table. Each row, an [Edge], names the states that it leaves,
// the [Guard] that says why, the commands that it needs and the state that it
// reaches. A [Machine] is one walk of a chart, and a [Tree] holds all the machines
// of a program. The package is pure: it asks for work as [Start] outputs, and is
// told the results as [Done].
//
// A machine at rest takes the first row from its state whose guard holds. The
// transition is prepared (looplab/fsm parks it, and alone holds the state), its
// commands are performed stage by stage, authority is checked again, and it commits.
// If a command fails, the transition aborts once all its jobs have returned.
// The machine is then failing, and takes only a row whose guard is [Failed].
//
// One rule places every authority check: a check counts only for the machine that
// made it, and only in the step that receives it. So none can be cached or shared.
package fsm
