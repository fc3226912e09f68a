package effects

import (
	"cmp"
	"context"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// job performs one command. Its context ends when the core stops it, or has taken its result.
type job func(context.Context) (fsm.Signal, error)

// jobs says how each command of a machine is performed.
type jobs map[states.Command]job

// plain is a job that has nothing to signal.
func plain(perform func(context.Context) error) job {
	return func(ctx context.Context) (fsm.Signal, error) { return "", perform(ctx) }
}

// jobFor looks among the runner's own jobs, then the caller's, and then the agent's.
func (h *Host) jobFor(j fsm.Job) job {
	// A checkpoint owes no reply, and has the number of its turn.
	c, stage := h.calls[cmp.Or(j.Caller, j.Ticket.Machine.Instance)], h.core.Stage()
	switch timer := h.timer(j); {
	case timer != nil:
		return timer
	case j.Command == states.CheckCaller && stage < states.Activated:
		return plain(func(context.Context) error { return nil }) // The check beside it is made with the caller's bearer.
	case j.Command == states.CheckCaller:
		delivery, caller := h.standing.delivery.Load(), c.caller
		return plain(func(ctx context.Context) error {
			return delivery.CheckRegistration(ctx, caller, &delivery.Registration)
		})
	case c != nil && c.jobs[j.Command] != nil && (j.Command != states.Check || stage < states.Activated):
		return c.jobs[j.Command]
	case stage < states.Established:
		return h.standing.agent.Load().starting[j.Command]
	default:
		return h.standing.agent.Load().serving[j.Command]
	}
}

func (h *Host) start(j fsm.Job) {
	perform := h.jobFor(j)
	ctx, cancel := context.WithCancelCause(h.recorder.Started(j))
	h.running[j] = cancel
	go func() {
		signal, err := perform(ctx)
		// A call that the core cut short says nothing about its owner, and nor does a wait's deadline.
		if signal == "" && port.Unreachable(err) && ctx.Err() == nil && j.Command.Until == nil {
			signal = fsm.Unreachable
		}
		h.post(func() { h.finish(states.Done{Job: j, Err: wire.AsError(err), Signal: signal}) })
	}()
}

func (h *Host) finish(done states.Done) {
	h.running[done.Job](nil)
	delete(h.running, done.Job)
	h.recorder.Finished(done)
	h.step(done)
}
