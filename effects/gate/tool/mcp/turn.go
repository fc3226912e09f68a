package mcp

import (
	"context"
	"slices"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// Turn is the turn that servers work for.
type Turn struct {
	// Room is how many bytes the tools' definitions may take.
	Room int
	// Waiting is called if servers take long to start.
	Waiting func()
	// Recheck checks authority anew. It follows each wait for a server.
	Recheck func(context.Context) error
	// Admit blocks until a server's connection may be made, or is refused. ctx ends when the connection is over.
	Admit func(ctx context.Context, connection native.Connection) error
}

// latestTurn is the running turn, or once its context has ended, the last one.
type latestTurn struct {
	context.Context
	Turn
	// replaced is closed when the next has begun.
	replaced chan struct{}
}

func (s *site) begin(ctx context.Context, turn Turn) {
	if last := s.turn.Swap(&latestTurn{ctx, turn, make(chan struct{})}); last != nil {
		close(last.replaced)
	}
}

// admit puts a connection before the running turn, or waits for the next, since only a turn has authority and an audit trail.
func (s *site) admit(ctx context.Context, connection native.Connection) error {
	for {
		turn := s.turn.Load()
		if turn.Err() == nil {
			return turn.Admit(ctx, connection)
		}
		select {
		case <-turn.replaced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// stay ends when a server may run no longer, though its session goes on.
func (s *server) stay() context.Context {
	if turn := s.turn.Load(); s.writesWorkspace && turn != nil {
		return turn
	}
	return context.Background()
}

// Rest follows the end of a turn's context. It returns once the servers that may
// write the workspace have stopped, so that the turn's checkpoint has all of their work.
func (s *Servers) Rest() {
	for _, server := range s.all {
		if !server.writesWorkspace {
			continue
		}
		server.offered = nil
		for now := server.standing.Load(); now.link != nil || !now.patience.IsZero(); now = server.standing.Load() {
			<-now.over
		}
	}
}

// overlaps reports whether any of some paths lies in a folder, or around it.
func overlaps(paths []string, dir string) bool {
	dir, _, _ = files.Resolve(dir) // The sandbox refuses a path that leads nowhere.
	return slices.ContainsFunc(paths, func(path string) bool {
		path, _, _ = files.Resolve(path)
		return files.Within(path, dir) || files.Within(dir, path)
	})
}
