// Package conversation keeps the native session's history in Events: the journal of
// prompts and answers, the cache of the runtime's own log, and recovery from either.
package conversation

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Options is what a Conversation needs besides its authority.
type Options struct {
	Runtime gated.Runtime
	Logger  *slog.Logger

	ModelBindings         wire.ModelBindings
	ModelBindingsRevision string
	// Instructions gives the model the repository's AGENTS.md and the like. They are read whenever a session is opened.
	Instructions bool
}

// Conversation is the native session, and its history on the way in and out. Only Session, Calls,
// Replay and Recovery are safe at any time. The rest needs no lock, since the core gives it to one machine at a time.
type Conversation struct {
	Journal
	Calls   Calls
	options Options
	model   model

	opened atomic.Pointer[opened]
	// history is what was read, until a session is opened from it.
	history  history
	rejected rejection

	chain cache.Chain
	// unshipped is the end of the native log, which no acknowledged cache has.
	unshipped []byte
	// lastPrompt is the newest prompt in the journal, and cached the newest that this session was opened after or has a cache for.
	lastPrompt, cached wire.UUID
	shipment           shipment
}

type opened struct {
	session  gated.Session
	recovery authority.Recovery
	notices  []string
	close    func() error
}

// New resolves the binding's model. It opens nothing.
func New(a *authority.Authority, options Options) (*Conversation, error) {
	model, err := resolveModel(&a.Registration.Binding, options.ModelBindings, options.ModelBindingsRevision)
	model.Credential = func() wire.Secret { return a.Credential().Value }
	c := &Conversation{Journal: Journal{a}, options: options, model: model}
	c.opened.Store(&opened{close: func() error { return nil }})
	return c, err
}

// Session returns the one that was opened last.
func (c *Conversation) Session() gated.Session { return c.opened.Load().session }

// Recovery tells where that session's history came from.
func (c *Conversation) Recovery() authority.Recovery { return c.opened.Load().recovery }

// Open starts a session from the history that was read.
func (c *Conversation) Open(ctx context.Context) (fsm.Signal, error) {
	past, runtime := c.history, c.options.Runtime
	c.history = history{}
	config := native.Config{SessionID: c.contextID(), Skills: c.authority.Skills(), Log: past.log, History: past.exchanges}
	var notices []string
	config.Instructions, notices = c.readInstructions()
	var source wire.UUID
	if past.Cache != nil {
		source = past.Cache.EventID
	} else if past.carried != nil {
		source, config.Carried = past.carried.id, past.carried.log
	}
	session, err := runtime.Open(ctx, c.model.Model, config)
	if errors.Is(err, native.ErrLogRejected) && source != uuid.Nil {
		return states.CacheRejected, c.reject(rejection{id: source, reason: err.Error()})
	}
	if err != nil {
		return "", err
	}
	c.authority.Describe(c.model.facts(c.authority, runtime.Versions(), session.Facts()))
	// A hosted model's capacity is known only now that its catalog has been read.
	if past.Cache != nil && past.Cache.Reference.Material.MaxPromptTokens != c.authority.Source().MaxPromptTokens {
		return states.CacheRejected, errors.Join(c.reject(rejection{source, "maxPromptTokens differs", true}), session.Close())
	}
	c.chain, c.unshipped, c.lastPrompt, c.cached, c.shipment = past.chain, nil, past.lastPrompt, past.lastPrompt, shipment{}
	c.opened.Store(&opened{session, past.Recovery, append(past.losses(), notices...), session.Close})
	c.options.Logger.InfoContext(ctx, "session opened", "recoveryMode", past.Mode, "notices", c.Notices())
	return "", nil
}

func (c *Conversation) reject(r rejection) error {
	c.rejected = r
	return wire.Errorf(wire.CodeNativeUnavailable, "the cache cannot be used: %s", r.reason)
}

// Watch returns when the session is lost.
func (c *Conversation) Watch(ctx context.Context) error {
	select {
	case <-c.Session().Lost():
		c.options.Logger.Warn("the native session is lost; it will be recovered for the next turn")
	case <-ctx.Done():
	}
	return nil
}

// Close closes the session, if one was opened.
func (c *Conversation) Close(context.Context) error { return c.opened.Load().close() }

// StorePrompt makes a prompt durable.
func (c *Conversation) StorePrompt(ctx context.Context, message wire.UUID, text string) (wire.Ack, error) {
	ack, err := c.write(ctx, port.Material{ID: message, Kind: wire.MaterialTurnContent, Role: wire.RoleUser, Bytes: []byte(text)})
	if err == nil {
		c.lastPrompt = message
	}
	return ack, err
}
