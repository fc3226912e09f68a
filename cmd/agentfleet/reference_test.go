package main

import (
	"testing"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/cmd/internal/flagdoc"
)

func TestReference(t *testing.T) {
	flagdoc.Check(t, kong.Must(&cli{}, kong.Name("agentfleet")).Model, "Model", "Tools", "Rules", "Limits")
}
