package sim

import (
	"cmp"
	"context"
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

type commandSet []states.Command

func (s commandSet) has(c states.Command) bool { return slices.Contains(s, c) }

// What the runner does for each command. Any other is a call to an owner.
var (
	deadlines = commandSet{states.AwaitUsage, states.AwaitLedgerRoom, states.AwaitSession, states.AwaitCredential,
		states.AwaitApproval, states.AwaitDrain, states.SettleUsage, states.SettleRecords, states.SettleTurns}
	timers    = commandSet{states.Backoff, states.AwaitPoll, states.AwaitRenewal}
	localWork = commandSet{states.Allot, states.MatchActivation, states.OpenSession, states.CloseSession, states.FlushWorkspace, states.HashWorkspace,
		states.TakeCheckpoint, states.RecordChanges, states.DropCheckpoint, states.ProveReplacement, states.IssueReceipt, states.UnpackSeed, states.AcceptSeed}
)

var (
	errCut       = wire.AsError(context.Canceled)
	errOutage    = wire.Errorf(wire.CodeOwnerUnavailable, "the owner did not answer")
	errRefused   = wire.Errorf(wire.CodeOwnerDenied, "the owner refused")
	errGarbled   = wire.Errorf(wire.CodeOwnerContractInvalid, "the owner's reply makes no sense")
	errLocal     = wire.Errorf(wire.CodeExecutionFailed, "the work failed")
	errNative    = wire.Errorf(wire.CodeNativeUnavailable, "the runtime failed")
	errCredits   = wire.Errorf(wire.CodeCostBudgetExhausted, "the hard credit limit has been reached")
	errToolCalls = wire.Errorf(wire.CodeToolCallLimitExhausted, "the limit on tool calls has been reached")

	denials = map[verb]*wire.Error{
		verbRevoke: wire.Errorf(wire.CodePlacementNotReady, "the lease is gone"),
		verbExpire: wire.Errorf(wire.CodeCredentialUnavailable, "the grant has expired"),
		verbChange: wire.Errorf(wire.CodeRegistrationStale, "the registration has changed"),
	}
	timeouts = map[states.Command]*wire.Error{
		states.Backoff:         errLocal,
		states.AwaitApproval:   wire.Errorf(wire.CodeApprovalExpired, "nobody answered"),
		states.AwaitDrain:      errDrain,
		states.SettleTurns:     errDrain,
		states.AwaitSession:    errNative,
		states.AwaitCredential: errOutage,
	}
	errDrain     = wire.Errorf(wire.CodeDrainDeadlineExceeded, "the turns did not end")
	errUsageLate = wire.Errorf(wire.CodeUsagePersistenceFailed, "usage was not acknowledged")
)

// offerOutcomes lists every way in which a job can return now.
func (w *world) offerOutcomes(m *menu, j *job) {
	switch c := j.Command; {
	case c == states.SendPrompt:
		w.native.offerEndings(m, j.stopped)
	case c == states.WatchSession && (j.stopped || w.native.lost):
		m.offer(verbOK, due)
	case c == states.WatchSession:
		m.offer(verbBreak, breakage)
	case c == states.AwaitCheckpoint, c == states.AwaitChanges:
		if j.stopped {
			m.offer(verbStopped, due)
		}
	case deadlines.has(c), timers.has(c):
		w.offerTime(m, j)
	default:
		w.offerWork(m, j)
	}
}

func (w *world) offerTime(m *menu, j *job) {
	switch c := j.Command; {
	case j.stopped:
		m.offer(verbStopped, due)
		// The timer may have fired just before.
		m.offer(pick(deadlines.has(c), verbTimeout, verbOK), deadline)
	case c == states.AwaitPoll:
		m.offer(verbOK, poll)
	case c == states.AwaitRenewal:
		m.offer(verbOK, renewal)
	case c != states.Backoff:
		m.offer(verbTimeout, pick(c == states.AwaitApproval, overdue, deadline))
	default:
		m.offer(verbOK, due)
		// The outage may outlast the retries, except those that last as long as the bearer.
		if j.Patience != states.Endless && (j.Patience != states.Lasting || w.oracle.denied) {
			m.offer(verbTimeout, free)
		}
	}
}

func (w *world) offerWork(m *menu, j *job) {
	c := j.Command
	if j.stopped {
		m.offer(verbStopped, due)
	}
	m.offer(verbOK, pick(j.stopped, free, due))
	m.offer(verbRefuse, refusal)
	if !localWork.has(c) && !j.stopped {
		m.offer(verbOutage, outage)
	}
	if remembered.has(c) {
		m.offer(verbLose, pick(j.stopped, free, outage))
	}
	switch c {
	case states.Check:
		m.offer(verbRevoke, revocation)
		m.offer(verbExpire, expiry)
		m.offer(verbChange, change)
	case states.BeginTurn, states.AuthorizeTool:
		m.offer(verbExhaust, exhaustion)
	case states.OpenSession:
		m.offer(verbRejectCache, rejectedCache)
	case states.StoreCache, states.CatchUpCache:
		m.offer(verbBreak, breakage)
	default:
	}
}

// result ends a job in one of the ways that were offered.
func (w *world) result(j job, v verb) states.Done {
	done := states.Done{Job: j.Job}
	cut := cmp.Or(j.stop.Cause, errCut)
	if j.Command == states.SendPrompt {
		done.Err, done.Signal = w.native.end(v, cut)
		return done
	}
	if v == verbOK || v == verbLose {
		done.Err, done.Signal = w.owners.perform(j.Job)
		done.Err = cmp.Or(done.Err, w.spend(j.Job))
	}
	if v == verbOK && w.oracle.setup.has(plain) {
		done.Signal = cmp.Or(plainSignals[j.Command], done.Signal)
	}
	if v == verbLose && j.Command == states.RotateGrant && done.Err == nil {
		w.owners.identity.outdated = true
	}
	switch {
	case v == verbOK && j.Command == states.OpenSession:
		w.native.lost = false
	case v == verbStopped, v == verbLose && j.stopped:
		done.Err, done.Signal = cut, ""
	case v == verbOutage, v == verbLose:
		done.Err, done.Signal = errOutage, fsm.Unreachable
	case v != verbOK:
		done.Err, done.Signal = w.fault(j.Job, v)
	}
	return done
}

func (w *world) fault(j fsm.Job, v verb) (*wire.Error, fsm.Signal) {
	switch {
	case v == verbRefuse && j.Command == states.Check:
		return errGarbled, ""
	case v == verbRefuse:
		return pick(localWork.has(j.Command), errLocal, errRefused), ""
	case v == verbTimeout:
		return cmp.Or(timeouts[j.Command], errUsageLate), ""
	case v == verbExhaust && j.Command == states.BeginTurn:
		return errCredits, states.CreditSpent
	case v == verbExhaust:
		return errToolCalls, ""
	case v == verbRejectCache:
		return errNative, states.CacheRejected
	case v == verbBreak && j.Command == states.WatchSession:
		w.native.lost = true
		return nil, ""
	case v == verbBreak:
		// The log cannot be read. Only a suspension cannot do without it.
		w.native.lost = true
		return pick(j.Ticket.Machine.Chart == states.SuspensionMachine, errNative, nil), states.SessionLost
	default:
		// Until the host has a bearer of its own, a denial is about the caller's.
		return denials[v], pick(w.owners.identity.retained, states.Denied, "")
	}
}

func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}
