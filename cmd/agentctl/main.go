// Agentctl runs a coding agent on this machine: the embedded owners, a real agenthost, and the commands to talk to them.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
)

// cli has a line for each command. A command's Run may take a context.Context and a *console.
// The tag `uses` is a [use], and `local` marks a command that does not work with --server.
type cli struct {
	Run     runCmd     `cmd:"" group:"Work" help:"Start everything, run one turn, print the answer and stop."`
	Chat    chatCmd    `cmd:"" group:"Work" uses:"either" help:"Talk with the agent: streamed answers, tool calls and approvals."`
	Dev     devCmd     `cmd:"" local:"" group:"Work" help:"Keep the owners and a host running until SIGTERM or Ctrl-C."`
	Send    sendCmd    `cmd:"" group:"Work" uses:"running" help:"Run one turn on the host of a running agentctl dev."`
	Suspend suspendCmd `cmd:"" local:"" group:"Work" uses:"running" help:"Let turns finish, save the session and stop the host."`
	Resume  resumeCmd  `cmd:"" local:"" group:"Work" uses:"running" help:"Continue a suspended session on a new host."`
	Undo    undoCmd    `cmd:"" local:"" group:"Work" help:"Put back the files that a turn changed, deleted or created."`

	Sessions sessionsCmd `cmd:"" group:"Conversations" help:"List the workspace's conversations, the latest first."`
	Delete   deleteCmd   `cmd:"" group:"Conversations" help:"Delete a conversation and all that is stored of it."`

	Status  statusCmd  `cmd:"" group:"Look" help:"Show where the session stands, and what the host waits for."`
	Inspect inspectCmd `cmd:"" group:"Look" help:"Serve a live, read-only page about the session."`
	Journal journalCmd `cmd:"" group:"Look" help:"Show the recorded conversation."`
	Audit   auditCmd   `cmd:"" group:"Look" help:"Show every tool call and connection: its input, who decided on it, and its outcome."`
	Diff    diffCmd    `cmd:"" group:"Look" help:"Print what a turn changed, as a patch."`
	Usage   usageCmd   `cmd:"" group:"Look" help:"Show the conversation's tokens and cost, by turn too."`
	Diagram diagramCmd `cmd:"" group:"Look" help:"Draw a state machine, or how they all relate."`

	Revoke revokeCmd `cmd:"" local:"" group:"Drills" uses:"running" help:"Revoke one of the host's grants, to see it stop."`
	Outage outageCmd `cmd:"" local:"" group:"Drills" uses:"running" help:"Make an owner unavailable for a while."`

	Simulate simulateCmd `cmd:"" group:"Verify" help:"Test the state machines under seeded, random faults."`
	Explore  exploreCmd  `cmd:"" group:"Verify" help:"Test the state machines in every order of events, within stated bounds."`

	Doctor  doctorCmd  `cmd:"" local:"" group:"Setup" uses:"none" help:"Check this machine, and a model if you name one, and say how to fix what is wrong."`
	MCP     mcpCmd     `cmd:"" local:"" name:"mcp" group:"Setup" help:"Show what has changed in the MCP servers, and accept it."`
	Runtime runtimeCmd `cmd:"" group:"Setup" help:"Manage the native runtime."`

	Version kong.VersionFlag `help:"Print the version."`
}

const description = `Run a coding agent in a sandbox, on the GitHub Copilot runtime.

The agent lives in a host, the agenthost process, which acts only while its four owners allow it: Orchestrator, Environment, Identity and Events. agentctl starts the host and plays the owners.

Try it with the scripted model, which needs no key, or check the machine:

	agentctl run "Create a file"
	agentctl doctor`

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	os.Exit(execute(os.Args[1:], &console{stdout: os.Stdout, stderr: os.Stderr}))
}

func execute(args []string, out *console) int {
	// This process holds the model key, and tools run as the same user.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		out.explain(fmt.Errorf("hiding this process's memory: %w", err))
		return exitFailure
	}
	command, stored, err := parse(args, out, nil)
	if err != nil {
		refuseAsJSON(out, args, err)
	}
	if failed, ok := errors.AsType[failure](err); ok {
		out.explain(failed.error)
		return exitFailure
	}
	if err != nil {
		out.note("agentctl: %v\nSee `agentctl --help`, or `agentctl COMMAND --help`.", err)
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(out); err != nil {
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = context.Cause(ctx) // It names the signal.
		}
		out.explain(stored.Explain(err))
		return exitFailure
	}
	return 0
}

// otherCommands leaves out those that a command line does not begin with. Reading their flags would be much of a start.
func otherCommands(args []string) kong.Option {
	var others []string
	for field := range reflect.TypeFor[cli]().Fields() {
		if _, ok := field.Tag.Lookup("cmd"); ok {
			others = append(others, field.Name)
		}
	}
	named := slices.IndexFunc(others, func(name string) bool { return len(args) > 0 && args[0] == strings.ToLower(name) })
	if named < 0 {
		return kong.IgnoreFields()
	}
	return kong.IgnoreFields(`^cli\.(` + strings.Join(slices.Delete(others, named, named+1), "|") + ")$")
}

func newParser[T any](out *console, args ...string) *kong.Kong {
	return kong.Must(new(T), otherCommands(args),
		kong.Name("agentctl"), kong.Description(description), kong.Writers(out.stdout, out.stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.Vars{"version": version()}, kong.PostBuild(hideServer))
}

func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		release = info.Main.Version
	}
	return fmt.Sprintf("agentctl %s (Copilot SDK %s, runtime %s)", release, manifest.SDKVersion, manifest.RuntimeVersion)
}
