package main

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// doorFlags say where people come in, who they are, and how much each may do.
type doorFlags struct {
	Listen        string        `group:"Front door" placeholder:"ADDR" help:"Where clients connect, always with TLS, such as :8443. Default: a free port on 127.0.0.1."`
	PublicURL     string        `group:"Front door" placeholder:"URL" help:"The https origin that people use, if it is not that address."`
	TLSCert       string        `group:"Front door" and:"tls" name:"tls-cert" placeholder:"FILE" help:"Your own certificate chain, as PEM. It may be renewed in place. Default: one signed by DIR/ca.crt."`
	TLSKey        string        `group:"Front door" and:"tls" name:"tls-key" type:"path" placeholder:"FILE" help:"Its key."`
	MetricsListen string        `group:"Front door" placeholder:"ADDR" help:"Serve the metrics here too, with no TLS and no token."`
	Drain         time.Duration `group:"Front door" default:"20s" placeholder:"DURATION" help:"How long open requests may go on after SIGTERM (default ${default})."`

	OIDCIssuer   string   `group:"Sign-in" and:"oidc" name:"oidc-issuer" placeholder:"URL" help:"Take the tokens of this OpenID Connect issuer, beside the fleet's own."`
	OIDCAudience string   `group:"Sign-in" and:"oidc" name:"oidc-audience" placeholder:"NAME" help:"The audience that they must have."`
	OIDCCA       string   `group:"Sign-in" name:"oidc-ca" placeholder:"FILE" help:"The issuer's private certificate authority, as PEM."`
	OIDCAdmin    []string `group:"Sign-in" name:"oidc-admin" sep:"none" placeholder:"SUBJECT" help:"This subject of the issuer is an administrator. May be repeated."`

	UserSessions    int             `group:"Each user" default:"1000" placeholder:"N" help:"Limit on sessions, asleep or awake (default ${default})."`
	UserRate        int             `group:"Each user" default:"6000" placeholder:"N" help:"Limit on requests a minute, on each replica (default ${default})."`
	UserDailyTokens wire.TokenLimit `group:"Each user" placeholder:"N" help:"Limit on tokens a day (UTC), in all sessions."`
	UserDailyCost   wire.CostLimit  `group:"Each user" placeholder:"AMOUNT" help:"Limit on cost a day (UTC), in all sessions; needs --price."`
}

func (f *doorFlags) checkDoor(price *wire.Price) error {
	f.PublicURL = strings.TrimSuffix(f.PublicURL, "/")
	switch public, err := url.Parse(f.PublicURL); {
	case f.PublicURL != "" && (err != nil || public.Hostname() == "" || f.PublicURL != "https://"+public.Host):
		return errors.New("--public-url must be https://HOST or https://HOST:PORT, with no path")
	case f.OIDCIssuer != "" && (!strings.HasPrefix(f.OIDCIssuer, "https://") || f.OIDCAudience == ""):
		return errors.New("--oidc-issuer must be an https URL, and needs --oidc-audience")
	case f.OIDCIssuer == "" && (f.OIDCCA != "" || len(f.OIDCAdmin) > 0):
		return errors.New("--oidc-ca and --oidc-admin need --oidc-issuer")
	case f.UserSessions < 1 || f.UserRate < 1:
		return errors.New("--user-sessions and --user-rate must be at least 1")
	case f.UserDailyCost.IsSet() && price == nil:
		return errors.New("--user-daily-cost needs the model's price: give --price INPUT,OUTPUT[,CACHED], for a million tokens")
	}
	return nil
}

func (f *doorFlags) door() server.DoorOptions {
	return server.DoorOptions{
		Listen: f.Listen, PublicURL: f.PublicURL, CertFile: f.TLSCert, KeyFile: f.TLSKey, MetricsListen: f.MetricsListen, Drain: f.Drain,
		Issuer: f.OIDCIssuer, Audience: f.OIDCAudience, IssuerCAFile: f.OIDCCA, Admins: f.OIDCAdmin, Rate: f.UserRate,
	}
}

func (f *doorFlags) limitUsers(options *owners.Options) {
	options.UserSessions, options.UserDaily = f.UserSessions, wire.Budget{MaxTokens: f.UserDailyTokens, MaxCost: f.UserDailyCost}
}
