package main

import (
	"errors"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
)

// stackFlags describe a stack. Every command that starts one has them.
type stackFlags struct {
	dirFlags
	memoryFlags
	terms.Flags

	Unbound      bool          `group:"Owners" keep:"config" help:"Run outside a workflow, where limits on turns, tool calls and credits are unavailable."`
	OwnerLatency time.Duration `group:"Owners" keep:"config" placeholder:"DURATION" help:"Delay every owner reply by this, such as 5ms."`
}

// Validate is called by kong, so that its errors count as bad usage.
func (f *stackFlags) Validate() error {
	if f.Server != "" {
		_, err := f.Narrowing()
		return err
	}
	if f.OwnerLatency < 0 {
		return errors.New("--owner-latency cannot be negative")
	}
	return f.Check()
}

func (f *stackFlags) options(out *console) (stack.Options, error) {
	if err := f.requireSettled(); err != nil {
		return stack.Options{}, err
	}
	given, err := f.Terms(out.note)
	given.Owners.Unbound = f.Unbound
	return stack.Options{Terms: given, Dir: f.Dir, Workspace: f.Workspace, Memory: f.memory(), OwnerLatency: f.OwnerLatency, Progress: out.stderr}, err
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
