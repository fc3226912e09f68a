// Package config reads the host's settings as Agentweaver's own host does: from
// appsettings.json and from environment variables, with keys in any letter case.
// Each key is described where it is read, and a test writes docs/reference/settings.md from that.
package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"os"
	"path/filepath"

	"github.com/agenthost/agenthost/effects"
	"github.com/agenthost/agenthost/effects/copilot"
	"github.com/agenthost/agenthost/effects/gate/model"
	"github.com/agenthost/agenthost/effects/gate/tool/rules"
	"github.com/agenthost/agenthost/effects/sandbox"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
	"github.com/agenthost/agenthost/transport/owners"
)

// Config is the settings, checked, and grouped by what takes them.
type Config struct {
	// Host lacks its ports and its logger.
	Host    effects.Options
	Runtime copilot.Options
	Models  model.Options
	Owners  owners.Options
	Rules   rules.Lists
	// AuditLog is a path, [audit.Stdout] or "".
	AuditLog string

	Endpoint            *url.URL
	Authority, Audience string
	// Listen is unused if ListenFd is set.
	Listen            []string
	CertFile, KeyFile string
	// ListenFd and ParentFd are inherited descriptors, or 0.
	ListenFd, ParentFd int
	LogLevel           slog.Level
	// MetricsAddress is "" if no metrics are served.
	MetricsAddress string
}

// Load reads and checks all settings. Its error has a line for each fault, which starts with the key.
func Load(sources Sources) (*Config, error) {
	c, _, err := load(sources, (*Config).read)
	return c, err
}

// LoadRuntime reads only what it takes to start the native runtime, so that an
// image can be verified without a deployment's settings. StateDir may be "".
func LoadRuntime(sources Sources) (copilot.Options, error) {
	c, _, err := load(sources, func(c *Config, root *section) {
		s := root.open("AgentHost")
		read(s, "PrivateStateDirectory", &c.Runtime.StateDir, directory)
		c.readRuntime(s)
	})
	return c.Runtime, err
}

func load(sources Sources, read func(*Config, *section)) (*Config, *report, error) {
	c := &Config{
		Host:     effects.Options{Core: states.Config{Limits: states.DefaultLimits()}, Timeouts: effects.DefaultTimeouts()},
		Runtime:  copilot.Options{RuntimeDir: sources.ExecutableDir},
		Models:   model.Options{SilenceLimit: model.DefaultSilenceLimit, ToolSilenceLimit: model.DefaultToolSilenceLimit, GitHubAPI: model.DefaultGitHubAPI},
		Listen:   []string{":8443"},
		CertFile: "/run/agenthost-tls/tls.crt",
		KeyFile:  "/run/agenthost-tls/tls.key",
	}
	found := &report{faults: sources.halfSeparated()}
	root, file, err := sources.merge()
	if err != nil { // What follows would only report the keys that could not be read as missing.
		return c, found, err
	}
	if file != "" { // Its provider headers may be credentials.
		file, err = filepath.Abs(file)
		c.Runtime.Secrets = []string{file}
	}
	read(c, &section{node: root, report: found})
	if file != "" && c.Runtime.Workspace != "" && (inside(file, c.Runtime.Workspace) || inside(filepath.Dir(file), c.Runtime.Workspace)) {
		err = fmt.Errorf("%s: is in the workspace, where tools can change it; start the host in another directory, or give --config", file)
	}
	return c, found, errors.Join(append(found.faults, err)...)
}

func (c *Config) read(root *section) {
	root.within("AgentHost", func(s *section) {
		c.readIdentity(s)
		c.readOwners(s)
		c.readDirectories(s)
		c.readRuntime(s)
		s.within("Mcp", c.readMCP)
		c.readBehaviour(s)
		c.readAuditLog(s)

		required(s, "ModelBindingsRevision", &c.Host.ModelBindingsRevision, identifier,
			"Names this revision of `ModelBindings`. A registration must pin it, and the table's hash.")
		s.within("ModelBindings", func(s *section) { c.Host.ModelBindings = readModels(s) })
		if len(c.Host.ModelBindings) == 0 {
			s.fail("ModelBindings", errors.New("is required, with at least one model"))
		}

		s.within("Budget", c.readBudget)
		optional(s, "LogLevel", &c.LogLevel, logLevel, "`debug`, `info`, `warn` or `error`, or .NET's names for them.")
		optional(s, "MetricsAddress", &c.MetricsAddress, hostAndPort, "Where to serve Prometheus metrics, such as `:9464`.")
		optional(s, "ListenFd", &c.ListenFd, between(3, math.MaxInt32),
			"An inherited listening socket, 3 or more, to use in place of `Urls`.")
		optional(s, "ParentFd", &c.ParentFd, between(3, math.MaxInt32),
			"An inherited pipe, 3 or more. The host stops when its other end closes.")
	})
	c.readListener(root)
}

