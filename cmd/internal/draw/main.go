// Draw writes the machines' diagrams into the working directory. It is the only
// program that links Graphviz: `go generate ./spec/diagrams` runs it.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"log"
	"os"
	"regexp"
	"strings"

	"github.com/goccy/go-graphviz"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/fsm/diagram"
	"github.com/agenthost/agenthost/states"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

// graphs are the host's machines, and those outside its core.
func graphs() []*diagram.Graph {
	return append(diagram.Graphs(states.Charts()), diagram.Of(orchestrate.Chart.Table()), diagram.Of(mcp.Chart.Table()))
}

func run(ctx context.Context) error {
	style, styleErr := os.ReadFile("style.css")
	engine, engineErr := graphviz.New(ctx)
	if err := errors.Join(styleErr, engineErr); err != nil {
		return err
	}
	for _, g := range graphs() {
		parsed, err := graphviz.ParseBytes([]byte(g.DOT()))
		var svg strings.Builder
		if err == nil {
			err = engine.Render(ctx, parsed, graphviz.SVG, &svg)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", g.Name, err)
		}
		for extension, text := range map[string]string{".mmd": g.Mermaid(), ".dot": g.DOT(), ".svg": forPages(g, svg.String(), style)} {
			if err := os.WriteFile(string(g.Name)+extension, []byte(text), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// clutter is Graphviz's prologue, and its comments and tooltips, which repeat the names.
var clutter = regexp.MustCompile(`(?s)^.*?<svg |<!--.*?-->\n|<title>.*?</title>\n`)

// forPages adds the style sheet, and replaces Graphviz's IDs with the attributes that package diagrams describes.
func forPages(g *diagram.Graph, svg string, style []byte) string {
	escape := html.EscapeString
	changes := []string{`<g id="graph0"`, fmt.Sprintf("<style>\n%s</style>\n<g", style)}
	for i, n := range g.Nodes {
		kind := n.Kind
		if kind == diagram.Final {
			kind = diagram.State
		}
		changes = append(changes, fmt.Sprintf(`id="n%d"`, i), fmt.Sprintf(`data-%s="%s"`, kind, escape(n.Name)))
	}
	for i, a := range g.Arrows {
		changes = append(changes, fmt.Sprintf(`id="a%d"`, i),
			fmt.Sprintf(`data-event="%s" data-from="%s" data-to="%s"`, escape(a.Event), escape(a.From), escape(a.To)))
	}
	return fmt.Sprintf(`<svg class="fsm" data-diagram="%s" data-source="%x" role="img" aria-label="%[1]s: %[3]s" `,
		escape(string(g.Name)), sha256.Sum256(append([]byte(g.DOT()), style...)), escape(g.Purpose)) +
		strings.NewReplacer(changes...).Replace(clutter.ReplaceAllString(svg, ""))
}
