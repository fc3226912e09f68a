package main

import (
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

// remoteFlags name a host that no local stack runs.
type remoteFlags struct {
	URL      string `group:"Remote host" placeholder:"ORIGIN" help:"Ask this host instead: the https origin of its ConfigureEndpoint."`
	CAFile   string `group:"Remote host" placeholder:"FILE" name:"ca-file" help:"PEM authorities of its certificate. Default: the system's."`
	TokenEnv string `group:"Remote host" placeholder:"NAME" help:"Environment variable that holds a bearer of the host's actor."`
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
