package states

import "github.com/agenthost/agenthost/fsm"

// SessionState tells whether the native session can take a turn.
type SessionState string

// The states of the native session.
const (
	SessionAbsent SessionState = "absent"
	SessionOpen   SessionState = "open"
	SessionBroken SessionState = "broken"
	SessionClosed SessionState = "closed"
)

type sessionEvent string

// The bootstrap opens the first session; this chart replaces one that is lost.
var sessionChart = fsm.MustChart(SessionMachine, SessionAbsent, []fsm.Edge[SessionState, sessionEvent, Command]{
	{From: from(SessionAbsent), On: "adopt", To: SessionOpen},
	{From: from(SessionOpen), On: "lose", To: SessionBroken, Do: do{{WatchSession}}, Settles: true},
	{From: from(SessionBroken), On: "discard", To: SessionClosed, Do: do{{CloseSession}}, Settles: true},
	{From: from(SessionClosed), On: "reopen", To: SessionOpen, Do: do{{ReadHistory}, {OpenSession}}},
	{From: from(SessionClosed), On: "fail", To: SessionBroken},
})

type session struct {
	path[SessionState, sessionEvent]
}

func (s *session) step(h *Host) {
	if h.halted() != nil {
		s.lose(h)
	}
	s.run(h, s.next)
}

// next heals only for someone who is waiting, so a runtime that cannot start is not retried in a loop.
func (s *session) next(h *Host) sessionEvent {
	wanted := h.halted() == nil && (h.running != nil && h.running.awaits(AwaitSession) || h.suspension.awaits(AwaitSession))
	switch state := s.state(); {
	case s.failure != nil:
		if s.signal != CacheRejected {
			s.failWaiters(h)
		}
		s.failure = nil
		return "fail"
	case state == SessionAbsent && h.bootstrap.ready():
		return "adopt"
	case state == SessionOpen && h.halted() == nil:
		return "lose"
	case state == SessionBroken && wanted:
		return "discard"
	case state == SessionClosed && wanted:
		return "reopen"
	default:
		return ""
	}
}

func (s *session) failWaiters(h *Host) {
	if h.running != nil && h.running.awaits(AwaitSession) {
		h.running.interrupt(h, s.failure)
	}
	if h.suspension.awaits(AwaitSession) {
		h.suspension.interrupt(h, s.failure)
	}
}

// lose ends the watch early, for a loss that another job saw first.
func (s *session) lose(h *Host) { s.stop(h, setOf(WatchSession), nil) }

func (s *session) usable() bool {
	return s.state() == SessionOpen && s.busy&^s.stopped == setOf(WatchSession)
}
