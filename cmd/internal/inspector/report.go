package inspector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/console/remedy"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Patience is how long a host gets to report its state. For a token whose key it lacks, it may first spend 10 s on the issuer.
const Patience = 15 * time.Second

// ErrSilent means that a session's stack is there, and says nothing.
var ErrSilent = errors.New("the agentctl that runs the session does not answer")

const authorityLabel = "authority"

// maxWaits keeps a summary to a few lines.
const maxWaits = 5

// Report is a session, as its owners and its host see it.
type Report struct {
	stack.Status
	// Host is nil if none runs, or if it did not answer; then Problem says why.
	Host    *wire.HostState `json:"host,omitzero"`
	Problem string          `json:"problem,omitzero"`
	// Undone has the turns whose changes were taken back. Only the page is told.
	Undone map[wire.UUID]bool `json:"undone,omitzero"`
}

// Read reports on the session in dir, whether a stack is running or not.
func Read(ctx context.Context, dir stack.Dir) (Report, error) { return read(ctx, dir, Patience) }

func read(ctx context.Context, dir stack.Dir, patience time.Duration) (Report, error) {
	silence := fmt.Errorf("%w within %s; if it is frozen, as after Ctrl-Z, `fg` lets it go on", ErrSilent, patience)
	status, err := within(ctx, patience, silence, func(ctx context.Context) (stack.Status, error) { return control.Status.Read(ctx, dir) })
	report := Report{Status: status}
	if err != nil || status.HostPID == 0 {
		return report, err
	}
	silence = fmt.Errorf("no answer within %s", patience)
	state, err := within(ctx, patience, silence, func(ctx context.Context) (wire.HostState, error) {
		return control.HostState.Call(ctx, dir, control.None{})
	})
	if err != nil {
		report.Problem = "the host does not report its state: " + err.Error()
	} else {
		report.Host, report.RecoveryMode = &state, &state.RecoveryMode
	}
	return report, nil
}

// within fails with silence if ask takes too long.
func within[T any](ctx context.Context, patience time.Duration, silence error, ask func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, silence)
	defer cancel()
	value, err := ask(ctx)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return value, err
}

// Line is one labelled sentence about a host.
type Line struct {
	Label string `json:"label"`
	Text  string `json:"text"`
	// Alarm marks what is wrong now.
	Alarm bool `json:"alarm"`
	// Remedy is what to do about it, with commands in backquotes.
	Remedy string `json:"remedy,omitzero"`
}

// Explain says what a host waits for, outages first, and what last went wrong.
func Explain(state *wire.HostState) []Line {
	now := state.Now.Time()
	var lost, outages, waits []Line
	queued := 0
	for _, m := range state.Machines {
		switch t := m.Pending; {
		case m.Machine == string(states.RegistrationMachine) && m.Failure != nil:
			text := fmt.Sprintf("%s for %s: %s", m.State, since(now, m.Since), describeFault(m.Failure))
			lost = append(lost, Line{Label: authorityLabel, Text: text, Alarm: true, Remedy: remedy.For(m.Failure.Code).Action})
		case t == nil && m.State == string(states.TurnQueued):
			queued++
		case t == nil:
		case t.Outage != nil:
			outages = append(outages, Line{Label: "waiting", Text: describeWait(t) + ", " + describeOutage(now, t.Outage), Alarm: true})
		case !t.Routine:
			waits = append(waits, Line{Label: "waiting", Text: describeWait(t) + describeJobs(t)})
		}
	}
	lines := slices.Concat(lost, outages, waits)
	if len(lines) > maxWaits {
		lines = append(lines[:maxWaits], Line{Label: "waiting", Text: fmt.Sprintf("and %d more", len(lines)-maxWaits)})
	}
	if queued > 0 {
		lines = append(lines, Line{Label: "queued turns", Text: fmt.Sprint(queued)})
	}
	if len(lines) == 0 {
		lines = append(lines, Line{Label: "waiting", Text: "for nothing: the host is idle"})
	}
	return append(lines, lastFailure(now, state.Recent)...)
}

func describeWait(t *wire.Transition) string {
	return fmt.Sprintf("%s: %s (%s → %s) for %s", describeSubject(t.Subject), t.Event, t.From, t.To, short(time.Duration(t.DurationMs*float64(time.Millisecond))))
}

func describeSubject(s wire.Subject) string {
	name := strings.TrimSpace(s.Machine + " " + string(s.Action))
	switch {
	case s.MessageID == wire.UUID{}:
		return name
	case s.Machine == string(states.TurnMachine):
		return fmt.Sprintf("turn %.8s", s.MessageID)
	default:
		return fmt.Sprintf("%s of turn %.8s", name, s.MessageID)
	}
}

func describeOutage(now time.Time, o *wire.Outage) string {
	// The command says more than the route does, in less room.
	cause, _, _ := strings.Cut(strings.TrimPrefix(o.Detail, string(o.Owner)+": "), " (/")
	return fmt.Sprintf("on %s: retrying %q (%d failed in %s): %s",
		cmp.Or(o.Owner, "an owner"), o.Command, o.Attempts, since(now, o.Since), cmp.Or(cause, string(o.Code)))
}

func describeJobs(t *wire.Transition) string {
	var text strings.Builder
	for _, job := range t.Jobs {
		if !job.Running {
			continue
		}
		fmt.Fprintf(&text, ", on %q", job.Name)
		separator := " at "
		for _, owner := range job.Owners {
			text.WriteString(separator + string(owner))
			separator = "/"
		}
	}
	return text.String()
}

// lastFailure passes over a caller who asked for an unknown task, or canceled too late: nothing failed.
func lastFailure(now time.Time, recent []wire.Transition) []Line {
	for _, t := range slices.Backward(recent) {
		if t.Phase == string(fsm.Aborted) && t.Failure != nil && t.Failure.Code != wire.CodeTaskNotFound && t.Failure.Code != wire.CodeTaskNotCancelable {
			ended := t.StartedAt.Time().Add(time.Duration(t.DurationMs * float64(time.Millisecond)))
			text := fmt.Sprintf("%s: %s, %s ago: %s", describeSubject(t.Subject), t.Event, short(now.Sub(ended)), describeFault(t.Failure))
			return []Line{{Label: "last failure", Text: text}}
		}
	}
	return nil
}

func describeFault(f *wire.Fault) string {
	return (&wire.Error{Code: f.Code, Detail: f.Detail}).Error()
}

func since(now time.Time, then wire.Time) time.Duration { return short(now.Sub(then.Time())) }

// short drops the digits that nobody reads.
func short(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < time.Minute:
		return d.Round(100 * time.Millisecond)
	default:
		return d.Round(time.Second)
	}
}
