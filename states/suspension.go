package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// SuspensionState is where the host stands between serving and being put away.
type SuspensionState string

// The states of suspension. The last two belong to the host that takes over.
const (
	SuspensionServing           SuspensionState = "serving"
	SuspensionDraining          SuspensionState = "draining"
	SuspensionFlushed           SuspensionState = "flushed"
	SuspensionSuspended         SuspensionState = "suspended"
	SuspensionWorkspaceVerified SuspensionState = "workspace_verified"
	SuspensionResumed           SuspensionState = "resumed"
)

type suspensionEvent string

var suspensionChart = fsm.MustChart(SuspensionMachine, SuspensionServing, []fsm.Edge[SuspensionState, suspensionEvent, Command]{
	{From: from(SuspensionServing, SuspensionResumed), On: "drain", To: SuspensionDraining, Do: do{{Check, CheckCaller, ConfirmSuspend}}},
	{From: from(SuspensionDraining), On: "flush", To: SuspensionFlushed, Do: do{{AwaitDrain}, {AwaitUsage}, {AwaitSession}, {StoreCache, FlushWorkspace}}},
	{From: from(SuspensionFlushed), On: "suspend", To: SuspensionSuspended, Do: do{{Check, ConfirmSuspend}, {Answer}}},
	{From: from(SuspensionDraining, SuspensionFlushed), On: "reopen", To: SuspensionServing},
	{From: from(SuspensionServing), On: "verify_workspace", To: SuspensionWorkspaceVerified, Do: do{{HashWorkspace}, {Answer}}},
	{From: from(SuspensionWorkspaceVerified), On: "resume", To: SuspensionResumed},
	{From: from(SuspensionWorkspaceVerified), On: "forget", To: SuspensionServing},
})

type suspension struct {
	path[SuspensionState, suspensionEvent]
	// request is the Suspend or VerifyWorkspace that moved the machine last.
	request Request
}

func (s *suspension) next(h *Host) suspensionEvent {
	switch state := s.state(); {
	case s.failure != nil && (state == SuspensionDraining || state == SuspensionFlushed):
		return "reopen"
	case s.failure != nil:
		s.refuse(h)
		return ""
	case state == SuspensionDraining:
		return "flush"
	case state == SuspensionFlushed:
		return "suspend"
	case state == SuspensionWorkspaceVerified && h.bootstrap.ready():
		return pick[suspensionEvent](h.bootstrap.profile.Resume, "resume", "forget")
	case s.caller == 0:
		return ""
	case state == SuspensionWorkspaceVerified:
		return "forget" // A second verification hashes the tree again.
	default:
		return pick[suspensionEvent](s.request.Kind == Suspend, "drain", "verify_workspace")
	}
}

func (s *suspension) serving() bool {
	return s.state() != SuspensionDraining && s.state() != SuspensionFlushed && s.state() != SuspensionSuspended
}

// route takes a Suspend or a VerifyWorkspace. A second one waits for the first.
func (s *suspension) route(h *Host, r Request) bool {
	replay := r.Kind == s.request.Kind && r.Fingerprint == s.request.Fingerprint
	switch {
	case s.caller != 0 || h.bootstrap.caller != 0:
		return false
	case r.Kind == Suspend && s.state() == SuspensionSuspended:
		h.serveIf(replay, r, "flush_again", errSuspendConflict)
	case r.Kind == VerifyWorkspace && h.bootstrap.ready():
		h.serveIf(replay && s.state() == SuspensionResumed, r, "vouch", errAlreadyActive)
	default:
		s.caller, s.request = r.ID, r
	}
	return true
}

func (h *Host) serveIf(allowed bool, r Request, event requestEvent, otherwise *wire.Error) {
	if allowed {
		h.serve(r, event)
	} else {
		h.refuse(r, otherwise)
	}
}
