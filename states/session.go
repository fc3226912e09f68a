package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// SessionMachine takes over the native session that the bootstrap opened.
const SessionMachine fsm.Name = "session"

// SessionState tells whether the native session can take a turn.
type SessionState string

type sessionEvent string

// The states and events of the native session.
const (
	SessionAbsent SessionState = "absent"
	SessionOpen   SessionState = "open"
	SessionBroken SessionState = "broken"
	SessionClosed SessionState = "closed"
	SessionEnded  SessionState = "ended"

	sessionAdopt       sessionEvent = "adopt"
	sessionLose        sessionEvent = "lose"
	sessionDiscard     sessionEvent = "discard"
	sessionReopen      sessionEvent = "reopen"
	sessionRejectCache sessionEvent = "reject_cache"
	sessionEnd         sessionEvent = "end"
	sessionFail        sessionEvent = "fail"
)

// The commands of the native session. WatchSession returns when the session is lost, or is
// stopped because another job has seen that first.
var (
	ReadHistory  = call("read history", 0, events)
	OpenSession  = local("open session", fsm.Protected|fsm.Once, wire.WorkRuntime)
	WatchSession = &fsm.Command{Name: "watch session", Traits: fsm.Optional, Work: wire.WorkRuntime, Until: fsm.Until(func(*Host, *session) (bool, *wire.Error) { return false, nil })}
	CloseSession = local("close session", fsm.Optional, wire.WorkRuntime)
	StoreCache   = call("store cache", fsm.Protected, events)
	AwaitSession = wait("await session", 0, func(h *Host) (bool, *wire.Error) {
		return h.session().Stays(SessionOpen) && h.cache().Stays(CacheIdle), nil
	})
)

var (
	// It heals only for someone who waits, so a runtime that cannot start is not retried in a loop.
	sessionWanted = when("a turn or a suspend waits for it", func(h *Host) bool {
		return h.Halted() == nil && h.cache().AtRest() && h.sessionWaiter() != nil
	})
	cacheRejected = fsm.FailedAnd(whenIt("the runtime rejected the cache", func(m fsm.Node) bool { return m.Signalled(CacheRejected) }))

	failWaiter = act("fail whoever waits", func(h *Host, s *session) {
		if waiter := h.sessionWaiter(); waiter != nil {
			waiter.Interrupt(s.Failure())
		}
	})
)

var sessionChart = fsm.MustChart[session](fsm.Spec[SessionState, sessionEvent]{
	Name: SessionMachine, Purpose: "Replaces a native session that is lost.",
	Edges: []fsm.Edge[SessionState, sessionEvent]{
		{From: from(SessionAbsent), On: sessionAdopt, To: SessionOpen, When: hostReady},
		{From: from(SessionOpen), On: sessionLose, To: SessionBroken, When: fsm.After("the runtime has died, or a job has found it unusable"), Do: do{{WatchSession}}, Class: fsm.Recording, Routine: true},
		{From: from(SessionBroken), On: sessionDiscard, To: SessionClosed, When: sessionWanted, Do: do{{CloseSession}}, Class: fsm.Settling},
		{From: from(SessionClosed), On: sessionReopen, To: SessionOpen, When: sessionWanted, Do: do{{ReadHistory}, {OpenSession}}},

		{From: from(SessionOpen, SessionClosed), On: sessionEnd, To: SessionEnded, When: failedByHalt},
		{From: from(SessionClosed), On: sessionRejectCache, To: SessionBroken, When: cacheRejected},
		{From: from(SessionClosed), On: sessionFail, To: SessionBroken, When: fsm.Failed, Do: do{{failWaiter}}},
	},
})

type session struct {
	fsm.Machine[SessionState, sessionEvent]
}

func (h *Host) session() *session { return fsm.The[*session](h.tree) }

// sessionWaiter is at most one, since a suspend waits for the turns first.
func (h *Host) sessionWaiter() fsm.Node {
	return fsm.Find(h.tree, func(m fsm.Node) bool { return m.Awaits(AwaitSession) })
}
