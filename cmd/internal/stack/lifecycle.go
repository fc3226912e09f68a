package stack

import (
	"context"
	"errors"
	"fmt"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// alone runs one operation on the session at a time, with the owners' view of it. Close cuts it short.
func (s *Stack) alone(ctx context.Context, operation func(context.Context, owners.Status) error) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if err := context.Cause(s.life); err != nil {
		return err
	}
	status, err := s.Owners.Status()
	if err != nil {
		return err
	}
	ctx, leave := within(ctx, s.life)
	defer leave()
	return operation(ctx, status)
}

// Kill ends the current host with SIGKILL, if there is one. An owners' hook may call it.
func (s *Stack) Kill() {
	if h := s.Host(); h != nil {
		h.Kill()
	}
}

// Replace kills the current host, if there is one, and brings up another with an empty
// disk under a new fence. It fails with [wire.CodeSessionSuspended] if the session is suspended.
func (s *Stack) Replace(ctx context.Context) error {
	return s.alone(ctx, func(ctx context.Context, status owners.Status) error {
		if status.Suspended {
			return errSuspended()
		}
		return s.launch(ctx)
	})
}

func errSuspended() error { return &wire.Error{Code: wire.CodeSessionSuspended} }

func (s *Stack) launch(ctx context.Context) error {
	defer s.wakeSupervisor() // If this host fails, the session may need another.
	if old := s.Host(); old != nil {
		s.discard(old)
	}
	h, err := s.Spawn()
	if err != nil {
		return err
	}
	if err = h.Activate(ctx); err != nil {
		s.discard(h)
	}
	return err
}

// Suspend drains and flushes the host, records its receipt, and stops it. If the host
// refuses, it goes on serving. Suspending a suspended session changes nothing.
func (s *Stack) Suspend(ctx context.Context) error {
	return s.alone(ctx, func(ctx context.Context, status owners.Status) error {
		if status.Suspended {
			return nil
		}
		h, err := s.serving()
		if err != nil {
			return err
		}
		if err := h.suspend(ctx); err != nil {
			return errors.Join(err, s.Owners.AbandonSuspend())
		}
		s.current.Store(nil)
		h.Stop()
		s.discard(h)
		return nil
	})
}

func (h *Host) suspend(ctx context.Context) error {
	var receipt wire.SuspendReceipt
	err := h.withProof(ctx, func(wire.Proof) error {
		request, err := h.stack.Owners.PrepareSuspend()
		if err == nil {
			receipt, err = h.Client().Suspend(ctx, request)
		}
		return err
	})
	if err == nil {
		_, err = h.stack.Owners.RecordSuspend(receipt)
	}
	return err
}

// Resume brings a suspended session up on a new host with an empty disk. If the workspace has changed,
// it fails with [wire.CodeResumeContentReceiptInvalid] and the session stays suspended.
// Resuming a session that is serving changes nothing.
func (s *Stack) Resume(ctx context.Context) error { return s.resume(ctx, s.launch) }

// ResumeAcceptingChanges gives up the suspension's record of the workspace, and goes on by ordinary activation.
func (s *Stack) ResumeAcceptingChanges(ctx context.Context) error {
	return s.resume(ctx, func(ctx context.Context) error {
		if err := s.Owners.GiveUpSuspension(); err != nil {
			return err
		}
		return s.launch(ctx)
	})
}

func (s *Stack) resume(ctx context.Context, launch func(context.Context) error) error {
	return s.alone(ctx, func(ctx context.Context, status owners.Status) error {
		switch {
		case status.Suspended:
			return launch(ctx)
		case len(status.Revoked) > 0:
			return fmt.Errorf("%w, but revoked; restart `agentctl dev`", owners.ErrNotSuspended)
		}
		_, err := s.serving()
		return err
	})
}

// Revoke takes an authority from the current host for good. [Stack.Supervise] does not replace that host.
func (s *Stack) Revoke(authority owners.Authority) error {
	if _, err := s.serving(); err != nil {
		return err
	}
	return s.Owners.Revoke(authority)
}
