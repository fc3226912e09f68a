package main

import (
	"io"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/flagdoc"
)

func TestReference(t *testing.T) {
	flagdoc.Check(t, newParser[cli](&console{io.Discard, io.Discard}).Model)
}
