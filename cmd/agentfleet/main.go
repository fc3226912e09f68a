// Agentfleet runs sandboxed coding agents for many people: the owners, the orchestration of every session, and one front door.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/effects/sandbox"
)

type cli struct {
	Serve serveCmd `cmd:"" help:"Serve sessions until SIGTERM or Ctrl-C."`
	Token tokenCmd `cmd:"" help:"Print a token for a user."`

	Users    usersCmd    `cmd:"" group:"Administration" help:"List the users, with their sessions and spending."`
	Sessions sessionsCmd `cmd:"" group:"Administration" help:"List sessions."`
	Usage    usageCmd    `cmd:"" group:"Administration" help:"Show what a user has spent on each day."`
	Audit    auditCmd    `cmd:"" group:"Administration" help:"Print the tool calls and connections of all sessions of a user, as JSON lines."`
	Revoke   revokeCmd   `cmd:"" group:"Administration" help:"Shut a user out, and stop their turns."`
	Restore  restoreCmd  `cmd:"" group:"Administration" help:"Let a revoked user in again."`
}

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	parser := kong.Must(&cli{}, kong.Name("agentfleet"), kong.Description("Run sandboxed coding agents for a team."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}))
	command, err := parser.Parse(args)
	if err != nil {
		note("agentfleet: %v\nSee `agentfleet --help`, or `agentfleet COMMAND --help`.", err)
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	command.BindTo(ctx, (*context.Context)(nil))
	// This process holds the keys, and tools may run as the same user.
	if err = sandbox.ProtectHost(); err == nil {
		err = command.Run()
	}
	if err != nil {
		note("agentfleet: %v", err)
		return exitFailure
	}
	return 0
}

func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, terminal.Clean(fmt.Sprintf(format, args...)))
}
