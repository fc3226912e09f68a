package markdown

import (
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
)

const (
	columnGap = 2
	// minColumn is as narrow as a column is made to fit the screen.
	minColumn = 8
)

var (
	tableCell = regexp.MustCompile(`((?:\\.|[^|\\])*)\|`)
	tableRule = regexp.MustCompile(`^\s*\|( *:?-+:? *\|)+\s*$`)
)

func isTableRow(line string) bool {
	line = strings.TrimSpace(line)
	return len(line) > 1 && line[0] == '|' && strings.HasSuffix(line, "|") && !strings.HasSuffix(line, `\|`)
}

// endTable aligns the lines that were held back.
func (s *Stream) endTable() (rows []string) {
	table, widths := s.cells()
	for _, cells := range table {
		rows = append(rows, s.tableRows(cells, widths)...)
	}
	s.table = nil
	return rows
}

// cells has nil for the rule under the heading. The widest columns give way until the table fits.
func (s *Stream) cells() (table [][]string, widths []int) {
	table = make([][]string, len(s.table))
	for i, line := range s.table {
		if tableRule.MatchString(line) {
			continue
		}
		style := terminal.Plain
		if i+1 < len(s.table) && tableRule.MatchString(s.table[i+1]) {
			style = terminal.Bold
		}
		for column, cell := range tableCell.FindAllStringSubmatch(strings.TrimSpace(line)[1:], -1) {
			if table[i] = append(table[i], s.inline(strings.ReplaceAll(cell[1], `\|`, "|"), style)); column == len(widths) {
				widths = append(widths, 1)
			}
			widths[column] = min(max(widths[column], ansi.StringWidth(table[i][column])), s.Width)
		}
	}
	excess := -s.Width - columnGap
	for _, width := range widths {
		excess += width + columnGap
	}
	for ; excess > 0 && slices.Max(widths) > minColumn; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return table, widths
}

func (s *Stream) tableRows(cells []string, widths []int) (rows []string) {
	if cells == nil {
		for _, width := range widths {
			cells = append(cells, s.Paint(terminal.Dim, strings.Repeat("─", width)))
		}
	}
	start := 0
	for column, cell := range cells {
		for i, piece := range wrap(cell, widths[column]) {
			if i == len(rows) {
				rows = append(rows, "")
			}
			rows[i] += strings.Repeat(" ", max(start-ansi.StringWidth(rows[i]), 0)) + piece
		}
		start += widths[column] + columnGap
	}
	return rows
}
