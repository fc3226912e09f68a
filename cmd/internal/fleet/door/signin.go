package door

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/pki"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/server"
)

// SignIn is whose tokens the door takes.
type SignIn struct {
	Fleet pki.UserTokens
	// Organisation is nil if there is no OpenID Connect issuer. Admins are subjects of that issuer.
	Organisation *server.Tokens
	Admins       []string
}

// Caller is a person with a valid token.
type Caller struct {
	owners.Person
	Admin     bool
	ExpiresAt time.Time
}

func (s SignIn) verify(r *http.Request) (Caller, error) {
	bearer, err := server.Bearer(r)
	if err != nil {
		return Caller{}, err
	}
	switch own, err := s.Fleet.Verify(bearer); {
	case err == nil:
		return Caller{owners.Person{Issuer: pki.FleetIssuer, Subject: own.Subject}, own.Admin, own.ExpiresAt}, nil
	case s.Organisation == nil || !errors.Is(err, pki.ErrForeignToken):
		return Caller{}, wire.Errorf(wire.CodeUnauthenticated, "%w", err)
	}
	claims, err := s.Organisation.Verify(r.Context(), bearer)
	switch {
	case err != nil:
		return Caller{}, err
	case claims.Subject == "":
		return Caller{}, wire.Errorf(wire.CodeUnauthenticated, "the token names no subject")
	}
	return Caller{owners.Person{Issuer: claims.Issuer, Subject: claims.Subject}, slices.Contains(s.Admins, claims.Subject), claims.Expiry.Time()}, nil
}
