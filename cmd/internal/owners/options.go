package owners

import (
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// Options are the operator's terms. A host is registered under those that hold at the time,
// which takes Workspace, Model and ModelKey.
type Options struct {
	// Workspace is the absolute path that Environment reports as the mount.
	Workspace string

	// Model pins the model and names its source. Make it with [wire.ModelBindings.Pin] from the host's table.
	Model wire.Pin
	// ModelKey is the provider's key, or a ghu_ token for a hosted model. It stays in memory.
	ModelKey wire.Secret
	// Unbound registers hosts outside a workflow. The default is workflow-bound.
	Unbound bool
	// Skills are assigned to every host, in order. Their digests must be filled in. The default is none.
	Skills []wire.Skill
	// Policy reports whether a known action is allowed. It must neither block nor call the owners.
	// The default allows them all.
	Policy func(wire.Action) bool

	// MaxModelTurns and MaxToolCalls count over the session's whole life. The default, 0, is no limit.
	MaxModelTurns, MaxToolCalls int
	// MaxPromptTokens is the capacity of one prompt. The default, 0, is no limit.
	MaxPromptTokens int
	// HardCreditLimit bounds hosted spending, in credits of 10^9 nano-AIU. The default is no limit.
	HardCreditLimit *wire.Decimal
	// Unpriced takes Events' rate card away, so that hosted usage has no price. By default it has one.
	Unpriced bool

	// UserSessions bounds the sessions that a user of a fleet has at one time. The default, 0, is no limit.
	UserSessions int
	// UserDaily bounds what a user spends in a day, in all sessions. It binds only hosts that have a budget, which makes them ask.
	UserDaily wire.Budget

	// BearerLifetime is how long a bearer lasts, rounded up to a whole second. The default is an hour.
	BearerLifetime time.Duration
	// GrantLifetime is how long a configure grant, or a revision of the observe grant, lasts.
	// Neither outlives the bearer that got it. The default is an hour.
	GrantLifetime time.Duration
	// CredentialLifetime is how long a redeemed model credential lasts. The default is an hour.
	CredentialLifetime time.Duration

	// OnStoreFailure is told why a transaction could not be made, which a host does not pass on. It must not block.
	OnStoreFailure func(error)
}

const (
	defaultLifetime = time.Hour
	// leaseLifetime is that of a registration, its lease and its model grant, none of which can be renewed.
	leaseLifetime = 365 * 24 * time.Hour
)
