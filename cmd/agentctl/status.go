package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

type statusCmd struct {
	reportFlags
	remoteFlags
}

// Validate is called by kong, so that its errors count as bad usage.
func (c *statusCmd) Validate() error {
	if c.URL != "" && c.Dir != "" {
		return errors.New("give --url or --dir, not both")
	}
	return c.validate()
}

func (c *statusCmd) Run(ctx context.Context, out *console) error {
	if c.URL == "" {
		return report(ctx, out, c.reportFlags, conversation.Status, describeStatus)
	}
	state, err := c.state(ctx)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(out, state)
	}
	var f facts
	f.add("host", "%s", c.URL)
	f.add("recovery", "%s", cmp.Or(state.RecoveryMode, "no session yet"))
	f.addHost(&state)
	return out.print(f.String())
}

// addHost names the state of each machine that lasts, and says what the host waits for.
func (f *facts) addHost(state *wire.HostState) {
	var machines []string
	for _, m := range state.Machines {
		if m.Instance == 0 {
			machines = append(machines, m.Machine+" "+m.State)
		}
	}
	if state.Isolation != "" {
		f.add("isolation", "%s", state.Isolation)
	}
	f.add("machines", "%s", strings.Join(machines, ", "))
	for _, line := range inspector.Explain(state) {
		f.add(line.Label, "%s", line.Text)
	}
}

func describeStatus(s inspector.Report) string {
	var f facts
	f.add("state", "%s", s.State)
	for _, authority := range s.Revoked {
		f.add("revoked", "%s", authority)
	}
	if s.URL != "" {
		f.add("host", "%s, pid %d, fence %d", s.URL, s.HostPID, s.Fence)
	}
	if s.RecoveryMode != nil {
		f.add("recovery", "%s", *s.RecoveryMode)
	}
	if s.Workspace != "" {
		f.add("model", "%s", s.Model)
		f.add("workspace", "%s", s.Workspace)
	}
	if s.Dir != "" {
		f.add("dir", "%s", s.Dir)
	}
	f.add("turns", "%d", s.ModelTurns)
	f.add("tool calls", "%d", s.ToolCalls)
	if s.Host != nil {
		f.addHost(s.Host)
	} else if s.Problem != "" {
		f.add("problem", "%s", s.Problem)
	}
	return f.String()
}

// remoteFlags name a host that no local stack runs.
type remoteFlags struct {
	URL      string `group:"Remote host" placeholder:"ORIGIN" help:"Ask this host instead: the https origin of its ConfigureEndpoint."`
	CAFile   string `group:"Remote host" placeholder:"FILE" name:"ca-file" help:"Its certificate authorities, as PEM. Default: the system's."`
	TokenEnv string `group:"Remote host" placeholder:"NAME" help:"Environment variable that holds its user's bearer token."`
}

func (f *remoteFlags) validate() error {
	origin, err := url.Parse(f.URL)
	switch {
	case *f == remoteFlags{}:
		return nil
	case f.URL == "":
		return errors.New("--ca-file and --token-env need --url")
	case err != nil || origin.Scheme != "https" || origin.Host == "" || origin.User != nil || strings.Trim(origin.RequestURI(), "/") != "":
		return errors.New("--url must be an https origin with no path, such as https://host.example:8443")
	case f.TokenEnv == "":
		return errors.New("--url needs --token-env")
	case f.token() == "":
		// The flag's value is not shown, since people pass the token itself by mistake.
		return errors.New("the variable that --token-env names is not set, or is empty; give its name, not the token, and export it")
	default:
		return nil
	}
}

func (f *remoteFlags) token() wire.Secret {
	return wire.Secret(strings.TrimSpace(os.Getenv(f.TokenEnv)))
}

func (f *remoteFlags) state(ctx context.Context) (wire.HostState, error) {
	host, err := stack.Endpoint{URL: f.URL, CAFile: f.CAFile, Token: f.token()}.Client()
	if err != nil {
		return wire.HostState{}, fmt.Errorf("--ca-file: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, inspector.Patience)
	defer cancel()
	return client.Get[wire.HostState](ctx, host, wire.PathState)
}
