package checkpoint

import (
	"fmt"
	"strings"
)

const (
	sinceInDoubt = "since they could not be recorded, or may be your own:"
	sinceLeftOut = "since they were ignored, too large or unreadable:"
)

// Name is what a person calls a checkpoint.
func (c Checkpoint) Name() string {
	if c.IsUndo() {
		return fmt.Sprintf("undo %.8s", c.ID)
	}
	return fmt.Sprintf("turn %.8s", c.ID)
}

// Summary tells a person what an undo has done, and what it could not do.
func (c Checkpoint) Summary() string {
	return list(fmt.Sprintf("Undid %.8s.", c.Undoes), c.fileLines()) + c.detail.shortfall()
}

// shortfall is the lines about what an undo could not do.
func (d detail) shortfall() (text string) {
	if len(d.Passed) > 0 {
		text += list("\nLeft as they are, "+sinceInDoubt, showAll(d.Passed))
	}
	if len(d.Lost) > 0 {
		text += list("\nNot restored, "+sinceLeftOut, showAll(d.Lost))
	}
	return text
}

// Remarks says what a person should know about a checkpoint's patch, or is "".
func (c Checkpoint) Remarks() string {
	var remarks, lacking []string
	if c.IsUndo() {
		remarks = append(remarks, fmt.Sprintf("This is what the undo of %.8s changed.", c.Undoes))
	}
	for _, ch := range c.detail.Changes {
		if !ch.inPatch() && (ch.Before.isFile() || ch.After.isFile()) {
			lacking = append(lacking, show(ch.Path))
		}
	}
	if len(lacking) > 0 {
		remarks = append(remarks, list("Not in the patch, "+sinceInDoubt, lacking))
	}
	if lost := c.detail.Lost; len(lost) > 0 && !c.IsUndo() {
		remarks = append(remarks, list("Deleted or changed, but not in the patch, "+sinceLeftOut, showAll(lost)))
	}
	return strings.Join(remarks, "\n")
}

func (c Checkpoint) fileLines() (lines []string) {
	verbs := map[Status]string{Created: "restored", Modified: "reverted", Deleted: "removed "}
	for _, file := range c.Files() {
		lines = append(lines, verbs[file.Status]+" "+show(file.Path))
	}
	return lines
}

// list puts some lines under a heading.
func list(heading string, lines []string) string {
	return strings.Join(append([]string{heading}, some(lines)...), "\n  ")
}

func some(items []string) []string {
	const most = 20
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// show quotes a path that could pass for anything else, and shortens a long one.
func show(path string) string {
	if quoted := fmt.Sprintf("%.200q", path); quoted != `"`+path+`"` {
		return quoted
	}
	return path
}

func showAll(paths []string) (shown []string) {
	for _, path := range paths {
		shown = append(shown, show(path))
	}
	return shown
}