func (c *Config) readIdentity(s *section) {
	required(s, "ConfigureEndpoint", &c.Endpoint, configureEndpoint,
		"This host's https URL, ending in `/runtime/v1/configure`. Its registration must name it, and callers must use its host and port.")
	if c.Endpoint != nil {
		c.Host.ConfigureEndpoint = c.Endpoint.String()
	}
	s.within("Image", func(s *section) {
		required(s, "Digest", &c.Host.Image.Digest, digest, "The image's `sha256:` digest, as the registration and Environment have it.")
		required(s, "Platform", &c.Host.Image.Platform, oneOf("linux/amd64", "linux/arm64"), "`linux/amd64` or `linux/arm64`.")
		required(s, "CompressedPullBytes", &c.Host.Image.CompressedPullBytes, between[int64](1, math.MaxInt64),
			"The sum of the image's compressed layers, as Environment reports it.")
	})
	s.within("Authentication", func(s *section) {
		required(s, "Authority", &c.Authority, httpsURL, "The https URL of the OpenID Connect issuer of callers' tokens.")
		required(s, "Audience", &c.Audience, text, "What a token's `aud` must hold.")
	})
}

func (c *Config) readOwners(s *section) {
	required(s, "OrchestratorAddress", &c.Owners.Orchestrator, origin, "Orchestrator's https origin.")
	required(s, "EnvironmentAddress", &c.Owners.Environment, origin, "Environment's https origin.")
	required(s, "BrokerAddress", &c.Owners.Identity, origin, "Identity's https origin.")
	required(s, "EventsAddress", &c.Owners.Events, origin, "Events' https origin.")
	optional(s, "ChecksAddress", &c.Owners.Checks, origin,
		"An origin that answers a whole check in [one call](../owners.md#optional-additions). Only for owners that are one program.")
	c.Host.ObservationEndpoint = c.Owners.Orchestrator + wire.PathUsage

	// Upstream uses these two for its model catalog route, which this host lacks.
	optional(s, "ProjectsConfigAddress", new(""), origin, "Accepted and unused.")
	s.describe("HostedModelCatalogCredentialUse", aSection, "Accepted and unused.")
	s.open("HostedModelCatalogCredentialUse")

	caFile := "/var/run/service-backend-ca/ca.crt"
	optional(s, "OwnerCaFile", &caFile, text,
		"The only certificate authorities trusted for the owners, in PEM. The issuer may also use the system's.")
	c.Owners.Roots = x509.NewCertPool()
	if pem, err := os.ReadFile(caFile); err != nil {
		s.fail("OwnerCaFile", err)
	} else if !c.Owners.Roots.AppendCertsFromPEM(pem) {
		s.fail("OwnerCaFile", fmt.Errorf("%s holds no PEM certificate", caFile))
	}
}

func (c *Config) readDirectories(s *section) {
	required(s, "PrivateStateDirectory", &c.Runtime.StateDir, directory,
		"An existing folder for the host's own files, apart from the workspace.")
	required(s, "WorkingDirectory", &c.Runtime.Workspace, directory,
		"The workspace, at the path that Environment reports as its mount.")
	state, work := c.Runtime.StateDir, c.Runtime.Workspace
	c.Host.WorkingDirectory = work
	if state != "" && work != "" && (inside(state, work) || inside(work, state)) {
		s.fail("PrivateStateDirectory", fmt.Errorf("must be apart from WorkingDirectory, but %s and %s are the same, or one holds the other", state, work))
	}
}

