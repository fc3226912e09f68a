package markdown

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
)

// starsOnly leaves underscores alone, which in talk of code are parts of names, as in __init__.py.
type starsOnly struct{ parser.InlineParser }

func (starsOnly) Trigger() []byte { return []byte{'*'} }

var inlineParser = parser.NewParser(
	parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
	parser.WithInlineParsers(
		util.Prioritized(parser.NewCodeSpanParser(), 0),
		util.Prioritized(parser.NewLinkParser(), 1),
		util.Prioritized(starsOnly{parser.NewEmphasisParser()}, 2)))

// inline renders the code, emphasis and links of a line.
func (s *Stream) inline(line string, style terminal.Style) string {
	source := []byte(terminal.Clean(strings.TrimSpace(line)))
	return s.children(inlineParser.Parse(text.NewReader(source)), source, style)
}

func (s *Stream) children(parent ast.Node, source []byte, style terminal.Style) string {
	var out strings.Builder
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		out.WriteString(s.node(node, source, style))
	}
	return out.String()
}

func (s *Stream) node(node ast.Node, source []byte, style terminal.Style) string {
	switch node := node.(type) {
	case *ast.Text:
		if node.IsRaw() {
			return s.words(style, string(node.Value(source)))
		}
		return s.words(style, string(util.UnescapePunctuations(node.Value(source))))
	case *ast.CodeSpan:
		if !s.Painter {
			return "`" + s.children(node, source, style) + "`"
		}
		style = style.And(terminal.Cyan)
	case *ast.Emphasis:
		style = style.And(map[int]terminal.Style{1: terminal.Italic, 2: terminal.Bold}[node.Level])
	case *ast.Link:
		return s.children(node, source, style) + s.address(node.Destination, node.Title)
	case *ast.Image:
		return "!" + s.children(node, source, style) + s.address(node.Destination, node.Title)
	}
	return s.children(node, source, style)
}

func (s *Stream) address(destination, title []byte) string {
	return s.words(terminal.Dim, " ("+strings.TrimSpace(string(destination)+" "+string(title))+")")
}

// words paints each by itself, so that no style runs on past the end of a row or a cell.
func (s *Stream) words(style terminal.Style, text string) string {
	words := strings.Split(text, " ")
	for i, word := range words {
		words[i] = s.Paint(style, word)
	}
	return strings.Join(words, " ")
}
