package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
	"github.com/agenthost/agenthost/transport/client"
)

// This file has what only a session in a fleet does, where it has a keeper.

// attention is how often a keeper looks at a session for which nobody nudges it. That is all the load of one that is idle.
const attention = 15 * time.Second

// Keep does what the owners' records ask for, until the session is released or erased, its life ends, or
// it has lost its claim. A nudge spares the wait for the next look. It leaves the host running.
func (s *Session) Keep(nudges <-chan struct{}) (lost bool) {
	retry := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0))
	for {
		pause := min(attention, s.options.Idle/4)
		switch over, err := s.attend(); {
		case over, s.life.Err() != nil:
			return false
		case errors.Is(err, owners.ErrNotKeeper):
			return true
		case err != nil:
			if s.options.Owners.RecordFailure(err) == nil { // An outage of the owners is not for every session to report.
				s.options.Report("%v", err)
			}
			pause = retry.NextBackOff()
		default:
			retry.Reset()
		}
		select {
		case <-time.After(pause):
		case <-nudges:
		case <-s.life.Done():
		}
	}
}

func (s *Session) attend() (over bool, _ error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	err := (&operation{Session: s}).run(s.life)
	return s.machine.In(released, deleted), err
}

// idle reports whether a kept session has not been needed for [Options.Idle].
func (s *Session) idle() bool {
	return s.known.Keeping != nil && time.Since(s.known.Keeping.Wanted.Time()) >= s.options.Idle
}

// busy is a host that has a turn open, or cannot say.
const busy fsm.Signal = "busy"

// askTimeout bounds a question to a host that ought to answer at once.
const askTimeout = 10 * time.Second

var (
	probeHost = command("probe_host", 0, func(o *operation, ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		state, err := client.Get[wire.HostState](ctx, o.Host().Client(), wire.PathState)
		if err != nil || slices.ContainsFunc(state.Machines, func(m wire.MachineState) bool {
			return m.Machine == string(states.TurnMachine) || m.Machine == string(states.SeedMachine)
		}) {
			o.signal = busy
		}
		return nil
	})
	findHost       = command("find_host", 0, (*operation).findHost)
	keepAwake      = command("keep_awake", 0, func(o *operation, _ context.Context) error { return o.options.Owners.KeepAwake() })
	clearHosts     = command("clear_hosts", 0, func(o *operation, ctx context.Context) error { return o.options.Launcher.Clear(ctx) })
	releaseSession = command("release_session", 0, func(o *operation, _ context.Context) error { return o.options.Owners.Release() })
	eraseVolume    = command("erase_volume", 0, func(o *operation, ctx context.Context) error { return o.options.Launcher.Erase(ctx) })
	eraseContent   = command("erase_content", 0, func(o *operation, _ context.Context) error { return o.options.Owners.Erase() })
)

// findHost takes up the host of an earlier keeper, whose turn goes on meanwhile. A refresh shows that it serves.
func (o *operation) findHost(ctx context.Context) error {
	proof, err := o.options.Owners.Proof()
	if err != nil {
		return err
	}
	sandbox, err := o.options.Launcher.Find(ctx, proof.Registration.Binding.ConfigureEndpoint)
	if sandbox == nil {
		return cmp.Or(err, errors.New("the host ended with its last keeper"))
	}
	h := o.hostIn(sandbox)
	o.candidate = h
	h.credentials.Store(&credentials{proof: proof, expiresAt: time.Now().Add(askTimeout)})
	go h.watch()
	ctx, leave := within(ctx, h.life)
	defer leave()
	if err := h.Refresh(ctx); err != nil {
		return err
	}
	o.serveOn(h)
	return nil
}