func (c *Config) readRuntime(s *section) {
	optional(s, "NativeRuntimeDirectory", &c.Runtime.RuntimeDir, directory,
		"Holds `runtime-manifest.json` and the runtime in `native/`. Keep it read-only.")
	list(s, "AllowRead", &c.Runtime.AllowRead, absolutePath, "Further paths that tools may read and run.")
	list(s, "AllowWrite", &c.Runtime.AllowWrite, absolutePath, "Further paths that tools may change.")
	list(s, "Env", &c.Runtime.Env, sandbox.ExpandVariable, "Further variables for tools: `NAME=VALUE`, or `NAME` for the host's own.")
	optional(s, "Isolation", &c.Runtime.Isolation, oneOf(sandbox.Full, sandbox.Basic),
		"Demands the [level](../sandbox.md) `full` or `basic`. Unset, the host takes the best that it can.")
	optional(s, "ToolsDirectory", &c.Runtime.LastingDir, absolutePath,
		"Holds the tools' `HOME`. Put it on a lasting volume to keep build caches.")
	optional(s, "GitDirectory", &c.Runtime.GitDir, absolutePath,
		"Holds the host's copies of repositories. Hosts in worktrees of one repository should share it.")
	optional(s, "CheckpointDirectory", &c.Runtime.CheckpointDir, absolutePath,
		"Holds one conversation's checkpoints for undo, and must outlast the host. Unset, none are taken.")
	list(s, "Secrets", &c.Runtime.Secrets, absolutePath,
		"Paths that tools must never read. The TLS key and the settings file are always hidden.")
	optional(s, "AllowUnconfined", &c.Runtime.Unconfined, boolean, "Run even where tools cannot be confined.")
	optional(s, "Instructions", &c.Host.Instructions, boolean, "Give the model the repository's `AGENTS.md` and the like.")
	c.readRules(s)
	optional(s, "GitHubApi", &c.Models.GitHubAPI, modelURL(false), "Where a session on hosted Copilot reads its account.")
}

func (c *Config) readBehaviour(s *section) {
	const maxLimit = 1_000_000
	limits, timeouts := &c.Host.Core.Limits, &c.Host.Timeouts
	required(s, "MaximumPendingTurns", &limits.PendingTurns, between(1, maxLimit), "How many turns may wait behind the running one.")
	s.within("Limits", func(s *section) {
		optional(s, "ModelRequestsPerTurn", &limits.ModelRequestsPerTurn, between(1, maxLimit),
			"Ends a turn that loops. Agentweaver's owners lower it to 512.")
		optional(s, "ToolCallsPerTurn", &limits.ToolCallsPerTurn, between(1, maxLimit), "The most tool calls in a turn.")
		optional(s, "ConnectionsPerTurn", &limits.ConnectionsPerTurn, between(1, maxLimit),
			"The most connections that a turn's tools may ask for.")
	})
	s.within("Timeouts", func(s *section) {
		optional(s, "Outage", &timeouts.Outage, duration, "How long one step retries an unreachable owner.")
		optional(s, "PaidOutage", &timeouts.PaidOutage, duration, "The same once the model has answered.")
		optional(s, "Poll", &timeouts.Poll, duration, "The pause between checks while the model works.")
		optional(s, "Turn", &timeouts.Turn, duration, "The longest that a turn may run.")
		optional(s, "Silence", &c.Models.SilenceLimit, duration, "How long the model may be silent.")
		optional(s, "ToolSilence", &c.Models.ToolSilenceLimit, duration, "How long a tool may run with no output.")
		optional(s, "Approval", &timeouts.Approval, duration, "How long a call waits for a person.")
		optional(s, "Drain", &timeouts.Drain, duration, "How long a suspend waits for admitted turns.")
		optional(s, "Shutdown", &timeouts.Shutdown, duration,
			"How long SIGTERM waits for the running turn. A second signal ends the host at once.")
	})
}

// readListener reads ASP.NET Core's keys, among which others than ours are no fault.
func (c *Config) readListener(root *section) {
	if c.ListenFd == 0 {
		optional(root, "Urls", &c.Listen, listenAddresses, "Where to listen: https URLs, separated by semicolons.")
	}
	s := root.open("Kestrel").open("Certificates").open("Default")
	optional(s, "Path", &c.CertFile, filepath.Abs,
		"The host's certificate chain, in PEM. A renewed pair is used from the next handshake.")
	optional(s, "KeyPath", &c.KeyFile, filepath.Abs, "Its unencrypted key, in PEM.")
	c.Runtime.Secrets = append(c.Runtime.Secrets, c.KeyFile)
	if _, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile); err != nil {
		s.fail("Path", fmt.Errorf("must be a PEM certificate, and KeyPath its unencrypted key: %w", err))
	}
}
