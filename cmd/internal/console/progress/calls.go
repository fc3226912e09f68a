package progress

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/transport/a2a"
)

// How much is shown of a command's output and of an edit, in lines.
const outputLines, diffLines = 6, 24

var (
	patchedFile = regexp.MustCompile(`(?m)^\*\*\* (?:Add|Update|Delete) File: (.*)$`)
	// shellTrailer is the runtime's word to the model on how a command ended.
	shellTrailer = regexp.MustCompile(`<(?:shellId: \S+ completed|exited) with exit code -?\d+>\s*$`)
)

func (s *Screen) tool(tool *a2a.Tool) {
	if tool.Phase == a2a.ToolStarted {
		s.running[tool.CallID] = tool
		s.callLine(terminal.Cyan, "•", tool.Name, summary(tool))
		s.lastCall = tool.CallID
		return
	}
	start, ran := s.running[tool.CallID]
	delete(s.running, tool.CallID)
	switch {
	case ran && tool.ExitStatus != nil:
		s.under(start, s.commandEnd(tool))
	case tool.Phase == a2a.ToolFailed:
		s.callLine(terminal.Red, "✗", tool.Name, reason(tool))
	case ran && s.Details && !s.approved[tool.CallID]: // Whoever was asked has just seen the diff.
		s.under(start, s.diff(changes(start)))
	}
}

// under shows rows that belong to a call, and names it again if anything has come between.
func (s *Screen) under(start *a2a.Tool, rows []string) {
	if len(rows) > 0 && s.lastCall != start.CallID {
		s.callLine(terminal.Dim, "↳", start.Name, summary(start))
	}
	for _, row := range rows {
		s.line("  " + row)
	}
}

func (s *Screen) callLine(style terminal.Style, mark, name, text string) {
	head := mark + " " + terminal.Line(name, 2*minWidth)
	if s.Workspace != "" {
		text = strings.TrimPrefix(text, s.Workspace+"/")
	}
	width, _ := s.size()
	s.line(s.Paint(style, head) + " " + s.Paint(terminal.Dim, terminal.Line(text, max(width-len(head), minWidth))))
}

// quote shows one line of a tool's behind a margin, so that it cannot pass for the screen's own.
func (s *Screen) quote(style terminal.Style, line string) string {
	width, _ := s.size()
	line = ansi.Truncate(terminal.Clean(strings.ReplaceAll(line, "\t", "    ")), max(width-len("  | "), minWidth), "…")
	return s.Paint(terminal.Dim, "│ ") + s.Paint(style, line)
}

func (s *Screen) commandEnd(end *a2a.Tool) (rows []string) {
	// A progress bar draws over itself after each carriage return.
	output := strings.TrimSpace(shellTrailer.ReplaceAllString(ansi.Strip(end.Text), ""))
	lines := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' || r == '\r' })
	if s.Details {
		if len(lines) > outputLines {
			rows, lines = append(rows, s.quote(terminal.Dim, "…")), lines[len(lines)-outputLines:]
		}
		for _, line := range lines {
			rows = append(rows, s.quote(terminal.Dim, line))
		}
	}
	switch status := fmt.Sprintf("exit %d", *end.ExitStatus); {
	case *end.ExitStatus != 0:
		rows = append(rows, s.Paint(terminal.Red, "✗ "+status))
	case s.Details:
		rows = append(rows, s.Paint(terminal.Green, "✓ "+status))
	}
	return rows
}

func (s *Screen) diff(lines []string) (rows []string) {
	for _, line := range lines[:min(len(lines), diffLines)] {
		rows = append(rows, s.quote(diffStyle(line), line))
	}
	if len(lines) > diffLines {
		rows = append(rows, s.quote(terminal.Dim, "…"))
	}
	return rows
}

// Patch shows a whole unified diff.
func (s *Screen) Patch(patch string) {
	for line := range strings.Lines(patch) {
		s.line(s.Paint(diffStyle(line), strings.TrimSuffix(terminal.Clean(line), "\n")))
	}
}

func diffStyle(line string) terminal.Style {
	switch {
	case strings.HasPrefix(line, "diff "), strings.HasPrefix(line, "*** "):
		return terminal.Bold
	case strings.HasPrefix(line, "@@"):
		return terminal.Cyan
	case strings.HasPrefix(line, "+"):
		return terminal.Green
	case strings.HasPrefix(line, "-"):
		return terminal.Red
	}
	return terminal.Plain
}

// changes is the diff of a call that edits, and else nothing.
func changes(start *a2a.Tool) []string {
	lines := strings.Split(strings.ReplaceAll(start.Text, "\r\n", "\n"), "\n")
	switch start.Name {
	case "create", "edit":
		return withContext(lines[1:])
	case "apply_patch":
		return slices.DeleteFunc(lines, func(line string) bool { return line == "*** Begin Patch" || line == "*** End Patch" })
	}
	return nil
}

// withContext takes all of the old text and then all of the new, and shows the lines that both begin and end with once.
func withContext(lines []string) []string {
	cut := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "-") })
	if cut < 0 {
		return lines
	}
	removed, added := lines[:cut], lines[cut:]
	same := func(i, j int) bool { return len(removed) > 0 && len(added) > 0 && "+"+removed[i][1:] == added[j] }
	var before, after []string
	for same(0, 0) {
		before, removed, added = append(before, " "+removed[0][1:]), removed[1:], added[1:]
	}
	for same(len(removed)-1, len(added)-1) {
		after, removed, added = append(after, " "+removed[len(removed)-1][1:]), removed[:len(removed)-1], added[:len(added)-1]
	}
	slices.Reverse(after)
	const context = 2
	return slices.Concat(before[max(len(before)-context, 0):], removed, added, after[:min(len(after), context)])
}

// reason leaves out the runtime's preamble to a refusal by the host.
func reason(tool *a2a.Tool) string {
	if _, refusal, found := strings.Cut(tool.Text, "Permission denied by a PermissionRequest hook: "); found {
		return refusal
	}
	return tool.Text
}

// summary leaves out the body of a diff.
func summary(start *a2a.Tool) string {
	var paths []string
	switch start.Name {
	case "create", "edit":
		path, _, _ := strings.Cut(start.Text, "\n")
		return path
	case "apply_patch":
		for _, header := range patchedFile.FindAllStringSubmatch(start.Text, -1) {
			paths = append(paths, header[1])
		}
		return strings.Join(paths, ", ")
	}
	return start.Text
}
