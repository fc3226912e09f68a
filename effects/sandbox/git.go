package sandbox

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
)

// gitExtension keeps one Process's tools from harming the person through git.
type gitExtension struct {
	process *Process
	guard   *gitdir.Guard
}

func (e *gitExtension) Start(site Site) (Additions, error) {
	store, err := e.process.policy.resolve(cmp.Or(e.process.jail.options.GitDir, filepath.Join(site.Lasting, "git")))
	if err != nil {
		return Additions{}, err
	}
	guard, access, err := gitdir.Open(gitdir.Options{
		Workspace: site.Workspace, Store: store, Mounting: site.Level == Full,
		Writable: slices.Clone(e.process.plan.Grants.Write), MayShow: e.mayShow,
	})
	e.guard = guard
	additions := Additions{ReadOnly: access.Read, Writable: access.Write, Env: access.Env}
	for _, mount := range access.Mounts {
		additions.Mounts = append(additions.Mounts, Mount(mount))
	}
	return additions, err
}

func (e *gitExtension) mayShow(dir string) bool {
	granted, err := e.process.policy.allow(dir)
	return err == nil && slices.Equal(granted, []string{dir})
}

func (e *gitExtension) BeforeWrite(ctx context.Context, tell func(notice string)) error {
	return e.guard.Begin(ctx, func() { tell("Waiting for another agent's turn in this workspace to end.") })
}

func (e *gitExtension) AfterTurn(context.Context) ([]string, error) { return e.guard.End() }

func (e *gitExtension) Close() { e.guard.Close() }
