// Package stack wires the embedded owners, a session's orchestration and local host processes
// to one state folder. It is behind agentctl, the end-to-end tests and the benchmark.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/cmd/internal/orchestrate/process"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/copilot/install"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
)

// Errors that have no code on the wire.
var (
	ErrInUse  = errors.New("another agentctl is using it; stop that one, use `agentctl send`, or start another conversation with --new")
	ErrClosed = errors.New("the stack is stopping")
)

// Stack is the owners and their hosts. Its methods are safe for concurrent use.
type Stack struct {
	*orchestrate.Session
	Dir  Dir
	Home Home
	// Recalled is the conversation's record as this start found it, if there is an [Options.Memory].
	Recalled Record
	// Workspace is absolute and has no links.
	Workspace string
	// Owners is the control plane, with its drills, hooks and records.
	Owners *embedded.Owners
	// Scripted is the scripted model, or nil if the model's URL was set.
	Scripted *scripted.Server

	options    Options
	remembered *Record
	release    []func() error // in order of acquisition
	life       context.Context
	end        context.CancelCauseFunc
	closed     func() error
	complain   rate.Sometimes
	announcing sync.Mutex
}

// Start opens a stack and brings up a ready host. It refuses a suspended session.
func Start(ctx context.Context, options Options) (*Stack, error) {
	s, err := Open(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := s.Replace(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Open takes the state folder and starts the owners, but no host. Only Close ends the stack; ctx bounds the opening.
func Open(ctx context.Context, options Options) (*Stack, error) {
	options.Progress = cmp.Or(options.Progress, io.Discard)
	s := &Stack{options: options, complain: rate.Sometimes{Interval: time.Minute}}
	s.life, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	s.closed = sync.OnceValue(s.close)
	err := s.locate()
	if err == nil {
		err = s.acquire(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// locate settles every path, and touches none.
func (s *Stack) locate() (err error) {
	o := &s.options
	if o.Workspace, err = resolveWorkspace(o.Workspace); err != nil {
		return err
	}
	s.Workspace = o.Workspace
	if s.Dir, err = ResolveDir(o.Dir, o.Workspace); err != nil {
		return err
	}
	if s.Home = Home(s.Dir); o.Memory != nil {
		s.Home, s.Dir = o.Memory.Conversation.Home, o.Memory.Conversation.Dir
	}
	if err := cmp.Or(Dir(s.Home).RequireOutside(o.Workspace), RequireConfigOutside(o.Workspace), s.Dir.requireOwn(), s.Dir.requireWhole()); err != nil {
		return err
	}
	if err := o.Resolve(o.Workspace); err != nil {
		return err
	}
	if o.HostBinary == "" {
		if o.HostBinary, err = process.FindHost(); err != nil {
			return err
		}
	}
	if o.RuntimeDir == "" {
		if o.RuntimeDir, err = install.DefaultDir(); err != nil {
			return err
		}
	}
	// The host starts in another folder.
	for _, path := range []*string{&o.HostBinary, &o.RuntimeDir} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) acquire(ctx context.Context) error {
	unlock, err := s.Dir.lock(ctx)
	if err != nil {
		return err
	}
	s.release = append(s.release, unlock)
	if !servesAnother(s.Dir.DevFile(), s.Dir) {
		if err := os.RemoveAll(s.Dir.DevFile()); err != nil {
			return err
		}
	}
	if err := install.Ensure(ctx, s.options.RuntimeDir, s.options.Progress); err != nil {
		return err
	}
	if s.Scripted, err = s.options.Model.Start(); err != nil {
		return fmt.Errorf("starting the scripted model: %w", err)
	}
	if s.Scripted != nil {
		s.release = append(s.release, func() error { s.Scripted.Close(); return nil })
	}
	rules := s.options.ForOwners()
	rules.Workspace, rules.OnStoreFailure = s.Workspace, s.storeFailed
	if s.Owners, err = embedded.Open(s.Dir.owners(), rules, s.options.OwnerLatency); err != nil {
		return fmt.Errorf("starting the owners: %w", advise(err))
	}
	s.release = append(s.release, s.Owners.Close, s.summarize)
	if err := s.recall(); err != nil {
		return err
	}
	if s.options.HostLog == nil {
		log, err := os.OpenFile(s.Dir.HostLog(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
		if err != nil {
			return err
		}
		s.options.HostLog, s.release = log, append(s.release, log.Close)
	}
	launcher := process.New(process.Options{Binary: s.options.HostBinary, Dir: s.Dir.hostStates(), Environment: s.environment, Log: s.options.HostLog})
	s.Session = orchestrate.New(s.life, orchestrate.Options{
		Owners: s.Owners.Session, Launcher: launcher, Image: terms.LocalImage, Roots: s.Owners.CAPool(),
		OnChange: s.announce, Report: s.report, NoRefresh: s.options.NoRefresh, Silence: s.options.Silence,
	})
	s.release = append(s.release, func() error {
		s.Stop()
		launcher.Close()
		return nil
	})
	return nil
}

// storeFailed ends the stack if the database is damaged. Any other failure may pass.
func (s *Stack) storeFailed(err error) {
	if errors.Is(err, store.ErrDamaged) {
		s.end(advise(err))
	} else if s.life.Err() == nil {
		s.complain.Do(func() {
			s.report("The owners' database fails, and requests will until that is mended. Is its disk full? %v", err)
		})
	}
}

// Damage returns the damage to the database that ended the stack, if any did.
func (s *Stack) Damage() error {
	if cause := context.Cause(s.life); errors.Is(cause, store.ErrDamaged) {
		return cause
	}
	return nil
}

func advise(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w; restore the state folder from a backup, or start another conversation with --new", err)
	}
	return err
}

// Close stops every host as SIGTERM does, so that its usage is settled, and then the owners.
// Later calls return the same result.
func (s *Stack) Close() error { return s.closed() }

func (s *Stack) close() error {
	s.end(ErrClosed)
	var errs []error
	for _, release := range slices.Backward(s.release) {
		errs = append(errs, release())
	}
	return errors.Join(errs...)
}

func (s *Stack) report(format string, args ...any) {
	_, _ = fmt.Fprintln(s.options.Progress, terminal.Clean(fmt.Sprintf(format, args...))) // Losing the line must not stop the work.
}
