package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
)

// guardGit keeps tools from harming the person through git, and mends what a crash left.
func (p *Process) guardGit() error {
	guard, access, err := gitdir.Open(gitdir.Options{
		Workspace: p.policy.workspace, Store: p.gitStore, Mounting: p.isolation.Level == Full,
		Writable: slices.Clone(p.plan.Grants.Write), MayShow: p.policy.mayShow,
	})
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.git = guard
	p.mu.Unlock()
	for _, m := range access.Mounts {
		p.plan.Mounts = append(p.plan.Mounts, mount(m))
	}
	empty := filepath.Join(p.policy.state, "empty")
	masks := p.masks(access.Ignored, empty)
	if err := p.grant(access.Read, access.Write, access.Env...); err != nil || access.WorkTree == "" {
		return err
	}
	if p.isolation.Level == Full {
		p.plan.Mounts = append(p.plan.Mounts, masks...)
		return errors.Join(p.grant([]string{access.WorkTree}, nil), os.MkdirAll(empty, 0o700))
	}
	p.readAround(access.WorkTree, access.Ignored)
	return nil
}

// masks covers with something empty each path that has no grant of its own.
func (p *Process) masks(paths []string, emptyDir string) (mounts []mount) {
	granted := p.plan.Grants
	for _, path := range paths {
		overlaps := func(grant string) bool { return files.Within(path, grant) || files.Within(grant, path) }
		switch info, err := os.Lstat(path); {
		case err != nil, cannotSend(path), slices.ContainsFunc(slices.Concat(granted.Read, granted.Connect, granted.Write), overlaps):
		case info.IsDir():
			mounts = append(mounts, mount{emptyDir, path, true})
		case info.Mode().IsRegular():
			mounts = append(mounts, mount{os.DevNull, path, true})
		}
	}
	return mounts
}

// cannotSend reports whether a plan, which is JSON, cannot hold a path.
func cannotSend(path string) bool { return !utf8.ValidString(path) }

func (p policy) mayShow(dir string) bool {
	granted, err := p.allow(dir)
	return err == nil && slices.Equal(granted, []string{dir})
}

// BeforeWrite must be called before each tool that can write, which an error
// refuses. It can tell the person why it waits.
func (p *Process) BeforeWrite(ctx context.Context, tell func(notice string)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.git == nil {
		return ErrEnded
	}
	return p.git.Begin(ctx, func() { tell("Waiting for another agent's turn in this workspace to end.") })
}

// AfterTurn settles what a turn did in Git. Call it after Sweep or Kill. Its notices are for the person.
func (p *Process) AfterTurn() (notices []string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.git == nil {
		return nil, nil
	}
	return p.git.End()
}
