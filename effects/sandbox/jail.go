// Package sandbox confines the native runtime and its tools, and cleans up
// the processes that they leave behind. It needs Linux.
//
// Two processes stand between the host and the runtime, both the host's own
// binary run again (see Init). The supervisor starts a warden, in namespaces if
// it can and without if not. The warden confines and starts the runtime, adopts
// every orphan below it, and kills them when a turn, the runtime or the host
// ends. If either of the two is killed, the other cleans up.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Options says what a Jail lets in.
type Options struct {
	// Workspace is the existing directory that tools work in.
	Workspace string
	// StateDir is the host's existing private directory. Tools reach only what
	// a Program names in it.
	StateDir string
	// LastingDir holds the tools' HOME, and is made if it is missing. Empty is a
	// folder in StateDir.
	LastingDir string
	// GitDir holds the host's copies of repositories. Hosts in worktrees of one
	// repository should share it. Empty is a folder in LastingDir.
	GitDir string
	// CheckpointDir is closed to tools. If the host dies in a turn, the supervisor records that there.
	CheckpointDir string
	// Isolation demands a level. Empty is the best that can be set up.
	Isolation Level
	// ClosedNetwork leaves tools only their own servers and a Program's Services.
	ClosedNetwork bool
	// AllowRead lists more files and directories that tools may read and run.
	AllowRead []string
	// AllowWrite lists more that they may change.
	AllowWrite []string
	// Env lists more variables for tools, as NAME=VALUE, or as NAME for the host's own.
	Env []string
	// Secrets lists files and directories, present or still to come, that tools
	// must not read even where they lie inside a readable directory.
	Secrets []string
	// Unconfined accepts a kernel that cannot confine, or only in part. Whatever
	// the kernel can enforce is enforced all the same.
	Unconfined bool

	// neighbours is set by Apart alone. It lists what other sandboxes can write.
	neighbours []string
}

// Jail holds what every confined program may touch. It is safe for concurrent use.
type Jail struct {
	options Options
	policy  policy
	home    string
	read    []string
	// allowed is AllowRead, resolved. Sockets in it may be connected to.
	allowed []string
	env     []string
}

// NewJail works out the grants and prepares the tools' own directories.
func NewJail(options Options) (*Jail, error) {
	policy, err := newPolicy(options)
	if err != nil {
		return nil, err
	}
	jail := &Jail{options: options, policy: policy, home: filepath.Join(policy.lasting, "home")}
	if err := jail.furnish(); err != nil {
		return nil, fmt.Errorf("prepare the tools' home: %w", err)
	}
	for _, path := range options.AllowRead {
		granted, err := policy.allow(path)
		if err != nil {
			return nil, fmt.Errorf("cannot let tools read %s: %w", path, err)
		}
		jail.allowed = append(jail.allowed, granted...)
	}
	env, err := newEnvironment(options.Env)
	if err != nil {
		return nil, err
	}
	policy.dropNeighbours(env)
	needed := policy.findToolchains(env)
	if personsHome := os.Getenv("HOME"); filepath.IsAbs(personsHome) {
		bundles, err := jail.copyMirrors(personsHome)
		if err != nil {
			return nil, fmt.Errorf("prepare the tools' home: %w", err)
		}
		needed = slices.Concat(needed, bundles, findStores(personsHome, env))
	}
	for _, path := range slices.Concat(systemPaths, needed) {
		// What is absent or off limits is left out: nobody asked for it by name.
		if granted, err := policy.allow(path); err == nil {
			jail.read = append(jail.read, granted...)
		}
	}
	jail.env = append(env.list(), "HOME="+jail.home)
	return jail, nil
}

// Workspace is Options.Workspace without links.
func (j *Jail) Workspace() string { return j.policy.workspace }

// Home is the tools' HOME.
func (j *Jail) Home() string { return j.home }

// Allowed returns Options.AllowRead and AllowWrite as they are granted: without links, and without the secrets in them.
func (j *Jail) Allowed() (read, write []string) { return j.allowed, j.policy.allowWrite }

// makeTemp prefers a short path, because a socket's must fit in 108 bytes, and
// one where programs may run, because compilers run what they build there.
func (j *Jail) makeTemp() (string, error) {
	for _, parent := range []string{"/tmp", "/var/tmp"} {
		var system unix.Statfs_t
		// In a container, tools may have the whole of these.
		if j.options.isApart() || unix.Statfs(parent, &system) != nil || system.Flags&unix.ST_NOEXEC != 0 {
			continue
		}
		if dir, err := os.MkdirTemp(parent, "agent-"); err == nil {
			return dir, nil
		}
	}
	return os.MkdirTemp(j.policy.state, "tmp-")
}

func (j *Jail) furnish() error {
	// An earlier tool may have locked itself out.
	return errors.Join(os.MkdirAll(j.home, 0o700), os.Chmod(j.home, 0o700))
}
