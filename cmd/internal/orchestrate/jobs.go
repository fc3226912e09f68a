package orchestrate

import (
	"context"
	"errors"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/await"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// operation is what the jobs of one request share.
type operation struct {
	*Session
	// candidate is the host that is being brought up.
	candidate *Host
	receipt   wire.SuspendReceipt
	repeats   int
	// signal is what the running job has learned.
	signal fsm.Signal
}

type job func(*operation, context.Context) error

var jobs = map[*fsm.Command]job{fsm.Backoff: (*operation).pause}

func command(name string, traits fsm.Traits, perform job) *fsm.Command {
	c := &fsm.Command{Name: name, Traits: traits}
	jobs[c] = perform
	return c
}

var (
	launchHost = command("launch_host", 0, func(o *operation, ctx context.Context) (err error) {
		o.candidate, err = o.Spawn()
		return o.recordFailure(ctx, err)
	})
	activateHost = command("activate_host", 0, (*operation).activateHost)
	killHost     = command("kill_host", 0, func(o *operation, _ context.Context) error {
		o.Host().Sandbox.Kill()
		return nil
	})
	stopHost = command("stop_host", 0, func(o *operation, _ context.Context) error {
		reason := owners.HostStopped
		if o.known.Suspended {
			reason = owners.HostSuspended
		}
		if h := o.Host(); h != nil {
			h.dismiss(reason, h.Sandbox.Stop)
		}
		return nil
	})
	discardHosts = command("discard_hosts", 0, func(o *operation, _ context.Context) error {
		if h := o.current.Swap(nil); h != nil {
			h.dismiss(owners.HostReplaced, h.Sandbox.Discard)
		}
		if o.candidate != nil {
			o.candidate.Sandbox.Discard()
		}
		return nil
	})
	reportLoss = command("report_loss", 0, func(o *operation, _ context.Context) error {
		if h := o.Host(); h != nil {
			o.options.Report("Replacing host %s: %v", h.Sandbox, context.Cause(h.life))
		}
		return nil
	})

	fetchReceipt  = command("fetch_receipt", 0, (*operation).fetchReceipt)
	recordReceipt = command("record_receipt", 0, func(o *operation, _ context.Context) error {
		_, err := o.options.Owners.RecordSuspend(o.receipt)
		o.signal = fsm.Unreachable // The disk may be full for a moment.
		return err
	})
	abandonSuspend   = command("abandon_suspend", fsm.Optional, func(o *operation, _ context.Context) error { return o.options.Owners.AbandonSuspend() })
	forgetSuspension = command("forget_suspension", 0, func(o *operation, _ context.Context) error { return o.options.Owners.GiveUpSuspension() })
)

func (o *operation) activateHost(ctx context.Context) error {
	h := o.candidate
	if earlier := o.Host(); earlier != nil { // It runs on, but the new fence shuts it out.
		earlier.dismiss(owners.HostReplaced, func() {})
	}
	go h.watch()
	if err := h.bootstrap(ctx); err != nil {
		return o.recordFailure(ctx, err)
	}
	h.recordStart()
	o.serveOn(h)
	return nil
}

// serveOn makes a host the current one, and sees to it that its loss is recorded and noticed.
func (o *operation) serveOn(h *Host) {
	context.AfterFunc(h.life, func() { h.dismiss(owners.HostLost, func() {}) })
	o.current.Store(h)
	if !o.options.NoRefresh {
		go h.keepFresh()
	}
	context.AfterFunc(h.life, o.notice)
	o.options.OnChange()
}

// fetchReceipt asks the host to suspend. A repeat is the same operation, which the host answers with the same receipt.
func (o *operation) fetchReceipt(ctx context.Context) error {
	h := o.Host()
	ctx, leave := within(ctx, h.life) // A frozen host never answers, and is not killed while this request runs.
	defer leave()
	err := h.WithProof(ctx, func(wire.Proof) error {
		request, err := o.options.Owners.PrepareSuspend()
		if err != nil {
			return wire.AsError(err) // The host was not asked, so it serves on as if it had refused.
		}
		o.receipt, err = h.Client().Suspend(ctx, request)
		return err
	})
	switch refusal, answered := errors.AsType[*wire.Error](err); {
	case answered && o.repeats == 0 && refusal.Code != wire.CodeSuspendOperationConflict:
		o.signal = refused
	case h.life.Err() == nil:
		o.signal = fsm.Unreachable
	}
	return err
}

// pause comes before a repeat. The pauses add up to three seconds.
func (o *operation) pause(ctx context.Context) error {
	const first, limit = 100 * time.Millisecond, 5
	if o.repeats++; o.repeats > limit {
		return errors.New("no more repeats")
	}
	return await.For(ctx, first<<(o.repeats-1))
}
