package postgres

import (
	"context"
	"sync"

	"github.com/google/uuid"
)

// queues has this process's updates of one partition wait here, where they hold no connection that another partition could use.
type queues struct {
	mu sync.Mutex
	of map[uuid.UUID]*queue
}

type queue struct {
	turn    chan struct{}
	members int
}

func (q *queues) enter(ctx context.Context, partition uuid.UUID) (leave func(), _ error) {
	turn := q.count(partition, +1)
	select {
	case turn <- struct{}{}:
		return func() {
			<-turn
			q.count(partition, -1)
		}, nil
	case <-ctx.Done():
		q.count(partition, -1)
		return nil, ctx.Err()
	}
}

// count changes the number of a queue's members. It exists only while it has any.
func (q *queues) count(partition uuid.UUID, change int) (turn chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	its := q.of[partition]
	if its == nil {
		its = &queue{turn: make(chan struct{}, 1)}
		q.of[partition] = its
	}
	if its.members += change; its.members == 0 {
		delete(q.of, partition)
	}
	return its.turn
}
