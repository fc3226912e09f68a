package states

import "github.com/agenthost/agenthost/fsm"

// CacheMachine keeps a turn that failed from costing the next host the cache, and with it
// all that only the runtime's log knows: tool calls, and which prompts were withdrawn.
const CacheMachine fsm.Name = "cache"

// CacheState tells whether the cache is due to be stored outside any turn.
type CacheState string

type cacheEvent string

// The states and events of the cache. While it is due, nothing else gets the session.
const (
	CacheIdle CacheState = "idle"
	CacheDue  CacheState = "due"

	cacheFallBehind cacheEvent = "fall_behind"
	cacheCatchUp    cacheEvent = "catch_up"
	cacheSkip       cacheEvent = "skip"
	cacheGiveUp     cacheEvent = "give_up"
)

// CatchUpCache stores what the last turn left in the log, if it stored a prompt.
var CatchUpCache = call("catch up cache", fsm.Protected, events)

var (
	leaveCacheBehind = act("leave the cache to catch up", func(h *Host, _ *turn) { h.cache().Tell(cacheFallBehind) })
	sessionUsable    = when("the session is open", func(h *Host) bool { return h.Halted() == nil && h.session().Stays(SessionOpen) })
)

var cacheChart = fsm.MustChart[cache](fsm.Spec[CacheState, cacheEvent]{
	Name: CacheMachine, Purpose: "Stores the cache after a turn that did not.",
	Edges: []fsm.Edge[CacheState, cacheEvent]{
		{From: from(CacheIdle), On: cacheFallBehind, To: CacheDue, When: fsm.Told("a turn has failed or was canceled")},
		{From: from(CacheDue), On: cacheCatchUp, To: CacheIdle, When: sessionUsable, Do: do{{CatchUpCache}}, Class: fsm.Recording, Patience: Parting},
		{From: from(CacheDue), On: cacheSkip, To: CacheIdle},
		{From: from(CacheDue), On: cacheGiveUp, To: CacheIdle, When: fsm.Failed},
	},
})

type cache struct {
	fsm.Machine[CacheState, cacheEvent]
}

func (h *Host) cache() *cache { return fsm.The[*cache](h.tree) }
