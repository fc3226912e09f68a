// Package markdown renders a model's text for a terminal while it streams in. It goes
// line by line, so a row that has scrolled away never needs to change, and it hides
// nothing but markup: a link's address, HTML and entities stay as they were written.
package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
)

const (
	// maxLineBytes bounds the work for each chunk. A longer line is shown as it is.
	maxLineBytes = 8 << 10
	// maxTableRows is how many rows are held back to be aligned with each other.
	maxTableRows = 100
)

var (
	fenceLine = regexp.MustCompile("^\\s*(```+|~~~+)([^`]*)$")
	ruleLine  = regexp.MustCompile(`^\s*(---+|\*\*\*+|___+)\s*$`)
	// lineStart has a line's indent, its quote marks, and the mark of a heading or a list's item.
	lineStart = regexp.MustCompile(`^( *)((?:> ?)*)(#{1,6} +|[-*+] +|\d{1,9}[.)] +)?`)
)

// Stream is one text. A row has no line end, and only code is wider than Width.
type Stream struct {
	terminal.Painter
	Width int

	// fence is the mark that opened the block of code that the stream is in.
	fence   string
	table   []string
	partial string
}

// Add takes more of the text, and returns the rows that it has made final.
func (s *Stream) Add(chunk string) (rows []string) {
	lines := strings.Split(s.partial+chunk, "\n")
	s.partial = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		rows = append(rows, s.line(strings.TrimSuffix(line, "\r"))...)
	}
	if len(s.partial) > maxLineBytes {
		rows, s.partial = append(rows, s.line(s.partial)...), ""
	}
	return rows
}

// Draft returns the rows that the rest would have if the text ended here.
func (s *Stream) Draft() []string {
	ended := *s
	ended.table = slices.Clone(s.table)
	return ended.End()
}

// End returns the last rows, and makes the stream ready for another text.
func (s *Stream) End() (rows []string) {
	if len(s.table) > 0 && strings.HasPrefix(s.partial, "|") && !isTableRow(s.partial) {
		s.partial += " |"
	}
	if s.partial != "" {
		rows = s.line(strings.TrimSuffix(s.partial, "\r"))
	}
	s.fence, s.partial = "", ""
	return append(rows, s.endTable()...)
}

func (s *Stream) line(text string) []string {
	if s.fence != "" || !isTableRow(text) || len(text) > maxLineBytes {
		return append(s.endTable(), s.block(text)...)
	}
	if s.table = append(s.table, text); len(s.table) == maxTableRows {
		return s.endTable()
	}
	return nil
}

// block leaves code as it is, so that it can be copied.
func (s *Stream) block(text string) []string {
	switch fence := fenceLine.FindStringSubmatch(text); {
	case fence != nil && s.fence == "":
		s.fence = fence[1]
		return []string{s.Paint(terminal.Dim, text)}
	case fence != nil && strings.HasPrefix(fence[1], s.fence) && strings.TrimSpace(fence[2]) == "":
		s.fence = ""
		return []string{s.Paint(terminal.Dim, text)}
	case s.fence != "":
		return []string{s.Paint(terminal.Cyan, text)}
	case len(text) > maxLineBytes:
		return []string{s.Paint(terminal.Plain, text)}
	case ruleLine.MatchString(text):
		return []string{s.Paint(terminal.Dim, strings.Repeat("─", s.Width))}
	}
	return s.prose(strings.ReplaceAll(text, "\t", "    "))
}

// prose wraps a line, under the start of its own text.
func (s *Stream) prose(text string) []string {
	start := lineStart.FindStringSubmatch(text)
	margin, mark, style := start[1]+s.Paint(terminal.Dim, strings.Repeat("│ ", strings.Count(start[2], ">"))), start[3], terminal.Plain
	switch {
	case strings.HasPrefix(mark, "#") && bool(s.Painter):
		mark, style = "", terminal.Bold.And(terminal.Underline)
	case strings.HasPrefix(mark, "-"), strings.HasPrefix(mark, "*"):
		mark = "• "
	}
	rows := wrap(s.inline(text[len(start[0]):], style), max(s.Width-ansi.StringWidth(margin+mark), s.Width/4))
	for i, row := range rows {
		rows[i], mark = margin+mark+row, strings.Repeat(" ", ansi.StringWidth(mark))
	}
	return rows
}

func wrap(text string, width int) []string { return strings.Split(ansi.Wrap(text, width, ""), "\n") }
