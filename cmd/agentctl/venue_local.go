package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/agenthost/agenthost/cmd/internal/console/progress"
	"github.com/agenthost/agenthost/cmd/internal/inspector"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/wire"
)

// local is the [venue] of this machine's state folders.
type local struct{ *dirFlags }

// stored is a conversation in a state folder, with or without a running stack.
type stored struct {
	inspector.Local
	found stack.Conversation
}

func (l local) conversation(context.Context) (conversation, error) {
	c, err := l.dirFlags.conversation()
	return stored{inspector.Local(c.Dir), c}, err
}

func (s stored) Status(ctx context.Context) (inspector.Report, error) {
	return inspector.Read(ctx, s.found.Dir)
}

func (s stored) Journal(ctx context.Context) ([]owners.JournalEntry, error) {
	return control.Journal.Read(ctx, s.found.Dir)
}

func (s stored) Actions(ctx context.Context) ([]owners.ActionRecord, error) {
	return control.Actions.Read(ctx, s.found.Dir)
}

func (s stored) Audit(ctx context.Context) ([]wire.AuditEntry, error) {
	return control.Audit.Read(ctx, s.found.Dir)
}

func (s stored) Usage(ctx context.Context) (owners.UsageReport, error) {
	return control.UsageReport.Read(ctx, s.found.Dir)
}

func (s stored) Checkpoints(ctx context.Context) ([]wire.ChangeSet, error) {
	return s.found.Dir.Checkpoints().Checkpoints(ctx)
}

func (s stored) Changes(ctx context.Context, turn string) ([]wire.ChangedFile, error) {
	if now, _ := s.found.Home.Find(s.found.ID); now.NoCheckpoints { // It may have been started since it was chosen.
		return nil, errors.New("checkpoints are off")
	}
	return s.found.Dir.Checkpoints().Changes(ctx, turn)
}

func (l local) list(ctx context.Context) ([]listed, error) {
	conversations, err := l.conversations()
	if err != nil {
		return nil, err
	}
	list := make([]listed, len(conversations))
	for i, conversation := range conversations {
		list[i] = describeConversation(ctx, conversation)
	}
	return list, nil
}

func (l local) remove(ctx context.Context) (string, error) {
	conversations, err := l.conversations()
	if err = cmp.Or(err, requireOne(len(conversations))); err != nil {
		return "", err
	}
	id, err := conversations[0].ID, conversations[0].Delete(ctx)
	if errors.Is(err, stack.ErrInUse) {
		err = fmt.Errorf("conversation %s is running; stop it first", id)
	}
	return id, err
}

func (local) once(ctx context.Context, out *console, flags *stackFlags, use func(follower) error) error {
	return withOwnHost(ctx, out, flags, func(s *stack.Stack) error {
		host := s.Host()
		return use(func(ctx context.Context, turn *progress.Turn) (string, error) {
			answer, err := turn.Follow(ctx, host.Endpoint())
			if errors.Is(err, progress.ErrBroken) {
				err = host.CauseOr(ctx, err)
			}
			return answer, err
		})
	})
}

// stay joins a running stack, or else starts one.
func (local) stay(ctx context.Context, out *console, flags *stackFlags, use func() error) error {
	_, err := call(ctx, flags.dirFlags, control.Endpoint, control.None{})
	switch flag := flags.given(); {
	case errors.Is(err, control.ErrNotRunning):
		return withOwnHost(ctx, out, flags, func(s *stack.Stack) error {
			supervising, stop := context.WithCancel(context.WithoutCancel(ctx))
			var supervisor sync.WaitGroup
			supervisor.Go(func() { s.Supervise(supervising) })
			defer supervisor.Wait()
			defer stop()
			return use()
		})
	case err != nil && !inTransition(err):
		return err
	case flag != "": // Ignoring --ask, or a limit, would leave the person less safe than they think.
		return fmt.Errorf("a stack is already running on the state folder, so --%s would have no effect; leave it out, or stop that stack", flag)
	default:
		return use()
	}
}

// withOwnHost runs a stack with a ready host for the length of one command.
func withOwnHost(ctx context.Context, out *console, flags *stackFlags, use func(*stack.Stack) error) error {
	options, err := flags.options(out)
	if err != nil {
		return err
	}
	// After Ctrl-C nobody is left to read the answer, so the turn is stopped, not drained.
	options.Settings = map[string]string{"AgentHost__Timeouts__Shutdown": "1ms"}
	return withStack(ctx, out, options, func(s *stack.Stack) error {
		err := startHost(ctx, out, s)
		if wire.CodeOf(err) == wire.CodeSessionSuspended {
			return wire.Errorf(wire.CodeSessionSuspended, "resuming needs `agentctl dev` running on %s", s.Dir)
		}
		if err != nil {
			return err
		}
		return use(s)
	})
}

// conversations returns the one that --session names, or else all.
func (f *dirFlags) conversations() ([]stack.Conversation, error) {
	if f.Session != "" {
		c, err := f.conversation()
		return []stack.Conversation{c}, err
	}
	home, err := f.home()
	if err != nil {
		return nil, err
	}
	return home.Conversations()
}

// describeConversation opens a database only where the record may be behind it.
func describeConversation(ctx context.Context, c stack.Conversation) listed {
	l := listed{ID: c.ID, Used: c.Used, Model: c.Model, Dir: c.Dir, Workspace: c.Workspace, Settings: c.Settings}
	if c.Version != 0 {
		l.Model = cmp.Or(c.Model, scripted.Name)
	}
	var err error
	if c.Summary != nil {
		l.Summary = *c.Summary
	} else {
		l.Running = c.Dir.IsRunning()
		l.Summary, err = control.Summary.Read(ctx, c.Dir)
	}
	if err = cmp.Or(c.Unreadable, err); err != nil {
		l.Problem = err.Error()
	}
	return l
}
