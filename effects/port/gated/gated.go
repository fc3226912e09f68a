// Package gated is the port through which the runner drives a native runtime
// that sits behind the model gate. The gate takes the key and the provider's
// settings, and the runtime gets neither.
package gated

import (
	"context"
	"time"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// Runtime opens sessions. At most one is open at a time.
type Runtime interface {
	// Versions reports the pinned SDK and runtime versions. It starts nothing.
	Versions() native.Versions
	// Open starts a session. It makes no model request and runs no tool.
	Open(ctx context.Context, model Model, config native.Config) (Session, error)
}

// Model is the one source that a session may call.
type Model struct {
	ID string
	// Provider is nil for hosted Copilot.
	Provider *wire.Provider
	Options  wire.ModelOptions
	Effort   wire.ReasoningEffort
	// MaxPromptTokens narrows the model's own capacity. Zero leaves it alone.
	MaxPromptTokens int
	// Credential returns the current key. It is for the account and catalog
	// reads that opening a hosted session needs; turns get theirs from Guard.
	Credential func() wire.Secret
}

// Session is one conversation with the model.
type Session interface {
	native.Conversation
	// Facts describes the session as it was opened.
	Facts() Facts
	// Send runs one turn, whose prompt Fits. Ending ctx aborts it. When Send returns,
	// however it ended, every process of the turn is gone, every model request has been
	// metered, and guard is not called again. Errors are *wire.Error with Sent set.
	Send(ctx context.Context, prompt string, guard Guard, attachments ...wire.AttachedFile) (native.Result, error)
}

// Facts is what only the open session knows about its model.
type Facts struct {
	// CatalogHash covers the catalog entry, or the provider settings for BYOK.
	CatalogHash wire.Hash
	// Multiplier is nil for BYOK.
	Multiplier *wire.Decimal
	// NoVision is set if the model is known to take no images.
	NoVision bool
	// MaxPromptTokens is Model.MaxPromptTokens narrowed by the catalog, or zero.
	MaxPromptTokens int
}

// Guard decides and records for one turn. Its methods are called concurrently.
type Guard interface {
	native.Guard
	// AdmitModelRequest blocks until the request may leave, or ctx ends.
	AdmitModelRequest(ctx context.Context, estimate Estimate) (Permit, error)
}

// Estimate is what a model request may use, in tokens.
type Estimate struct {
	Prompt int64
	// MaxOutput is the most that the request would ask for, and MinOutput the least that it is worth sending for.
	MinOutput, MaxOutput int64
}

// Permit lets one model request leave.
type Permit struct {
	Key wire.Secret
	// MaxOutput, unless it is zero, is the most output that the request may ask for.
	MaxOutput int64
	// End must be called exactly once, with the request's usage, or with nil if it never left the host.
	End func(*Usage)
}

// Usage is what one request cost. A nil count is unknown, and a request that
// the provider refused has counts of zero. InputTokens includes the cached
// tokens, and OutputTokens the reasoning.
type Usage struct {
	// At is the request's start, since a response may end after the turn that it belongs to.
	At       time.Time
	Duration time.Duration

	InputTokens, OutputTokens         *int64
	CacheReadTokens, CacheWriteTokens *int64
	ReasoningTokens                   *int64
	NanoAIU                           *wire.Decimal

	// Estimated is what budgets count in place of an unknown count.
	Estimated wire.Tokens
}

// Counted reports whether the request's cost is known.
func (u Usage) Counted() bool { return u.InputTokens != nil && u.OutputTokens != nil }
