package pki

import (
	"crypto/ecdsa"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/uuid"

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

// Bearer is a signed token.
type Bearer struct {
	Token     wire.Secret
	ExpiresAt time.Time
}

// Claims are what a genuine bearer says.
type Claims struct {
	Subject   string
	Session   wire.UUID // the only one that it opens
	ExpiresAt time.Time
}

// Issuer signs and verifies bearers. It is safe for concurrent use.
type Issuer struct {
	// URL is the issuer as bearers and discovery spell it.
	URL string

	signer jose.Signer
	public jose.JSONWebKeySet

	mu       sync.Mutex
	verified map[string]Claims // spares each read of a check a signature
}

// NewIssuer returns an issuer with a new key.
func NewIssuer(url string) (*Issuer, error) {
	private, err := newKey()
	if err != nil {
		return nil, fmt.Errorf("make a signing key: %w", err)
	}
	return IssuerWith(private, url)
}

// IssuerWith returns an issuer whose key others may have too.
func IssuerWith(private *ecdsa.PrivateKey, url string) (*Issuer, error) {
	public, err := private.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	key := jose.JSONWebKey{Key: private, KeyID: string(wire.HashBytes(public)[:32]), Algorithm: string(jose.ES256), Use: "sig"}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	return &Issuer{URL: url, signer: signer, public: jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}}, verified: map[string]Claims{}}, err
}

// Issue signs a bearer. Its lifetime is rounded up to a whole second.
func (i *Issuer) Issue(actor, session wire.UUID, lifetime time.Duration) (Bearer, error) {
	return i.IssueAs(i.URL, actor, session, lifetime)
}

// IssueAs is Issue in the name of another issuer that has the same key.
func (i *Issuer) IssueAs(url string, actor, session wire.UUID, lifetime time.Duration) (Bearer, error) {
	now := time.Now()
	expiry := now.Add(lifetime + time.Second - 1).Truncate(time.Second)
	token, err := i.sign(session, jwt.Claims{
		Issuer: url, Subject: actor.String(), Audience: jwt.Audience{Audience},
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(expiry),
	})
	return Bearer{Token: token, ExpiresAt: expiry}, err
}

// SignBearer signs any claims. The bearer opens no session.
func (i *Issuer) SignBearer(claims jwt.Claims) (wire.Secret, error) { return i.sign(uuid.Nil, claims) }

func (i *Issuer) sign(session wire.UUID, claims jwt.Claims) (wire.Secret, error) {
	token, err := jwt.Signed(i.signer).Claims(claims).Claims(wire.SessionClaim{Session: session}).Serialize()
	return wire.Secret(token), err
}

// Verify returns the claims of a genuine bearer, which may have expired.
func (i *Issuer) Verify(token string) (Claims, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if claims, known := i.verified[token]; known {
		return claims, nil
	}
	var claims jwt.Claims
	var opens wire.SessionClaim
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})
	switch {
	case err != nil || parsed.Claims(i.public, &claims, &opens) != nil:
		return Claims{}, errors.New("the bearer is missing, or was not signed by this issuer")
	case claims.Issuer != i.URL || !claims.Audience.Contains(Audience):
		return Claims{}, errors.New("the bearer has another issuer or audience")
	case claims.Expiry == nil || claims.NotBefore.Time().After(time.Now()):
		return Claims{}, errors.New("the bearer has no expiry, or is not valid yet")
	}
	if len(i.verified) >= maxRememberedBearers {
		clear(i.verified)
	}
	i.verified[token] = Claims{claims.Subject, opens.Session, claims.Expiry.Time()}
	return i.verified[token], nil
}

// Discovery is the document at [PathDiscovery].
func (i *Issuer) Discovery() ([]byte, error) {
	return wire.Encode(struct {
		Issuer        string                    `json:"issuer"`
		Keys          string                    `json:"jwks_uri"`
		ResponseTypes []string                  `json:"response_types_supported"`
		SubjectTypes  []string                  `json:"subject_types_supported"`
		Algorithms    []jose.SignatureAlgorithm `json:"id_token_signing_alg_values_supported"`
	}{i.URL, i.URL + PathKeys, []string{"id_token"}, []string{"public"}, []jose.SignatureAlgorithm{jose.ES256}})
}

// Keys is the document at [PathKeys].
func (i *Issuer) Keys() ([]byte, error) { return wire.Encode(i.public) }
