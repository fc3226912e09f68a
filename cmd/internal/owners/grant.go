package owners

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// modelCredential names the model key. The key itself is in no record.
var modelCredential = wire.CredentialReference{ID: "model-key", Version: "1"}

var errNotHeld = denied(wire.CodeCredentialUnavailable, "the grant, its revision or its secret is not the one that was issued")

// heldGrant is one revision of a grant, with the hash of its secret.
type heldGrant struct {
	Grant      wire.Grant `json:"grant"`
	SecretHash wire.Hash  `json:"secretHash"`
	Operation  wire.UUID  `json:"operation"` // made this revision
}

// newGrant returns a grant that is yet to be issued.
func (in *instance) newGrant(purpose wire.Purpose, configuration wire.Hash) wire.Grant {
	b := in.Registration.Binding
	audience := b.ObservationEndpoint
	if purpose == wire.PurposeConfigure {
		audience = b.ConfigureEndpoint
	}
	return wire.Grant{
		GrantID: uuid.New(), RuntimeInstanceID: in.id(), RegistrationRevision: in.Registration.Revision,
		Issuer: b.ActorIssuer, Purpose: purpose, Audience: audience, State: wire.GrantActive, ConfigurationHash: configuration,
	}
}

// issueGrant makes a grant's next revision, with a new secret.
func issueGrant(grant wire.Grant, operation wire.UUID, expiry wire.Time) (heldGrant, wire.Secret) {
	var random [32]byte
	_, _ = rand.Read(random[:]) // never fails
	secret := hex.EncodeToString(random[:])
	grant.Revision++
	grant.RecordedAt, grant.ExpiresAt = now(), expiry
	return heldGrant{Grant: grant, SecretHash: wire.HashText(secret), Operation: operation}, wire.Secret(secret)
}

// expiry is a lifetime from now, but no later than the registration's end or the given bounds.
func (in *instance) expiry(lifetime time.Duration, bounds ...time.Time) wire.Time {
	bounds = append(bounds, time.Now().Add(cmp.Or(lifetime, defaultLifetime)), in.Registration.ExpiresAt.Time())
	return wire.NewTime(slices.MinFunc(bounds, time.Time.Compare))
}

// heldBy reports whether auth names this revision and knows its secret.
func (h heldGrant) heldBy(auth wire.Auth) bool {
	want := h.Grant.Auth(auth.CredentialValue)
	want.OperationID = auth.OperationID
	auth.CredentialExpiresAt = wire.NewTime(auth.CredentialExpiresAt.Time()) // any offset will do
	presented := wire.HashText(auth.CredentialValue.Reveal())
	return subtle.ConstantTimeCompare([]byte(presented), []byte(h.SecretHash)) == 1 && auth == want
}

// check refuses an auth that does not hold this revision, or comes too late.
func (h heldGrant) check(auth wire.Auth) error {
	switch {
	case !h.heldBy(auth):
		return errNotHeld
	case expired(h.Grant.ExpiresAt):
		return denied(wire.CodeCredentialUnavailable, "the grant has expired")
	}
	return nil
}
