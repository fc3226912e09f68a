package owners

import (
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/spec/wire"
)

// HostChange is what became of a host.
type HostChange string

// A host either fails to start, or starts and later ends in one of the other ways.
const (
	HostFailed    HostChange = "failed"
	HostStarted   HostChange = "started"
	HostStopped   HostChange = "stopped"
	HostSuspended HostChange = "suspended"
	HostReplaced  HostChange = "replaced"
	// HostLost is a host that exited unasked, fell silent or could not be refreshed.
	HostLost HostChange = "lost"
	// HostOrphaned is a host whose orchestrator was killed, so that nobody saw it end.
	HostOrphaned HostChange = "orphaned"
)

// HostEvent is a host's start or end.
type HostEvent struct {
	Change HostChange `json:"change"`
	// Host is its name for people, such as a process ID.
	Host     string            `json:"host,omitzero"`
	Instance wire.UUID         `json:"runtimeInstanceId,omitzero"`
	Fence    int64             `json:"executionFence,omitzero"`
	Recovery wire.RecoveryMode `json:"recoveryMode,omitzero"`
	// Cause and Code say why it failed or was lost.
	Cause string    `json:"cause,omitzero"`
	Code  wire.Code `json:"code,omitzero"`

	// The owners set the rest.
	ID       wire.UUID `json:"id"`
	Position int64     `json:"position"`
	// After is the last position that the journal had then.
	After int64 `json:"after"`
	// At is not known of an orphaned host.
	At wire.Time `json:"at,omitzero"`
	// Revoked is what had been taken from a host that ended.
	Revoked []Authority `json:"revoked,omitzero"`
	// Failures counts the hosts that failed in a row for this cause. The event describes the last.
	Failures int `json:"failures,omitzero"`
}

// hostEvents has a host's end under [endID].
const hostEvents table[HostEvent] = "hosts"

func endID(instance wire.UUID) wire.UUID {
	return wire.DeriveUUID("agenthost.owners.host-end.v1", instance.String())
}

// RecordHost appends a host's start or end to the session's history.
func (s Session) RecordHost(e HostEvent) error {
	return s.change(func(tx *Tx) error {
		last := tx.lastHostEvent()
		if last.Change == HostStarted && last.Instance != e.Instance {
			last = tx.orphaned(last)
			hostEvents.put(tx, last.ID, last)
		}
		e.ID, e.Position, e.After, e.At = uuid.New(), last.Position+1, journal.last(tx), now()
		switch in := tx.session.Host; {
		case e.Change == HostFailed && last.Change == HostFailed && e.Cause == last.Cause:
			// A supervisor tries for ever, which must not fill the disk or bury the conversation.
			e.ID, e.Position, e.Failures = last.ID, last.Position, last.Failures+1
		case e.Change == HostFailed:
			e.Failures = 1
		case e.Change != HostStarted:
			if e.ID = endID(e.Instance); in != nil && in.id() == e.Instance {
				e.Revoked = in.Revoked
			}
		}
		hostEvents.put(tx, e.ID, e)
		return nil
	})
}

// lastHostEvent is zero if there is none.
func (tx *Tx) lastHostEvent() HostEvent {
	e, _ := hostEvents.at(tx, hostEvents.last(tx))
	return e
}

// orphaned is the end that should have followed the last event, a start.
func (tx *Tx) orphaned(start HostEvent) HostEvent {
	return HostEvent{
		Change: HostOrphaned, Host: start.Host, Instance: start.Instance, Fence: start.Fence,
		ID: endID(start.Instance), Position: start.Position + 1, After: journal.last(tx),
	}
}

// at returns the record at a position.
func (t table[T]) at(tx *Tx, position int64) (record T, found bool) {
	if position < 1 {
		return record, false
	}
	if records := t.list(tx, position-1, 1); len(records) > 0 {
		return records[0], true
	}
	return record, false
}
