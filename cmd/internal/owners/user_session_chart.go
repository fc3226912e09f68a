package owners

// ownedState is how a session stands for its user. It holds whether the session is awake or not, which the orchestration's chart tells.
type ownedState string

type ownedEvent string

const (
	// ownedUnseeded has a checkout whose files its host has not got, and takes no message.
	ownedUnseeded ownedState = "unseeded"
	ownedOpen     ownedState = ""
	ownedDeleted  ownedState = "deleted"

	ownedSeed   ownedEvent = "seed"
	ownedDelete ownedEvent = "delete"
)

var ownedChart = map[ownedState]map[ownedEvent]ownedState{
	ownedUnseeded: {ownedSeed: ownedOpen, ownedDelete: ownedDeleted},
	ownedOpen:     {ownedSeed: ownedOpen, ownedDelete: ownedDeleted},
}

// take moves the session, and reports whether its state has an edge for the event.
func (s *ownedSession) take(event ownedEvent) bool {
	next, allowed := ownedChart[s.State][event]
	if allowed {
		s.State = next
	}
	return allowed
}
