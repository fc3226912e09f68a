// Command bench measures the real agenthost process, with the embedded owners
// syncing to disk, beside the bare SDK and a stock A2A server. It expects
// agenthost, agentctl, agentfleet and stock in its own folder, where `make bench` puts them.
//
// It prints Markdown. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

type commandLine struct {
	Goals goalsCmd `cmd:"" default:"withargs" help:"Measure the host against its goals."`
	Peers peersCmd `cmd:"" help:"Time agentctl run beside Codex and Copilot CLI."`
	Wide  wideCmd  `cmd:"" help:"Time each interface on small and large inputs."`
	Fleet fleetCmd `cmd:"" help:"Measure a fleet on PostgreSQL against its goals, and the load of a live session."`
	Soak  soakCmd  `cmd:"" help:"Run many turns with faults on one host, and fail if it grows."`

	ServeMCP serveMCPCmd `cmd:"" hidden:""`
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	command := kong.Parse(&commandLine{}, kong.BindTo(ctx, (*context.Context)(nil)))
	if command.Selected().Hidden { // It is a part of a lab, and runs in a sandbox.
		return command.Run()
	}
	l, err := newLab(ctx)
	if err != nil {
		return err
	}
	return errors.Join(command.Run(l), os.RemoveAll(l.root))
}

var errNothingSelected = errors.New("--only matches no part; --help lists them")

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
