package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// maxServices keeps their listeners within one message to the host.
const maxServices = 250

// Program is what a Jail runs.
type Program struct {
	// Path is the executable, which is granted by itself.
	Path string
	// Args come before any that are appended to Process.Args. They are on no command line but the program's.
	Args []string
	// Env adds to the jail's variables, and overrides them.
	Env []string
	// ReadOnly and Writable are granted beside the jail's own paths. They must
	// exist, and may lie inside the state directory but not around it.
	ReadOnly, Writable []string
	// Services stay within the program's reach when the network is closed.
	Services []Service
	// Verified, if set, is waited for while the sandbox is built. After an error the program does not run.
	Verified func() error
	// NeedsFull, if set, is why the program does not run at any other level.
	NeedsFull error
	// Dir is the working directory; by default, the workspace.
	Dir string
	// Opaque runs the program from an unreadable copy, for which the kernel
	// closes its memory and descriptors to its own children. It must be a native
	// executable that does not look for files beside /proc/self/exe.
	Opaque bool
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

// Launch prepares a run of the program. It starts nothing by itself.
func (j *Jail) Launch(program Program) (*Process, error) {
	p := &Process{
		Path: self, Env: []string{}, jail: j, program: program, policy: j.policy,
		sweeps: make(chan chan report), connected: make(chan struct{}), started: make(chan struct{}), ended: make(chan struct{}),
	}
	p.policy.links = maps.Clone(j.policy.links)
	p.plan = plan{
		Name: program.Path, Args: program.Args, Dir: cmp.Or(program.Dir, j.policy.workspace), Opaque: program.Opaque,
		Scoped: kernelScopes(), Links: p.policy.links, Env: slices.Clone(j.env),
		Grants: grants{Read: slices.Clone(j.read), Write: append(j.policy.writable(), j.home), Connect: j.allowed},
	}
	path, err := p.policy.exact([]string{program.Path})
	if err == nil {
		p.plan.Path = path[0]
		err = p.grant(append(path, program.ReadOnly...), program.Writable)
	}
	if err != nil {
		return nil, err
	}
	gone := make(chan struct{})
	p.workspaceGone, p.loseWorkspace = gone, sync.OnceFunc(func() { close(gone) })
	p.watched, p.stopWatching = context.WithCancel(context.Background())
	if p.workspace, err = os.Stat(p.policy.workspace); err != nil {
		return nil, err
	}
	if p.gitStore, err = p.policy.resolve(cmp.Or(j.options.GitDir, filepath.Join(p.policy.lasting, "git"))); err != nil {
		return nil, err
	}
	if p.temp, err = j.makeTemp(); err != nil {
		return nil, fmt.Errorf("make the tools' temporary directory: %w", err)
	}
	if err := p.listen(); err != nil {
		return nil, errors.Join(fmt.Errorf("listen for the supervisor: %w", err), files.RemoveTree(p.temp))
	}
	go p.serve()
	return p, nil
}

// listen makes the address that the supervisor calls back: whoever starts the
// command can pass it no descriptor.
func (p *Process) listen() error {
	if err := p.grant(nil, []string{p.temp}, "TMPDIR="+p.temp); err != nil {
		return err
	}
	var addresses []netip.AddrPort
	if len(p.program.Services) > maxServices {
		return fmt.Errorf("at most %d ports can be opened in the sandbox, the host's own included", maxServices)
	}
	for _, service := range p.program.Services {
		if slices.Contains(addresses, service.Address) {
			return fmt.Errorf("the host itself uses %s in the sandbox", service.Address)
		}
		addresses = append(addresses, service.Address)
	}
	order, err := json.Marshal(setup{
		Namespaces: p.jail.options.Isolation != Basic, ClosedNetwork: p.jail.options.ClosedNetwork, Listeners: addresses,
		UID: os.Geteuid(), GID: os.Getegid(), Temp: p.temp, Owner: foreignOwner(p.policy.workspace),
		Workspace: p.policy.workspace, GitStore: p.gitStore, CheckpointDir: p.jail.options.CheckpointDir,
	})
	if err != nil {
		return err
	}
	address := "@agenthost-" + rand.Text()
	p.Args = []string{supervisorRole, address, string(order)}
	p.listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
	return err
}

// completePlan adds what depends on the warden's greeting.
func (p *Process) completePlan(listeners []net.Listener) error {
	if err := p.jail.options.accept(p.isolation); err != nil {
		return err
	}
	if p.program.NeedsFull != nil && p.isolation.Level != Full {
		return p.program.NeedsFull
	}
	if p.jail.options.isApart() {
		p.closeGit()
	} else if err := p.guardGit(); err != nil {
		return err
	}
	fit := p.fitBasic
	if p.isolation.Level == Full {
		fit = p.fitFull
	}
	if err := fit(); err != nil {
		return err
	}
	for i, service := range p.program.Services {
		p.plan.Env = append(p.plan.Env, service.Serve(listeners[i])...)
	}
	p.plan.Env = append(p.plan.Env, p.program.Env...)
	return nil
}

// grant adds paths that must be granted whole, and variables.
func (p *Process) grant(readOnly, writable []string, env ...string) error {
	read, readErr := p.policy.exact(readOnly)
	write, writeErr := p.policy.exact(writable)
	p.plan.Grants.Read, p.plan.Grants.Write = append(p.plan.Grants.Read, read...), append(p.plan.Grants.Write, write...)
	p.plan.Env = append(p.plan.Env, env...)
	return errors.Join(readErr, writeErr)
}
