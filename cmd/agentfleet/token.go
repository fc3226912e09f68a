package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/agenthost/agenthost/cmd/internal/fleet/server"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxNameBytes is what OpenID Connect allows a subject.
const maxNameBytes = 255

type tokenCmd struct {
	Dir      string        `required:"" placeholder:"DIR" help:"The server's folder. The server need not run. Required."`
	Admin    bool          `help:"The token is an administrator's."`
	Lifetime time.Duration `default:"720h" placeholder:"DURATION" help:"How long it lasts (default ${default})."`
	User     string        `arg:"" help:"Any name. Tokens with the same name are one user's."`
}

func (c *tokenCmd) Validate() error {
	switch {
	case c.Lifetime < time.Second:
		return errors.New("--lifetime must be at least 1s")
	case strings.TrimSpace(c.User) == "" || len(c.User) > maxNameBytes || !utf8.ValidString(c.User) || strings.ContainsFunc(c.User, unicode.IsControl):
		return fmt.Errorf("USER must be a name of 1 to %d bytes, with no control character", maxNameBytes)
	}
	return nil
}

func (c *tokenCmd) Run() error {
	if !server.HasTokens(c.Dir) {
		note("No server has run in %s. The token is for a new fleet that starts there, and for none that exists.", c.Dir)
	}
	token, err := c.sign()
	if err == nil {
		_, err = fmt.Println(token.Reveal())
	}
	return err
}

func (c *tokenCmd) sign() (wire.Secret, error) {
	tokens, err := server.Tokens(c.Dir)
	if err != nil {
		return "", err
	}
	return tokens.Sign(pki.UserClaims{Subject: c.User, Admin: c.Admin, ExpiresAt: time.Now().Add(c.Lifetime)})
}
