// Command agenthost is the binary of a sandbox image. It serves one agent
// session, or runs one of the image's trusted modes. It holds wiring only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/agenthost/agenthost/cmd/agenthost/internal/config"
	"github.com/agenthost/agenthost/effects/collect"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/sandbox"
)

const usage = `AgentHost runs one coding agent inside a sandbox. It needs the addresses of its
four owners; to try it without any, use agentctl, which starts it for you.

Usage:
  agenthost [serve] [--config FILE]
        Serve a session until SIGTERM.
  agenthost --verify-native-runtime [--config FILE]
        Check the native runtime's files, start it once, and print a line of JSON:
        sdkVersion, runtimeVersion, ProtocolVersion, nativeDistribution and
        privatePackageCacheAbsent.
  agenthost --probe-isolation [full|basic]
        Set up a sandbox once, and print the level that it reached, as JSON.
  agenthost --build-test-output-collector-v1 REQUEST
  agenthost --build-test-workspace-collector-v2 REQUEST [prepare|capture|export|hold]
        Collect a BuildTest's files, or its workspace.
  agenthost --flush-workspace DIR
        Make the workspace durable, and print its tree hash.
  agenthost --version | --help

Settings come from FILE, or else from appsettings.json in the working directory
or beside the executable. Variables such as AgentHost__Image__Digest override
them. See docs/reference/settings.md and docs/agentweaver.md.
`

// The exit statuses. The collectors have more.
const (
	exitFailure = 1
	exitUsage   = 2
)

// upstreamAssembly is the first argument where a pod's command is pinned to upstream's "dotnet Agentweaver.AgentHost.dll".
const upstreamAssembly = "Agentweaver.AgentHost.dll"

func main() {
	sandbox.Init()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop) // so that a second signal kills
	os.Exit(run(ctx, os.Args[1:]))
}

func run(ctx context.Context, args []string) int {
	if len(args) > 0 && filepath.Base(args[0]) == upstreamAssembly {
		args = args[1:]
	}
	if len(args) > 0 && (strings.HasPrefix(args[0], "--build-test-") || args[0] == collect.FlushMode) {
		return collect.Run(ctx, args, os.Getenv, os.Stdin, os.Stdout, os.Stderr)
	}
	if len(args) > 0 && args[0] == "--probe-isolation" {
		return probeIsolation(args[1:])
	}
	line, err := parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
	case err != nil:
		fmt.Fprintf(os.Stderr, "agenthost: %v\nRun agenthost --help for the usage.\n", err)
		return exitUsage
	case line.version:
		fmt.Printf("agenthost %s (Copilot SDK %s, native runtime %s)\n", version(), manifest.SDKVersion, manifest.RuntimeVersion)
	case line.verify:
		return exit(verify(ctx, line.configFile, os.Stdout))
	default:
		return exit(serve(ctx, line.configFile))
	}
	return 0
}

type commandLine struct {
	configFile      string
	verify, version bool
}

func parse(args []string) (line commandLine, err error) {
	if len(args) > 0 && args[0] == "serve" {
		args = args[1:]
	}
	flags := flag.NewFlagSet("agenthost", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&line.configFile, "config", "", "")
	flags.BoolVar(&line.verify, "verify-native-runtime", false, "")
	flags.BoolVar(&line.version, "version", false, "")
	if err = flags.Parse(args); err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return line, err
}

func exit(err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "agenthost:", strings.ReplaceAll(err.Error(), "\n", "\n  "))
	return exitFailure
}

// settings reads the configuration with load, from the sources that this process has.
func settings[T any](file string, load func(config.Sources) (T, error)) (loaded T, err error) {
	executable, err := os.Executable()
	if err != nil {
		return loaded, err
	}
	if loaded, err = load(config.Sources{File: file, ExecutableDir: filepath.Dir(executable), Environ: os.Environ()}); err != nil {
		return loaded, fmt.Errorf("the configuration is not valid:\n%w", err)
	}
	return loaded, nil
}

// version is what the go command stamped from the repository's tag or commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}
