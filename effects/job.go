package effects

import (
	"context"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// job is one command being performed.
type job struct {
	*Host
	states.Job
	// call is nil for the machines that act for no caller.
	call   *call
	policy backoff.BackOff
	signal states.Signal
}

// performers has an entry for every command that the core starts, but the waits.
var performers map[states.Command]func(*job, context.Context) error

// The table is filled here because a send's callbacks lead back to it.
func init() {
	performers = map[states.Command]func(*job, context.Context) error{
		states.Check:       (*job).check,
		states.CheckCaller: (*job).checkCaller,
		states.Backoff:     (*job).backoff,
		states.Fetch:       func(j *job, ctx context.Context) error { return j.call.fetch(ctx) },

		states.VerifyDelivery:     (*job).verifyDelivery,
		states.MatchActivation:    (*job).matchActivation,
		states.ReadSkills:         (*job).readSkills,
		states.ReadConfiguration:  (*job).readConfiguration,
		states.RegisterSource:     (*job).registerSource,
		states.CheckPricing:       (*job).checkPricing,
		states.StoreConfiguration: (*job).storeConfiguration,

		states.ConsumeProof:     (*job).consumeProof,
		states.ExchangeProof:    (*job).exchangeProof,
		states.GrantModel:       (*job).grantModel,
		states.RedeemCredential: (*job).redeemCredential,
		states.AwaitRenewal:     (*job).awaitRenewal,
		states.RotateGrant:      (*job).rotateGrant,
		states.RevokeGrant:      (*job).revokeGrant,

		states.ReadHistory:  (*job).readHistory,
		states.OpenSession:  (*job).openSession,
		states.WatchSession: (*job).watchSession,
		states.CloseSession: (*job).closeSession,
		states.StoreCache:   (*job).storeCache,

		states.Probe:           (*job).probe,
		states.RecallAnswer:    (*job).recallAnswer,
		states.RecordGuard:     (*job).recordGuard,
		states.RecordZeroProof: (*job).recordZeroProof,
		states.RecordNoSend:    (*job).recordNoSend,
		states.AuthorizeTurn:   (*job).authorizeTurn,
		states.BeginTurn:       (*job).beginTurn,
		states.VerifyTurn:      (*job).verifyTurn,
		states.StorePrompt:     (*job).storePrompt,
		states.SendPrompt:      (*job).sendPrompt,
		states.RecordEvidence:  (*job).recordEvidence,
		states.StoreAnswer:     (*job).storeAnswer,
		states.AccountTurn:     (*job).accountTurn,
		states.DeclareComplete: (*job).declareComplete,
		states.AwaitPoll:       (*job).awaitPoll,

		states.AuthorizeTool:    (*job).authorizeTool,
		states.VerifyTool:       (*job).verifyTool,
		states.ReportUsage:      (*job).reportUsage,
		states.AcknowledgeUsage: (*job).acknowledgeUsage,

		states.ConfirmSuspend: (*job).confirmSuspend,
		states.FlushWorkspace: (*job).flushWorkspace,
		states.HashWorkspace:  (*job).hashWorkspace,
	}
}

func (h *Host) start(started states.Job) {
	j := &job{Host: h, Job: started, call: h.calls[started.Caller]}
	if j.Command == states.Backoff {
		j.policy = j.retryPolicy()
	}
	ctx, cancel := context.WithCancelCause(h.recorder.started(started))
	h.running[started] = cancel
	go func() {
		growStack()
		done := j.perform(ctx)
		cancel(nil)
		h.post(func() { h.finish(done) })
	}()
}

func (j *job) perform(ctx context.Context) states.Done {
	perform := performers[j.Command]
	if j.Command.Waits() {
		perform = (*job).awaitDeadline
	}
	done := states.Done{Job: j.Job, Err: wire.AsError(perform(j, ctx)), Signal: j.signal}
	// A call that the core cut short says nothing about its owner.
	if done.Signal == "" && unreachable(done.Err) && ctx.Err() == nil && !j.Command.Waits() {
		done.Signal = states.Unreachable
	}
	return done
}

func (h *Host) finish(done states.Done) {
	delete(h.running, done.Job)
	h.recorder.finished(done)
	if done.Signal == states.SecretLost {
		h.ended = done.Err
	}
	h.step(done)
}

func unreachable(err *wire.Error) bool {
	return err != nil && (err.Code == wire.CodeOwnerUnavailable || err.Code == wire.CodeOwnerTimeout)
}
