// Package diagrams holds the machines' diagrams, which are drawn ahead of time from their tables.
//
// In an SVG, the root has data-diagram. Each state has data-state. Each row of
// the table has data-event, data-to and data-from, a list of states separated by
// spaces. In the overview, each machine has data-machine. Adding the class "lit"
// to any of these highlights it. There are no IDs, so drawings can share a page.
package diagrams

import "embed"

//go:generate go run ../../cmd/internal/draw

// Files has NAME.mmd, NAME.dot and NAME.svg for each machine and for "overview".
//
//go:embed *.mmd *.dot *.svg
var Files embed.FS
