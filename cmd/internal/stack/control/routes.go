package control

import (
	"context"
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

// Record is a route that only reads, and so needs no running stack.
type Record[Out any] struct {
	route  Route[None, Out]
	stored func(stack.Records) (Out, error)
}

// What the owners know of a session.
var (
	Status  = Record[stack.Status]{"/status", stack.Records.Status}
	Journal = Record[[]owners.JournalEntry]{"/journal", stack.Records.Journal}
	Audit   = Record[[]wire.AuditEntry]{"/audit", stack.Records.Audit}
	Actions = Record[[]owners.ActionRecord]{"/actions", stack.Records.Actions}
	Usage   = Record[owners.UsageTotals]{"/usage", stack.Records.Usage}
	Summary = Record[owners.Summary]{"/summary", stack.Records.Summary}
	// UsageReport lists every turn, so it costs more than Usage.
	UsageReport = Record[owners.UsageReport]{"/usage-report", stack.Records.UsageReport}
)

// Read asks the stack that holds dir, or else the folder itself.
func (r Record[Out]) Read(ctx context.Context, dir stack.Dir) (Out, error) {
	return Query[None, Out]{r.route, func(s stack.Records, _ None) (Out, error) { return r.stored(s) }}.Read(ctx, dir, None{})
}

func routes(s *stack.Stack) http.Handler {
	mux := http.NewServeMux()
	Endpoint.handle(mux, query(s.Endpoint))
	HostState.handle(mux, func(ctx context.Context, _ None) (wire.HostState, error) { return s.HostState(ctx) })
	Status.route.handle(mux, query(s.Status))
	Journal.route.handle(mux, query(s.Owners.Journal))
	Audit.route.handle(mux, query(s.Owners.Audit))
	Actions.route.handle(mux, query(s.Owners.Actions))
	Summary.route.handle(mux, query(s.Owners.Summary))
	Usage.route.handle(mux, query(s.Owners.Usage))
	UsageReport.route.handle(mux, query(s.Owners.UsageReport))
	Conversation.route.handle(mux, lookup(s.Owners.Conversation))
	Texts.route.handle(mux, lookup(s.Owners.Texts))
	CallRun.route.handle(mux, lookup(s.Owners.CallRun))
	CallTexts.route.handle(mux, lookup(s.Owners.CallTexts))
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
