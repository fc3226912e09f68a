// Package process launches hosts as processes of this machine.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/agenthost/agenthost/cmd/internal/orchestrate"
	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// Options configures a launcher. All but Volume and Prepare are required.
type Options struct {
	// Binary is the agenthost to run.
	Binary string
	// Dir holds each host's private state folder, and nothing else.
	Dir string
	// Volume holds all that outlasts a host, for [Launcher.Erase] to remove.
	Volume string
	// Prepare comes before each launch, and only then: a volume that cannot be written can still be erased.
	Prepare func() error
	// Environment is the whole environment of a host.
	Environment func(origin, stateDir string) []string
	// Log gets the hosts' logs, and must be safe for concurrent use.
	Log io.Writer
}

// Launcher is an [orchestrate.Launcher].
type Launcher struct {
	options Options

	mu       sync.Mutex
	launched map[*Process]struct{} // and not yet discarded
}

// New returns a launcher, and clears what a killed one left behind.
func New(options Options) *Launcher {
	// A dead host's tools may still be dying. What they keep alive goes next time.
	_ = files.RemoveTree(options.Dir)
	return &Launcher{options: options, launched: map[*Process]struct{}{}}
}

// Launch implements [orchestrate.Launcher]. The sandbox is a [*Process].
func (l *Launcher) Launch(ctx context.Context) (orchestrate.Sandbox, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if prepare := l.options.Prepare; prepare != nil {
		if err := prepare(); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(l.options.Dir, 0o700); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	p := &Process{URL: "https://" + listener.Addr().String(), launcher: l, exited: make(chan struct{})}
	if p.StateDir, err = os.MkdirTemp(l.options.Dir, ""); err != nil {
		return nil, err
	}
	if err := p.start(l.options, listener); err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.StateDir))
	}
	l.launched[p] = struct{}{}
	return p, nil
}

// Find finds nothing, since a host ends with the process that launched it.
func (*Launcher) Find(context.Context, string) (orchestrate.Sandbox, error) { return nil, nil }

// Clear implements [orchestrate.Launcher].
func (l *Launcher) Clear(context.Context) error {
	l.Close()
	return files.RemoveTree(l.options.Dir)
}

// Erase implements [orchestrate.Launcher].
func (l *Launcher) Erase(ctx context.Context) error {
	if err := l.Clear(ctx); err != nil || l.options.Volume == "" {
		return err
	}
	return files.RemoveTree(l.options.Volume)
}

// Discard implements [orchestrate.Sandbox].
func (p *Process) Discard() {
	p.Kill()
	_ = files.RemoveTree(p.StateDir) // What is left goes with the next launcher.
	p.launcher.mu.Lock()
	defer p.launcher.mu.Unlock()
	delete(p.launcher.launched, p)
}

// Close stops and discards every host. The contexts of all launches must have ended.
func (l *Launcher) Close() {
	l.mu.Lock()
	launched := maps.Clone(l.launched)
	l.mu.Unlock()
	for p := range launched {
		p.Stop()
		p.Discard()
	}
}

// FindHost returns the agenthost beside this program, or else the one on PATH.
func FindHost() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	for _, name := range []string{filepath.Join(filepath.Dir(self), "agenthost"), "agenthost"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("agenthost is neither in %s nor on PATH; install it with `go install ./cmd/agenthost`", filepath.Dir(self))
}
