package owners

import "github.com/agenthost/agenthost/spec/wire"

// TurnRecord is what the records say of a turn, without its texts.
type TurnRecord struct {
	ID      wire.UUID
	At      wire.Time
	Outcome TurnOutcome
	Ending  wire.TurnEnding
	Spent   wire.Spending
}

// Turn fails with [wire.CodeTaskNotFound] for a message whose prompt is not in the journal.
func (s Session) Turn(message wire.UUID) (TurnRecord, error) {
	return View(s, func(tx *Tx) (TurnRecord, error) {
		prompt, _ := journal.get(tx, message)
		if prompt.Role != wire.RoleUser {
			return TurnRecord{}, &Refusal{NotFound, wire.CodeTaskNotFound, "the session has no such turn"}
		}
		return tx.turnRecord(prompt, tx.lastHostEvent()), nil
	})
}

// LastTurns returns a number of them, in order, and the rest in sum.
func (s Session) LastTurns(last int) (_ []TurnRecord, earlier wire.EarlierPrompts, _ error) {
	records, err := View(s, func(tx *Tx) (records []TurnRecord, _ error) {
		found, latest := tx.lastPrompts(last), tx.lastHostEvent()
		earlier = found.Earlier
		for _, indexed := range found.Prompts {
			prompt, _ := journal.get(tx, indexed.MessageID)
			records = append(records, tx.turnRecord(prompt, latest))
		}
		return records, nil
	})
	return records, earlier, err
}

func (tx *Tx) turnRecord(prompt entry, latest HostEvent) TurnRecord {
	if tx.session.Host == nil {
		latest = HostEvent{} // A host that is shut out has no turn open, whether or not its end was recorded.
	}
	id := prompt.Ack.EventID
	ending, _ := endings.get(tx, id)
	spent, _ := tx.SpendingOf(id)
	return TurnRecord{id, prompt.OccurredAt, tx.outcome(prompt, ending.Code, latest), ending, spent.Spending}
}
