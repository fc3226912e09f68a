package stack

import (
	"context"
	"errors"
	"fmt"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/embedded"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/client"
)

// State is where a session stands, in one word.
type State string

// The states of a session.
const (
	Stopped   State = "stopped"  // nothing is running
	Starting  State = "starting" // the owners are up, and a host is on its way
	Ready     State = "ready"
	Revoked   State = "revoked" // the host refuses every turn
	Suspended State = "suspended"
	Asleep    State = "asleep" // in a fleet, until the next message
)

// Status describes a session. It is read from the owners alone, so it works during an outage.
type Status struct {
	State State `json:"state"`
	Dir   Dir   `json:"dir"`
	owners.Status

	// These are set while a stack runs.
	Workspace string `json:"workspace,omitzero"`
	Model     string `json:"model,omitzero"`

	// These are set while a host runs. RecoveryMode is null otherwise.
	URL          string             `json:"url,omitzero"`
	HostPID      int                `json:"hostPid,omitzero"`
	RecoveryMode *wire.RecoveryMode `json:"recoveryMode"`
}

// Records is a session as the owners of a folder know it.
type Records struct {
	owners.Session
	dir Dir
}

// Status describes the session as if no stack were running.
func (r Records) Status() (Status, error) {
	known, err := r.Session.Status()
	known.Revoked = nil // The host that lost them is gone.
	status := Status{State: Stopped, Dir: r.dir, Status: known}
	if known.Suspended {
		status.State = Suspended
	}
	return status, err
}

// Status describes the session and its host.
func (s *Stack) Status() (Status, error) {
	known, err := s.Owners.Status()
	status := Status{State: Starting, Dir: s.Dir, Status: known, Workspace: s.Workspace, Model: s.options.Model.Name}
	if known.Suspended {
		status.State = Suspended
	}
	if h, err := s.serving(); err == nil {
		status.State, status.URL, status.HostPID, status.RecoveryMode = Ready, h.URL, h.PID, new(h.RecoveryMode())
	}
	if len(status.Revoked) > 0 && status.State != Suspended {
		status.State = Revoked
	}
	return status, err
}

// HostState asks the current host what it is doing.
func (s *Stack) HostState(ctx context.Context) (wire.HostState, error) {
	h, err := s.serving()
	if err != nil {
		return wire.HostState{}, err
	}
	return client.Get[wire.HostState](ctx, h.Client(), wire.PathState)
}

// Read reads the records of a folder on which nothing is running, or fails with [ErrInUse].
func Read[T any](ctx context.Context, dir Dir, read func(Records) (T, error)) (result T, err error) {
	if err := dir.requireWhole(); err != nil {
		return result, err
	}
	if !exists(dir.owners()) {
		return result, fmt.Errorf("%s holds no session; start one with `agentctl run` or `agentctl dev`, or name another --dir", dir)
	}
	unlock, err := dir.lock(ctx)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	result, err = embedded.Read(dir.owners(), func(s owners.Session) (T, error) { return read(Records{s, dir}) })
	return result, advise(err)
}
