package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
)

// Extension fits the sandbox to something in the workspace, such as a Git
// repository. Its methods are never called concurrently.
type Extension interface {
	// Start is called for each Process, once the level is known and before the
	// program runs. It is also the place to mend what a crash left.
	Start(site Site) (Additions, error)
	// BeforeWrite is called before each tool that can write, which an error
	// refuses. It can tell the person why it waits.
	BeforeWrite(ctx context.Context, tell func(notice string)) error
	// AfterTurn is called once a turn's processes are dead, however it ended, and
	// again when the Process is closed. Its notices are for the person.
	AfterTurn(ctx context.Context) (notices []string, err error)
	// Close is the last call.
	Close()
}

// Site is where a program is about to run. Its paths hold no links.
type Site struct {
	Level     Level
	Workspace string
	// Home is the tools' HOME.
	Home string
	// Lasting is Options.LastingDir. Tools reach only Home and what is granted in it.
	Lasting string
}

// Additions are what an Extension adds to the sandbox.
type Additions struct {
	// Mounts are applied in order, over everything else, and only at Full.
	Mounts []Mount
	// ReadOnly and Writable are granted as a Program's are.
	ReadOnly, Writable []string
	// Env overrides the jail's variables.
	Env []string
}

// Mount shows tools the file or directory Source at Target, and grants it.
// Both are absolute and hold no links. A missing Target is made.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Service is a server of the host's on the tools' loopback.
type Service struct {
	// Address is where tools find it if their network is closed. Otherwise that
	// is a free port of 127.0.0.1. At Basic, an Opaque program reaches only the first Service.
	Address netip.AddrPort
	// Serve is given the listener, which it must close, and returns the variables
	// that tell the program of it. It must not block.
	Serve func(listener net.Listener) (env []string)
}

// BeforeWrite prepares the extensions for a tool that can write.
func (p *Process) BeforeWrite(ctx context.Context, tell func(notice string)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, extension := range p.extensions {
		if err := extension.BeforeWrite(ctx, tell); err != nil {
			return err
		}
	}
	return nil
}

// AfterTurn lets the extensions settle a turn. Call it after Sweep or Kill.
func (p *Process) AfterTurn(ctx context.Context) (notices []string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, extension := range p.extensions {
		more, failure := extension.AfterTurn(ctx)
		notices, err = append(notices, more...), errors.Join(err, failure)
	}
	return notices, err
}
