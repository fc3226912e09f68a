package control

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// None is the argument or the result of a route that has none.
type None struct{}

// ResumeOptions is the argument of [Resume].
type ResumeOptions struct{ AcceptChanges bool }

// OutageOptions is the argument of [Outage].
type OutageOptions struct {
	Owner    owners.Owner
	Duration time.Duration
}

// The operations that need a running stack. Each returns once it has taken effect.
const (
	Endpoint  Route[None, stack.Endpoint]   = "/endpoint"
	HostState Route[None, wire.HostState]   = "/host-state"
	Suspend   Route[None, None]             = "/suspend"
	Resume    Route[ResumeOptions, None]    = "/resume"
	Revoke    Route[owners.Authority, None] = "/revoke"
	Outage    Route[OutageOptions, None]    = "/outage"
)

const (
	status  Route[None, stack.Status]          = "/status"
	journal Route[None, []owners.JournalEntry] = "/journal"
	actions Route[None, []owners.ActionRecord] = "/actions"
	usage   Route[None, owners.UsageTotals]    = "/usage"
)

func routes(s *stack.Stack) http.Handler {
	mux := http.NewServeMux()
	Endpoint.handle(mux, query(s.Endpoint))
	HostState.handle(mux, func(ctx context.Context, _ None) (wire.HostState, error) { return s.HostState(ctx) })
	status.handle(mux, query(s.Status))
	journal.handle(mux, query(s.Owners.Journal))
	actions.handle(mux, query(s.Owners.Actions))
	usage.handle(mux, query(s.Owners.Usage))
	Suspend.handle(mux, command(func(ctx context.Context, _ None) error { return s.Suspend(ctx) }))
	Resume.handle(mux, command(func(ctx context.Context, o ResumeOptions) error {
		if o.AcceptChanges {
			return s.ResumeAcceptingChanges(ctx)
		}
		return s.Resume(ctx)
	}))
	Revoke.handle(mux, command(func(_ context.Context, a owners.Authority) error { return s.Revoke(a) }))
	Outage.handle(mux, command(func(_ context.Context, o OutageOptions) error { return s.Owners.Outage(o.Owner, o.Duration) }))
	return mux
}

func query[Out any](read func() (Out, error)) func(context.Context, None) (Out, error) {
	return func(context.Context, None) (Out, error) { return read() }
}

// command runs to its end even if the caller leaves, so that none is left half done.
func command[In any](run func(context.Context, In) error) func(context.Context, In) (None, error) {
	return func(ctx context.Context, in In) (None, error) { return None{}, run(context.WithoutCancel(ctx), in) }
}

// Status describes the session in dir, whether a stack is running or not.
func Status(ctx context.Context, dir stack.Dir) (stack.Status, error) {
	return read(ctx, dir, status, stack.Records.Status)
}

// Journal reads the journal in dir, whether a stack is running or not.
func Journal(ctx context.Context, dir stack.Dir) ([]owners.JournalEntry, error) {
	return read(ctx, dir, journal, stack.Records.Journal)
}

// Actions reads Orchestrator's decisions in dir, whether a stack is running or not.
func Actions(ctx context.Context, dir stack.Dir) ([]owners.ActionRecord, error) {
	return read(ctx, dir, actions, stack.Records.Actions)
}

// Usage reads the acknowledged totals in dir, whether a stack is running or not.
func Usage(ctx context.Context, dir stack.Dir) (owners.UsageTotals, error) {
	return read(ctx, dir, usage, stack.Records.Usage)
}

func read[Out any](ctx context.Context, dir stack.Dir, route Route[None, Out], stored func(stack.Records) (Out, error)) (Out, error) {
	out, err := route.Call(ctx, dir, None{})
	if errors.Is(err, ErrNotRunning) {
		out, err = stack.Read(ctx, dir, stored)
	}
	if errors.Is(err, stack.ErrInUse) { // A stack has started meanwhile.
		out, err = route.Call(ctx, dir, None{})
	}
	return out, err
}
