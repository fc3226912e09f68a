package server

import (
	"context"
	"crypto/x509"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/time/rate"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// A token that no known key signed makes the host look for new keys, at this rate at most.
	keysInterval = 2 * time.Second
	keysBurst    = 3
	keysTimeout  = 10 * time.Second
	// keysPatience is all that the state route waits for keys that it has already.
	keysPatience = 500 * time.Millisecond
	// keysLifetime is how long a key that the issuer has withdrawn can still be accepted.
	keysLifetime = 5 * time.Minute
)

// Only asymmetric algorithms: with any other, the published key would be the secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Tokens verifies the bearer tokens of one OpenID Connect issuer. It is safe for concurrent use.
//
// It keeps the keys itself, on go-jose. go-oidc's key set trusts a withdrawn key until
// some other token fails, and asks the issuer again for every forged token.
type Tokens struct {
	audience string
	now      func() time.Time
	refresh  *paced
	keys     atomic.Pointer[keySet]
}

// keySet is what the issuer published at one time.
type keySet struct {
	issuer  string
	keys    []jose.JSONWebKey
	fetched time.Time
}

// Claims are what a valid token says.
type Claims struct {
	jwt.Claims
	wire.SessionClaim
}

// NewTokens does no I/O. The issuer at authority, an https URL, may have a
// certificate from roots or from the system's authorities. With a nil proxy it is called directly.
func NewTokens(authority, audience string, roots *x509.CertPool, proxy func(*http.Request) (*url.URL, error)) *Tokens {
	t := &Tokens{audience: audience, now: time.Now}
	source := newIssuer(authority, roots, proxy)
	t.refresh = &paced{limiter: rate.NewLimiter(rate.Every(keysInterval), keysBurst), timeout: keysTimeout, work: func(ctx context.Context) error {
		name, keys, err := source.keys(ctx)
		if err == nil {
			t.keys.Store(&keySet{issuer: name, keys: keys, fetched: t.now()})
		}
		return err
	}}
	return t
}

// Prefetch starts fetching the keys, so that the first caller need not wait. If that fails, it logs why, and the first caller tries again.
func (t *Tokens) Prefetch(log *slog.Logger) {
	outcome := t.refresh.startOrJoin()
	go func() {
		if err := (<-outcome).Err; err != nil {
			log.Warn("the token issuer's keys cannot be fetched", "error", err)
		}
	}()
}

// Verify returns the claims of a valid token. It fails with [wire.CodeUnauthenticated],
// or with [wire.CodeOwnerUnavailable] if the verdict needs keys that cannot be fetched.
func (t *Tokens) Verify(ctx context.Context, bearer wire.Secret) (*Claims, error) {
	return t.verify(ctx, bearer, false)
}

// If promptly is set, an issuer that is slow counts as down, provided that a known key signed the token.
func (t *Tokens) verify(ctx context.Context, bearer wire.Secret, promptly bool) (*Claims, error) {
	token, err := jwt.ParseSigned(bearer.Reveal(), algorithms)
	if err != nil {
		return nil, unauthenticated("the bearer is not a JWT signed with an asymmetric algorithm")
	}
	set := t.keys.Load()
	claims := set.claims(token)
	if claims == nil || t.now().Sub(set.fetched) >= keysLifetime {
		if claims != nil && promptly {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, keysPatience)
			defer cancel()
		}
		// Old keys outlast an outage of the issuer: the owners verify the bearer too.
		err := t.refresh.run(ctx)
		set = t.keys.Load()
		if claims = set.claims(token); claims == nil && err != nil {
			return nil, wire.Errorf(wire.CodeOwnerUnavailable, "the token issuer's keys cannot be fetched: %w", err)
		}
	}
	return claims, t.accept(claims, set.issuer)
}

func (t *Tokens) accept(claims *Claims, issuer string) error {
	switch now := t.now(); {
	case claims == nil:
		return unauthenticated("the token is not signed by a key of the issuer")
	case claims.Issuer != issuer:
		return unauthenticated("the token names another issuer")
	case !slices.Contains(claims.Audience, t.audience):
		return unauthenticated("the token is for another audience")
	case claims.Expiry == nil:
		return unauthenticated("the token has no expiry")
	case !now.Before(claims.Expiry.Time()):
		return unauthenticated("the token has expired")
	case claims.NotBefore.Time().After(now.Add(port.ClockSkew)):
		return unauthenticated("the token is not valid yet")
	}
	return nil
}

func unauthenticated(detail string) error {
	return &wire.Error{Code: wire.CodeUnauthenticated, Detail: detail}
}

// claims returns nil unless one of the keys signed the token.
func (s *keySet) claims(token *jwt.JSONWebToken) *Claims {
	if s == nil {
		return nil
	}
	header := token.Headers[0]
	for _, key := range s.keys {
		var claims Claims
		if (header.KeyID == "" || header.KeyID == key.KeyID) && (key.Algorithm == "" || key.Algorithm == header.Algorithm) &&
			token.Claims(key.Key, &claims) == nil {
			return &claims
		}
	}
	return nil
}
