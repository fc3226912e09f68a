package owners

import (
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/spec/wire"
)

// content is every table that can hold what a person, a model or a tool wrote, and their indexes. The others are the ledger, and hashes.
var content = []store.Table{
	material, store.Table(journal), attached, store.Table(attachments), store.Table(calls), store.Table(turnCalls), callInputs,
	store.Table(skills), store.Table(resumes), store.Table(hostEvents), store.Table(endings), store.Table(narrowings), store.Table(prompts),
}

// Delete shuts the session's host out for good, and leaves the rest to its keeper, whom it returns. That is the replica, if there was none.
func (s Session) Delete(replica wire.UUID) (wire.UUID, error) {
	return Update(s, func(tx *Tx) (wire.UUID, error) {
		tx.disown()
		tx.session.Deleted, tx.session.Suspension = true, nil
		tx.retire()
		return tx.want(replica), nil
	})
}

// Erase removes the content of a deleted session, whose hosts and volume are gone, and the claim on it. The ledger stays.
func (s Session) Erase() error {
	err := s.change(func(tx *Tx) error {
		for _, name := range content {
			tx.clear(name)
		}
		return nil
	})
	if err == nil {
		err = s.owners.Store.Scrub(s.ctx)
	}
	if err != nil {
		return err
	}
	return s.change(func(tx *Tx) error {
		keepings.clear(tx)
		return nil
	})
}
