// Package config reads the host's settings as Agentweaver's own host does: from
// appsettings.json and from environment variables, with keys in any letter case.
// docs/configuration.md lists the keys.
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
		optional(s, "PrivateStateDirectory", &c.Runtime.StateDir, directory)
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
	found := &report{faults: sources.halfSeparated(), defaults: map[string]string{}}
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

		required(s, "ModelBindingsRevision", &c.Host.ModelBindingsRevision, identifier)
		s.within("ModelBindings", func(s *section) { c.Host.ModelBindings = readModels(s) })
		if len(c.Host.ModelBindings) == 0 {
			s.fail("ModelBindings", errors.New("is required, with at least one model"))
		}

		s.within("Budget", c.readBudget)
		optional(s, "LogLevel", &c.LogLevel, logLevel)
		optional(s, "MetricsAddress", &c.MetricsAddress, hostAndPort)
		optional(s, "ListenFd", &c.ListenFd, between(3, math.MaxInt32))
		optional(s, "ParentFd", &c.ParentFd, between(3, math.MaxInt32))
	})
	c.readListener(root)
}

func (c *Config) readIdentity(s *section) {
	required(s, "ConfigureEndpoint", &c.Endpoint, configureEndpoint)
	if c.Endpoint != nil {
		c.Host.ConfigureEndpoint = c.Endpoint.String()
	}
	s.within("Image", func(s *section) {
		required(s, "Digest", &c.Host.Image.Digest, digest)
		required(s, "Platform", &c.Host.Image.Platform, oneOf("linux/amd64", "linux/arm64"))
		required(s, "CompressedPullBytes", &c.Host.Image.CompressedPullBytes, between[int64](1, math.MaxInt64))
	})
	s.within("Authentication", func(s *section) {
		required(s, "Authority", &c.Authority, httpsURL)
		required(s, "Audience", &c.Audience, text)
	})
}

func (c *Config) readOwners(s *section) {
	required(s, "OrchestratorAddress", &c.Owners.Orchestrator, origin)
	required(s, "EnvironmentAddress", &c.Owners.Environment, origin)
	required(s, "BrokerAddress", &c.Owners.Identity, origin)
	required(s, "EventsAddress", &c.Owners.Events, origin)
	optional(s, "ChecksAddress", &c.Owners.Checks, origin)
	c.Host.ObservationEndpoint = c.Owners.Orchestrator + wire.PathUsage

	// Upstream uses these two for its model catalog route, which this host lacks.
	optional(s, "ProjectsConfigAddress", new(""), origin)
	s.open("HostedModelCatalogCredentialUse")

	caFile := "/var/run/service-backend-ca/ca.crt"
	optional(s, "OwnerCaFile", &caFile, text)
	c.Owners.Roots = x509.NewCertPool()
	if pem, err := os.ReadFile(caFile); err != nil {
		s.fail("OwnerCaFile", err)
	} else if !c.Owners.Roots.AppendCertsFromPEM(pem) {
		s.fail("OwnerCaFile", fmt.Errorf("%s holds no PEM certificate", caFile))
	}
}

func (c *Config) readDirectories(s *section) {
	required(s, "PrivateStateDirectory", &c.Runtime.StateDir, directory)
	required(s, "WorkingDirectory", &c.Runtime.Workspace, directory)
	state, work := c.Runtime.StateDir, c.Runtime.Workspace
	c.Host.WorkingDirectory = work
	if state != "" && work != "" && (inside(state, work) || inside(work, state)) {
		s.fail("PrivateStateDirectory", fmt.Errorf("must be apart from WorkingDirectory, but %s and %s are the same, or one holds the other", state, work))
	}
}

func (c *Config) readRuntime(s *section) {
	optional(s, "NativeRuntimeDirectory", &c.Runtime.RuntimeDir, directory)
	list(s, "AllowRead", &c.Runtime.AllowRead, absolutePath)
	list(s, "AllowWrite", &c.Runtime.AllowWrite, absolutePath)
	list(s, "Env", &c.Runtime.Env, sandbox.ExpandVariable)
	optional(s, "Isolation", &c.Runtime.Isolation, oneOf(sandbox.Full, sandbox.Basic))
	optional(s, "ToolsDirectory", &c.Runtime.LastingDir, absolutePath)
	optional(s, "GitDirectory", &c.Runtime.GitDir, absolutePath)
	optional(s, "CheckpointDirectory", &c.Runtime.CheckpointDir, absolutePath)
	list(s, "Secrets", &c.Runtime.Secrets, absolutePath)
	optional(s, "AllowUnconfined", &c.Runtime.Unconfined, boolean)
	optional(s, "Instructions", &c.Host.Instructions, boolean)
	c.readRules(s)
	optional(s, "GitHubApi", &c.Models.GitHubAPI, modelURL(false))
}

func (c *Config) readBehaviour(s *section) {
	const maxLimit = 1_000_000
	limits, timeouts := &c.Host.Core.Limits, &c.Host.Timeouts
	required(s, "MaximumPendingTurns", &limits.PendingTurns, between(1, maxLimit))
	s.within("Limits", func(s *section) {
		optional(s, "ModelRequestsPerTurn", &limits.ModelRequestsPerTurn, between(1, maxLimit))
		optional(s, "ToolCallsPerTurn", &limits.ToolCallsPerTurn, between(1, maxLimit))
		optional(s, "ConnectionsPerTurn", &limits.ConnectionsPerTurn, between(1, maxLimit))
	})
	s.within("Timeouts", func(s *section) {
		optional(s, "Outage", &timeouts.Outage, duration)
		optional(s, "PaidOutage", &timeouts.PaidOutage, duration)
		optional(s, "Poll", &timeouts.Poll, duration)
		optional(s, "Turn", &timeouts.Turn, duration)
		optional(s, "Silence", &c.Models.SilenceLimit, duration)
		optional(s, "ToolSilence", &c.Models.ToolSilenceLimit, duration)
		optional(s, "Approval", &timeouts.Approval, duration)
		optional(s, "Drain", &timeouts.Drain, duration)
		optional(s, "Shutdown", &timeouts.Shutdown, duration)
	})
}

// readListener reads ASP.NET Core's keys, among which others than ours are no fault.
func (c *Config) readListener(root *section) {
	if c.ListenFd == 0 {
		optional(root, "Urls", &c.Listen, listenAddresses)
	}
	s := root.open("Kestrel").open("Certificates").open("Default")
	optional(s, "Path", &c.CertFile, filepath.Abs)
	optional(s, "KeyPath", &c.KeyFile, filepath.Abs)
	c.Runtime.Secrets = append(c.Runtime.Secrets, c.KeyFile)
	if _, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile); err != nil {
		s.fail("Path", fmt.Errorf("must be a PEM certificate, and KeyPath its unencrypted key: %w", err))
	}
}
