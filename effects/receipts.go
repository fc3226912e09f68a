package effects

import (
	"context"
	"sync"

	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// receipts keeps what went with the latest answers, so that a retry gets the same. It is safe for concurrent use.
type receipts struct {
	// limit is how many turns the core remembers.
	limit int

	mu        sync.Mutex
	byMessage map[wire.UUID]wire.Receipts
	order     []wire.UUID
}

func newReceipts(limit int) *receipts {
	return &receipts{limit: limit, byMessage: map[wire.UUID]wire.Receipts{}}
}

// jobs are those of a turn that give it a receipt.
func (r *receipts) jobs(message wire.UUID, t *turn.Turn) jobs {
	keeping := func(issue func(context.Context) error) job {
		return plain(func(ctx context.Context) error {
			err := issue(ctx)
			if err == nil {
				r.keep(message, t.Receipts())
			}
			return err
		})
	}
	return jobs{states.IssueReceipt: keeping(t.IssueReceipt), states.ReplayAnswer: keeping(t.Replay)}
}

func (r *receipts) keep(message wire.UUID, issued wire.Receipts) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.byMessage[message]; !known {
		r.order = append(r.order, message)
	}
	r.byMessage[message] = issued
	if len(r.order) > r.limit {
		delete(r.byMessage, r.order[0])
		r.order = r.order[1:]
	}
}

func (r *receipts) of(message wire.UUID) wire.Receipts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byMessage[message]
}
