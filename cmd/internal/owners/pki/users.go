package pki

import (
	"crypto/ecdsa"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/agenthost/agenthost/spec/wire"
)

// FleetIssuer is the issuer and the audience of a fleet's own tokens. It is no URL, so no organisation's issuer has that name.
const FleetIssuer = "agentfleet"

// UserTokens signs and verifies the tokens that a fleet gives to people.
type UserTokens struct{ key *ecdsa.PrivateKey }

// UserClaims are what such a token says.
type UserClaims struct {
	Subject   string
	Admin     bool
	ExpiresAt time.Time
}

type adminClaim struct {
	Admin bool `json:"admin,omitempty"`
}

// NewUsersKey makes a [Keys.UsersKey].
func NewUsersKey() ([]byte, error) { return newStoredKey() }

// NewUserTokens takes a [Keys.UsersKey].
func NewUserTokens(der []byte) (UserTokens, error) {
	key, err := Keys{Version: keysVersion}.Parse(der)
	return UserTokens{key}, err
}

// Sign makes a token.
func (u UserTokens) Sign(c UserClaims) (wire.Secret, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: u.key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", err
	}
	token, err := jwt.Signed(signer).Claims(adminClaim{c.Admin}).Claims(jwt.Claims{
		Issuer: FleetIssuer, Audience: jwt.Audience{FleetIssuer}, Subject: c.Subject, Expiry: jwt.NewNumericDate(c.ExpiresAt),
	}).Serialize()
	return wire.Secret(token), err
}

// ErrForeignToken means that the fleet did not sign a token.
var ErrForeignToken = errors.New("the token was not signed by this fleet")

// Verify returns the claims of a token that is genuine and has not expired.
func (u UserTokens) Verify(token wire.Secret) (UserClaims, error) {
	var claims jwt.Claims
	var role adminClaim
	parsed, err := jwt.ParseSigned(token.Reveal(), []jose.SignatureAlgorithm{jose.ES256})
	switch {
	case err != nil || parsed.Claims(&u.key.PublicKey, &claims, &role) != nil:
		return UserClaims{}, ErrForeignToken
	case !time.Now().Before(claims.Expiry.Time()):
		return UserClaims{}, errors.New("the token has expired")
	}
	return UserClaims{claims.Subject, role.Admin, claims.Expiry.Time()}, nil
}
