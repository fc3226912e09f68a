package effects

import (
	"context"
	"io"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

var errNoCheckpoints = wire.Errorf(wire.CodeChangesUnavailable, "the host takes no checkpoints, so it has no place for a seed or for changes")

// seeding is one seed on its way in.
type seeding struct {
	checkout  port.Checkout
	standing  *standing
	archive   io.Reader
	subfolder string
	receipt   wire.Seed
}

// Seed fills the workspace from a tar archive in gzip, before the session's first turn.
func (h *Host) Seed(ctx context.Context, caller port.Caller, archive io.Reader, subfolder string) (none wire.Seed, _ error) {
	if h.options.Checkout == nil {
		return none, errNoCheckpoints
	}
	s := &seeding{checkout: h.options.Checkout, standing: h.standing, archive: archive, subfolder: subfolder}
	if err := h.ask(ctx, h.newCall(ctx, caller, states.Request{Kind: states.Seed}, s.jobs())); err != nil {
		return none, err
	}
	return s.receipt, nil
}

func (s *seeding) jobs() jobs {
	return jobs{
		states.ConfirmNoPrompt: plain(s.confirmNoPrompt),
		states.UnpackSeed:      plain(s.unpack),
		states.AcceptSeed:      plain(func(ctx context.Context) error { return s.checkout.Accept(ctx) }),
	}
}

func (s *seeding) confirmNoPrompt(ctx context.Context) error {
	prompt, _, err := s.standing.agent.Load().conversation.End(ctx)
	if prompt != uuid.Nil {
		return wire.Errorf(wire.CodeSeedConflict, "the session has had a turn")
	}
	return err
}

// unpack reads through a pipe, so that the job can be stopped while the sender stalls.
func (s *seeding) unpack(ctx context.Context) (err error) {
	archive, feed := io.Pipe()
	context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(feed, s.archive)
		feed.CloseWithError(err)
	}()
	s.receipt, err = s.checkout.Unpack(ctx, archive, s.subfolder)
	return err
}

// Checkpoints lists the turns that changed files.
func (h *Host) Checkpoints(ctx context.Context, caller port.Caller) ([]wire.ChangeSet, error) {
	return readCheckout(ctx, h, caller, func(ctx context.Context, c port.Checkout) ([]wire.ChangeSet, error) { return c.Checkpoints(ctx) })
}

// Changes lists the files that a turn changed.
func (h *Host) Changes(ctx context.Context, caller port.Caller, turn string) ([]wire.ChangedFile, error) {
	return readCheckout(ctx, h, caller, func(ctx context.Context, c port.Checkout) ([]wire.ChangedFile, error) { return c.Changes(ctx, turn) })
}

// Patch is what a turn changed, or all of them if turn is "". It is whole before the last check, and can be read until ctx ends.
func (h *Host) Patch(ctx context.Context, caller port.Caller, turn string) (io.Reader, string, error) {
	type result struct {
		patch   io.Reader
		remarks string
	}
	made, err := readCheckout(ctx, h, caller, func(job context.Context, c port.Checkout) (result, error) {
		patch, remarks, err := c.Patch(job, turn)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = patch.Close() })
		}
		return result{patch, remarks}, err
	})
	return made.patch, made.remarks, err
}

func readCheckout[T any](ctx context.Context, h *Host, caller port.Caller, read func(context.Context, port.Checkout) (T, error)) (none T, _ error) {
	checkout := h.options.Checkout
	if checkout == nil {
		return none, errNoCheckpoints
	}
	return readFor(ctx, h, caller, func(ctx context.Context, _ *agent) (T, error) {
		value, err := read(ctx, checkout)
		if err != nil {
			return none, wire.Errorf(wire.CodeChangesUnavailable, "%w", err)
		}
		return value, nil
	})
}
