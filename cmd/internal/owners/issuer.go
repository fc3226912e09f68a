package owners

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/agenthost/agenthost/spec/wire"
)

// Audience is the audience of every bearer.
const Audience = "agenthost"

// Identity's anonymous routes, both GET.
const (
	PathDiscovery = "/.well-known/openid-configuration"
	PathKeys      = "/.well-known/jwks.json"
)

const maxRememberedBearers = 1024

// Bearer is a signed token for the session's actor, good at the host and at every owner.
type Bearer struct {
	Token     wire.Secret
	ExpiresAt time.Time
}

// Issuer is the URL of Identity's OIDC issuer, as bearers and discovery spell it.
func (o *Owners) Issuer() string { return o.Origin(Identity) }

// IssueBearer signs a bearer. A lifetime of 0 is [Options.BearerLifetime]; a negative one makes an expired bearer.
func (o *Owners) IssueBearer(lifetime time.Duration) (Bearer, error) {
	if lifetime == 0 {
		lifetime = o.opts.BearerLifetime
	}
	now := time.Now()
	expiry := now.Add(lifetime + time.Second - 1).Truncate(time.Second)
	token, err := o.SignBearer(jwt.Claims{
		Issuer:   o.Issuer(),
		Subject:  o.issuer.actor,
		Audience: jwt.Audience{Audience},
		IssuedAt: jwt.NewNumericDate(now),
		Expiry:   jwt.NewNumericDate(expiry),
	})
	return Bearer{Token: token, ExpiresAt: expiry}, err
}

// SignBearer signs any claims with the current key, so that a test can present wrong ones.
func (o *Owners) SignBearer(claims jwt.Claims) (wire.Secret, error) {
	o.issuer.mu.RLock()
	defer o.issuer.mu.RUnlock()
	token, err := jwt.Signed(o.issuer.signer).Claims(claims).Serialize()
	return wire.Secret(token), err
}

// RotateKey signs later bearers with a new key. Earlier keys stay good until [Owners.RetireKeys].
func (o *Owners) RotateKey() error { return o.issuer.rotate() }

// RetireKeys withdraws every key but the current one, and with them the bearers that they signed.
func (o *Owners) RetireKeys() {
	i := o.issuer
	i.mu.Lock()
	defer i.mu.Unlock()
	i.public.Keys = i.public.Keys[len(i.public.Keys)-1:]
	clear(i.verified)
}

// issuer signs and verifies bearers. Its keys are never stored.
type issuer struct {
	url, actor string

	mu       sync.RWMutex
	signer   jose.Signer
	public   jose.JSONWebKeySet   // the current key is last
	verified map[string]time.Time // the expiry of each bearer whose signature and claims were checked
}

func newIssuer(url string, actor wire.UUID) (*issuer, error) {
	i := &issuer{url: url, actor: actor.String(), verified: map[string]time.Time{}}
	return i, i.rotate()
}

func (i *issuer) rotate() error {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return fmt.Errorf("make a signing key: %w", err)
	}
	key := jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return fmt.Errorf("make a signer: %w", err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.signer, i.public.Keys = signer, append(i.public.Keys, key.Public())
	return nil
}

// expiry returns when a genuine bearer of the session's actor expires, or expired.
func (i *issuer) expiry(token string) (time.Time, error) {
	i.mu.RLock()
	expiry, known := i.verified[token]
	i.mu.RUnlock()
	if known {
		return expiry, nil
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	if expiry, known = i.verified[token]; known { // the reads of one check arrive together
		return expiry, nil
	}
	expiry, err := i.verify(token)
	if err != nil {
		return expiry, err
	}
	maps.DeleteFunc(i.verified, func(_ string, expiry time.Time) bool { return time.Now().After(expiry) })
	if len(i.verified) >= maxRememberedBearers {
		clear(i.verified)
	}
	i.verified[token] = expiry
	return expiry, nil
}

func (i *issuer) verify(token string) (time.Time, error) {
	var claims jwt.Claims
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})
	switch {
	case err != nil || parsed.Claims(i.public, &claims) != nil:
		return time.Time{}, unauthenticated("the bearer is missing, or was not signed by this issuer")
	case claims.Issuer != i.url || !claims.Audience.Contains(Audience):
		return time.Time{}, unauthenticated("the bearer has another issuer or audience")
	case claims.Expiry == nil || claims.NotBefore.Time().After(time.Now()):
		return time.Time{}, unauthenticated("the bearer has no expiry, or is not valid yet")
	case claims.Subject != i.actor:
		return time.Time{}, denied(wire.CodeOwnerDenied, "the bearer is another actor's")
	}
	return claims.Expiry.Time(), nil
}

func (i *issuer) discovery(*request) ([]byte, error) {
	return wire.Encode(struct {
		Issuer        string                    `json:"issuer"`
		Keys          string                    `json:"jwks_uri"`
		ResponseTypes []string                  `json:"response_types_supported"`
		SubjectTypes  []string                  `json:"subject_types_supported"`
		Algorithms    []jose.SignatureAlgorithm `json:"id_token_signing_alg_values_supported"`
	}{i.url, i.url + PathKeys, []string{"id_token"}, []string{"public"}, []jose.SignatureAlgorithm{jose.ES256}})
}

func (i *issuer) keys(*request) ([]byte, error) {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return wire.Encode(i.public)
}
