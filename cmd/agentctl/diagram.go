package main

import (
	"fmt"
	"slices"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/diagrams"
	"github.com/agenthost/agenthost/states"
)

type diagramCmd struct {
	Format  string   `enum:"mermaid,dot,svg" default:"mermaid" placeholder:"FORMAT" help:"mermaid (default), dot or svg."`
	Machine fsm.Name `arg:"" optional:"" default:"overview" help:"The machine to draw. By default, the overview of how they relate."`
}

func charts() []*fsm.Chart { return append(states.Charts(), mcp.Chart, orchestrate.Chart) }

// Help lists the machines from the tables, so that it cannot fall behind them.
func (*diagramCmd) Help() string {
	help := "Example:\n\n\tagentctl diagram --format svg turn > turn.svg\n\nMachines:\n\n"
	for _, chart := range charts() {
		help += fmt.Sprintf("\t%-13s %s\n", chart.Table().Name, chart.Table().Purpose)
	}
	return help
}

// Validate makes an unknown machine a usage error.
func (c *diagramCmd) Validate() error {
	names := []fsm.Name{"overview"}
	for _, chart := range charts() {
		names = append(names, chart.Table().Name)
	}
	if !slices.Contains(names, c.Machine) {
		return fmt.Errorf("no machine %q: choose one of %v", c.Machine, names)
	}
	return nil
}

func (c *diagramCmd) Run(out *console) error {
	extensions := map[string]string{"mermaid": ".mmd", "dot": ".dot", "svg": ".svg"}
	text, err := diagrams.Files.ReadFile(string(c.Machine) + extensions[c.Format])
	if err != nil {
		return err
	}
	return out.print(string(text))
}
