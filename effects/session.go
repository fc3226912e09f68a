package effects

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// conversation is the native session's history on its way in and out. It needs
// no lock: the core gives the session to one machine at a time.
type conversation struct {
	// history is what ReadHistory found, until a session is opened from it.
	history *history
	// rejected is the cache that the runtime could not use, and why.
	rejected struct {
		id     wire.UUID
		reason string
	}

	chain cache.Chain
	// unshipped is the end of the native log, which no acknowledged cache has.
	unshipped []byte
	// lastPrompt is the newest prompt in the journal.
	lastPrompt wire.UUID
	shipment   *shipment
}

func (j *job) openSession(ctx context.Context) error {
	held, c := j.held.now(), &j.conversation
	past, chosen := c.history, &held.activation.model
	c.history = nil
	config := native.Config{
		SessionID: held.registration().Binding.ContextID(),
		Skills:    held.activation.skills.Skills,
		Log:       past.log,
		History:   past.exchanges,
	}
	bound := chosen.Model
	bound.Credential = func() wire.Secret { return j.held.now().credential.Value }
	session, err := j.options.Runtime.Open(ctx, bound, config)
	if errors.Is(err, native.ErrLogRejected) && past.cache != nil {
		return j.rejectCache(past, err.Error())
	}
	if err != nil {
		return err
	}
	source := held.source // A healed session goes on under the source that was registered.
	if source == nil {
		source = chosen.facts(held.registration(), j.options.Runtime.Versions(), session.Facts())
	}
	// A hosted model's capacity is known only now that its catalog has been read.
	if past.cache != nil && past.cache.Reference.Material.MaxPromptTokens != source.MaxPromptTokens {
		return errors.Join(j.rejectCache(past, "maxPromptTokens differs"), session.Close())
	}
	c.chain, c.unshipped, c.lastPrompt, c.shipment = past.chain, nil, past.lastPrompt, nil
	j.held.update(func(s *standing) { s.session, s.source, s.recovery = session, source, past.recovery })
	j.options.Logger.InfoContext(ctx, "session opened", "recoveryMode", past.mode)
	return nil
}

func (j *job) rejectCache(past *history, reason string) error {
	j.signal = states.CacheRejected
	j.conversation.rejected.id, j.conversation.rejected.reason = past.cache.EventID, reason
	return wire.Errorf(wire.CodeNativeUnavailable, "the cache cannot be used: %s", reason)
}

func (j *job) watchSession(ctx context.Context) error {
	select {
	case <-j.held.now().session.Lost():
		j.options.Logger.Warn("the native session is lost; it will be recovered for the next turn")
	case <-ctx.Done():
	}
	return nil
}

func (j *job) closeSession(context.Context) error {
	if session := j.held.now().session; session != nil {
		return session.Close()
	}
	return nil
}

// noteLoss tells the core at once, so that it need not wait for the watch.
func (j *job) noteLoss(session gated.Session) {
	select {
	case <-session.Lost():
		j.signal = states.SessionLost
	default:
	}
}
