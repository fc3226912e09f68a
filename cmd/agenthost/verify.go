package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/cmd/agenthost/internal/config"
	"github.com/agenthost/agenthost/effects/copilot"
	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
)

// protocolVersion is the only one that the pinned SDK connects to.
const protocolVersion = 3

// packageCache is where, below HOME, a runtime that did not use the verified tree would unpack another.
const packageCache = ".cache/copilot/pkg"

// runtimeReport is spelt as upstream spells it.
type runtimeReport struct {
	SDKVersion                string `json:"sdkVersion"`
	RuntimeVersion            string `json:"runtimeVersion"`
	ProtocolVersion           int    `json:"ProtocolVersion"`
	NativeDistribution        string `json:"nativeDistribution"`
	PrivatePackageCacheAbsent bool   `json:"privatePackageCacheAbsent"`
}

// verify starts the runtime as serve would, but in directories of its own, so it can run beside a live host.
func verify(ctx context.Context, configFile string, out io.Writer) (err error) {
	options, err := settings(configFile, config.LoadRuntime)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(options.StateDir, "verify-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	state := cmp.Or(options.StateDir, scratch)
	options.StateDir, options.Workspace = filepath.Join(scratch, "state"), filepath.Join(scratch, "workspace")
	options.LastingDir, options.GitDir, options.CheckpointDir = "", "", ""
	if err := errors.Join(os.Mkdir(options.StateDir, 0o700), os.Mkdir(options.Workspace, 0o700)); err != nil {
		return err
	}
	versions, err := copilot.Verify(ctx, options)
	if err != nil {
		return err
	}
	jail, err := sandbox.NewJail(options.Options)
	if err != nil {
		return err
	}
	if err := errors.Join(noPackageCache(state), noPackageCache(jail.Home())); err != nil {
		return err
	}
	report, err := wire.Encode(runtimeReport{versions.SDK, versions.Runtime, protocolVersion, filepath.Join(options.RuntimeDir, manifest.TreeName), true})
	if err == nil {
		_, err = fmt.Fprintf(out, "%s\n", report)
	}
	return err
}

func noPackageCache(home string) error {
	cache := filepath.Join(home, packageCache)
	if _, err := os.Lstat(cache); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fmt.Errorf("%s holds a second copy of the native runtime, which is not verified", cache))
	}
	return nil
}

// probeIsolation is a mode of this binary, because a security module grants namespaces to one executable.
func probeIsolation(args []string) int {
	wanted := sandbox.Level(strings.Join(args, " "))
	if wanted != "" && wanted != sandbox.Full && wanted != sandbox.Basic {
		fmt.Fprintln(os.Stderr, "agenthost: --probe-isolation takes full, basic or nothing")
		return exitUsage
	}
	isolation, err := sandbox.Probe(wanted, os.Getenv("AgentHost__PrivateStateDirectory")) // The image sets it, and may have no writable /tmp.
	return exit(errors.Join(err, json.MarshalEncode(jsontext.NewEncoder(os.Stdout), isolation)))
}
