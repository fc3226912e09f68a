// Package orchestrate is the half of Orchestrator that calls hosts. It keeps one host serving a
// session, as [Chart] says, and gets its hosts from a [Launcher].
package orchestrate

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// Launcher starts one session's hosts, and has the volume that outlasts them.
type Launcher interface {
	// Launch starts a host that has an empty disk and no registration, where no earlier launcher's host is at work.
	// Once ctx ends, the sandbox need no longer be watched.
	Launch(ctx context.Context) (Sandbox, error)
	// Find returns the running host that an earlier launcher started with this configure endpoint, or nil.
	Find(ctx context.Context, endpoint string) (Sandbox, error)
	// Clear removes what is left of every host, whoever launched it. Erase removes the volume too.
	Clear(ctx context.Context) error
	Erase(ctx context.Context) error
	// Close stops the hosts that a later launcher could not find. The contexts of all launches must have ended.
	Close()
}

// Sandbox is where one host runs. Its methods are safe for concurrent use, and may be repeated.
type Sandbox interface {
	// String names it for people.
	fmt.Stringer
	// Origin accepts connections from the start.
	Origin() string
	// Observed is what Environment reports of it.
	Observed() owners.Observation
	// Exited is closed once the host has ended.
	Exited() <-chan struct{}
	// Wait waits for that, and says how it ended in an [ErrHostExited].
	Wait() error
	// Stop lets the host drain and settle, and Kill does not. Both return once it has ended.
	Stop()
	Kill()
	// Discard kills the host and deletes its disk.
	Discard()
}

// ErrHostExited is the failure of a call to a host that has ended.
var ErrHostExited = errors.New("the host exited")

// Options configures a session. Only the last three may be left out.
type Options struct {
	Owners   owners.Session
	Launcher Launcher
	// Image is what the launcher runs, and Roots has signed its certificate.
	Image wire.Image
	Roots *x509.CertPool
	// OnChange is called when a host becomes ready and after each refresh, before the operation returns.
	OnChange func()
	// Report is told of hosts that are replaced.
	Report func(format string, args ...any)

	// NoRefresh lets the bearer and the observe grant run out, unless [Host.Refresh] is called.
	NoRefresh bool
	// Silence is how long a host may leave its liveness probe unanswered. The default is 15 s.
	Silence time.Duration
	// Idle is how long [Session.Keep] leaves a session awake unneeded.
	Idle time.Duration
}

// Session is one session's lifecycle. Its methods are safe for concurrent use, and its requests take turns.
type Session struct {
	options Options
	life    context.Context
	current atomic.Pointer[Host]
	// records, jobs and moved are all that the loop knows of the world, so that it can run in a simulated one.
	records records
	jobs    map[*fsm.Command]job
	moved   func(fsm.Moved)
	// fell wakes the supervisor whenever the machine comes to rest in state down.
	fell chan struct{}

	turn    sync.Mutex // guards the rest
	tree    *fsm.Tree
	machine *machine
	known   owners.Status
}

type records interface {
	Status() (owners.Status, error)
	RecordLifecycle(owners.Lifecycle) error
}

// New returns a session that has no host yet. Once life ends, the running request is cut short and later ones fail.
func New(life context.Context, options Options) *Session {
	options.Silence = cmp.Or(options.Silence, 15*time.Second)
	s := &Session{options: options, life: life, records: options.Owners, jobs: jobs, moved: func(fsm.Moved) {}, fell: make(chan struct{}, 1)}
	s.tree = fsm.NewTree(s, Chart)
	s.machine = fsm.The[*machine](s.tree)
	return s
}

// Halted implements [fsm.World]. No edge of the chart needs authority.
func (*Session) Halted() *wire.Error { return nil }

// Host returns the host that was activated last, which may have exited since.
// It is nil before the first, while suspended, and during a replacement.
func (s *Session) Host() *Host { return s.current.Load() }

// Replace kills the current host, if there is one, and brings up another with an empty
// disk under a new fence. It fails with [wire.CodeSessionSuspended] if the session is suspended.
func (s *Session) Replace(ctx context.Context) error { return s.ask(ctx, replace, nil) }

// Suspend drains and flushes the host, records its receipt, and stops it. If the host refuses, it goes on
// serving; if no receipt can be had, it is stopped, to be replaced. Suspending a suspended session changes nothing.
func (s *Session) Suspend(ctx context.Context) error { return s.ask(ctx, suspend, nil, suspended) }

