package owners

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// Options configures the owners. None of it is stored, so each [Open] of a folder may choose anew.
// To read what a folder holds, Dir is enough; to register a host, add Workspace, Model and ModelKey.
type Options struct {
	// Dir holds the database and the certificates. It is created with mode 0700.
	Dir string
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

	// MaxModelTurns and MaxToolCalls count over the folder's whole life. The default, 0, is no limit.
	MaxModelTurns, MaxToolCalls int
	// MaxPromptTokens is the capacity of one prompt. The default, 0, is no limit.
	MaxPromptTokens int
	// HardCreditLimit bounds hosted spending, in credits of 10^9 nano-AIU. The default is no limit.
	HardCreditLimit *wire.Decimal
	// Unpriced takes Events' rate card away, so that hosted usage has no price. By default it has one.
	Unpriced bool

	// BearerLifetime is how long a bearer lasts, rounded up to a whole second. The default is an hour.
	BearerLifetime time.Duration
	// GrantLifetime is how long a configure grant, or a revision of the observe grant, lasts.
	// Neither outlives the bearer that got it. The default is an hour.
	GrantLifetime time.Duration
	// CredentialLifetime is how long a redeemed model credential lasts. The default is an hour.
	CredentialLifetime time.Duration

	// Latency is added to every reply. The default is none.
	Latency time.Duration
	// Intercept is the first hook; see [Owners.Intercept]. The default is none.
	Intercept Hook
	// Logger gets refusals at debug level and failures as errors. The default discards them.
	Logger *slog.Logger
}

const (
	defaultLifetime = time.Hour
	// leaseLifetime is that of a registration, its lease and its model grant, none of which can be renewed.
	leaseLifetime = 365 * 24 * time.Hour
)

// resolved returns the options with their defaults filled in.
func (opts Options) resolved() (Options, error) {
	if opts.Dir == "" {
		return opts, errors.New("the owners need a folder")
	}
	if min(opts.BearerLifetime, opts.GrantLifetime, opts.CredentialLifetime, opts.Latency) < 0 {
		return opts, errors.New("a lifetime or the latency is negative")
	}
	if err := wire.ValidateSkills(opts.Skills); err != nil {
		return opts, fmt.Errorf("assign the skills: %w", err)
	}
	opts.BearerLifetime = cmp.Or(opts.BearerLifetime, defaultLifetime)
	opts.GrantLifetime = cmp.Or(opts.GrantLifetime, defaultLifetime)
	opts.CredentialLifetime = cmp.Or(opts.CredentialLifetime, defaultLifetime)
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Policy == nil {
		opts.Policy = func(wire.Action) bool { return true }
	}
	return opts, nil
}
