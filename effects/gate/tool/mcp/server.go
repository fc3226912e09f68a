package mcp

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// startTimeout bounds connecting, which may include a download, and listTimeout the listing of tools.
	startTimeout = 2 * time.Minute
	listTimeout  = 30 * time.Second
	// shortWait is how long a turn waits for a server that has failed to start before, or for a fresh list of tools.
	shortWait = 2 * time.Second
	// maxParallelCalls is for each server. More calls wait.
	maxParallelCalls = 8
)

// server runs the chart for one entry.
type server struct {
	*entry
	*site
	life            context.Context
	writesWorkspace bool
	// standing is all that other goroutines see. A machine at rest sends its own on wanted, to whoever wants its tools, and moves on.
	standing atomic.Pointer[standing]
	wanted   chan *standing
	calls    chan struct{}
	done     chan struct{}

	// offered is the link that the last turn found. It belongs to Offer.
	offered *link

	// The rest belongs to run.
	link    *link
	listing listing
	failure error
}

// standing is a server in one state. It never changes.
type standing struct {
	state state
	// link is set while calls can be made, and listing is the last that was read.
	link *link
	listing
	// failure is why it last stopped serving, or failed to start.
	failure error
	// patience is when waiting for it to come to rest is given up. It is zero at rest.
	patience time.Time
	// over is closed once the state has been left.
	over chan struct{}
}

func newServer(life context.Context, e *entry, at *site) *server {
	s := &server{entry: e, site: at, life: life, wanted: make(chan *standing), calls: make(chan struct{}, maxParallelCalls), done: make(chan struct{})}
	s.writesWorkspace = overlaps(e.allowWrite, at.tools.Workspace)
	s.publish(idle)
	go s.run()
	return s
}

// Halted implements fsm.World.
func (*server) Halted() *wire.Error { return nil }

func (s *server) run() {
	defer close(s.done)
	tree := fsm.NewTree(s, Chart)
	m := fsm.The[*machine](tree)
	for s.settle(tree); !m.In(stopped); s.settle(tree) {
		var gone, turnOver <-chan struct{}
		if s.link != nil {
			gone, turnOver = s.link.Done(), s.stay().Done()
		}
		select {
		case s.wanted <- s.standing.Load():
			m.Tell(want)
		case <-gone:
		case <-turnOver:
		case <-s.life.Done():
		}
	}
}

// settle performs the machine's jobs, one at a time, until it rests.
func (s *server) settle(tree *fsm.Tree) {
	for busy := true; busy; {
		tree.Run()
		busy = false
		for _, output := range tree.EndStep() {
			switch output := output.(type) {
			case fsm.Moved:
				if output.Phase == fsm.Committed {
					s.publish(state(output.To))
				}
			case fsm.Start:
				err := s.perform(jobs[output.Job.Command])
				if busy = true; err != nil {
					s.failure = err
				}
				tree.Finish(fsm.Done{Job: output.Job, Err: wire.AsError(err)})
			}
		}
	}
}

func (s *server) perform(job job) error {
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	defer context.AfterFunc(s.stay(), cancel)()
	return job(s, ctx)
}

func (s *server) publish(to state) {
	next := &standing{state: to, link: s.link, listing: s.listing, failure: s.failure, over: make(chan struct{})}
	switch to {
	case starting:
		next.patience = time.Now().Add(s.startWait)
	case retrying, refreshing:
		next.patience = time.Now().Add(min(shortWait, s.startWait))
	case lost, down, held:
		if s.life.Err() != nil {
			break // The session's end cut its start short.
		}
		reason, _, _ := strings.Cut(s.explain(s.failure), printed) // That may quote the conversation.
		s.log.Warn("an MCP server is not serving", "server", s.name, "state", to, "reason", reason)
	}
	if last := s.standing.Swap(next); last != nil {
		close(last.over)
	}
}

// refresh has the tools listed anew, or the server started again, and waits a bounded time for that.
func (s *server) refresh(ctx context.Context) *standing {
	for now := s.standing.Load(); now.patience.IsZero(); now = s.standing.Load() {
		select {
		case left := <-s.wanted:
			<-left.over
			// A loss may have come first, and taken the place of the request.
			if now = s.await(ctx); now.state != lost || left.state == lost {
				return now
			}
		case <-now.over:
		case <-s.life.Done():
			return now
		case <-ctx.Done():
			return now
		}
	}
	return s.await(ctx)
}

// await returns once the server is at rest, or has had its time.
func (s *server) await(ctx context.Context) *standing {
	for {
		now := s.standing.Load()
		select {
		case <-now.over:
		case <-time.After(time.Until(now.patience)):
			return now
		case <-ctx.Done():
			return now
		}
	}
}

// maxReasonBytes bounds what a server can say to the person.
const maxReasonBytes = 1500

// explain is the only way by which an error leaves this package, since any may quote a token.
func (s *server) explain(err error) string {
	return head(s.secrets.redact(fmt.Sprint(err)), maxReasonBytes)
}