// Resume brings a suspended session up on a new host with an empty disk. If the workspace has changed,
// it fails with [wire.CodeResumeContentReceiptInvalid] and the session stays suspended.
// Resuming a session that is serving changes nothing.
func (s *Session) Resume(ctx context.Context) error { return s.ask(ctx, resume, nil, ready) }

// ResumeAcceptingChanges gives up the suspension's record of the workspace, and goes on by ordinary activation.
func (s *Session) ResumeAcceptingChanges(ctx context.Context) error {
	return s.ask(ctx, resumeAnyway, nil, ready)
}

// Stop is for a session whose life has ended. It waits for the running request, and then stops the current host.
func (s *Session) Stop() {
	s.notice()
	if h := s.Host(); h != nil {
		h.dismiss(owners.HostStopped, h.Sandbox.Stop)
	}
}

// notice lets the machine take the edges that need no request.
func (s *Session) notice() { _ = s.ask(s.life, "", nil) } // No state takes that event.

// ask tells the machine of a request, and runs it to rest. A state that
// has no edge for the request refuses it, unless it is content with it.
func (s *Session) ask(ctx context.Context, request event, candidate *Host, content ...state) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if err := context.Cause(s.life); err != nil {
		return err
	}
	ctx, leave := within(ctx, s.life)
	defer leave()
	defer func() {
		if s.machine.In(down) && len(s.fell) == 0 {
			s.fell <- struct{}{}
		}
	}()
	o := &operation{Session: s, candidate: candidate}
	if err := o.run(ctx); err != nil {
		return err
	}
	at := s.machine.State()
	switch s.machine.Tell(request); {
	case !s.machine.Stays(at):
		return o.run(ctx)
	case s.machine.In(content...):
		return nil
	}
	return refusal(at)
}

// run performs the machine's jobs, one at a time, until it rests. It returns the first failure that aborted an edge.
func (o *operation) run(ctx context.Context) (failure error) {
	var last error
	for busy := true; busy; {
		// Without the owners the machine goes by what it knew, but is told nothing new.
		known, unknown := o.records.Status()
		if unknown == nil {
			o.known = known
		}
		if unknown != nil || failure != nil {
			o.known.Keeping = nil // Nothing more begins by itself until the next look.
		}
		o.tree.Run()
		if now := owners.Lifecycle(o.machine.State()); known.Keeping != nil && known.Keeping.State != now {
			_ = o.records.RecordLifecycle(now) // The next look tries again.
		}
		busy = false
		for _, output := range o.tree.EndStep() {
			switch output := output.(type) {
			case fsm.Moved:
				if o.moved(output); output.Phase == fsm.Aborted {
					failure = cmp.Or(failure, last)
				}
			case fsm.Start:
				if errors.Is(unknown, owners.ErrNotKeeper) {
					return unknown // The job would be done to another keeper's host.
				}
				o.signal, busy = "", true
				err := o.jobs[output.Job.Command](o, ctx)
				if output.Job.Command != fsm.Backoff {
					last = err
				}
				o.tree.Finish(fsm.Done{Job: output.Job, Err: wire.AsError(err), Signal: o.signal})
			}
		}
		if !busy {
			failure = cmp.Or(failure, unknown)
		}
	}
	return failure
}

// Serving returns the current host while it runs, or else a refusal that says why none does.
func (s *Session) Serving() (*Host, error) {
	if h := s.Host(); h != nil && h.running() {
		return h, nil
	}
	switch known, err := s.options.Owners.Status(); {
	case err != nil:
		return nil, err
	case known.Suspended:
		return nil, refusal(suspended)
	case len(known.Revoked) > 0:
		return nil, refusal(revoked)
	}
	return nil, refusal(down)
}

func refusal(at state) error {
	switch at {
	case suspended:
		return &wire.Error{Code: wire.CodeSessionSuspended}
	case revoked:
		return wire.Errorf(wire.CodeRegistrationUnavailable, "the host was revoked, and a revoked one is not replaced")
	}
	return wire.Errorf(wire.CodeHostNotReady, "no host is running")
}

// within returns a context that also ends, for the same cause, when parent does.
func within(ctx, parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(parent, func() { cancel(context.Cause(parent)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
