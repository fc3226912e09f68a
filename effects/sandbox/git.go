package sandbox

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/agenthost/agenthost/effects/sandbox/files"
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
	if err != nil {
		return Additions{}, err
	}
	e.guard = guard
	additions := Additions{ReadOnly: access.Read, Writable: access.Write, Env: access.Env}
	for _, mount := range access.Mounts {
		additions.Mounts = append(additions.Mounts, Mount(mount))
	}
	if access.WorkTree == "" {
		return additions, nil
	}
	if site.Level == Full {
		empty := filepath.Join(e.process.policy.state, "empty")
		additions.ReadOnly = append(additions.ReadOnly, access.WorkTree)
		additions.Mounts = append(additions.Mounts, e.masks(access.Ignored, empty)...)
		return additions, os.MkdirAll(empty, 0o700)
	}
	// Landlock can only allow, so the work tree is granted in pieces.
	around, granted := e.process.policy, &e.process.plan.Grants
	around.closed = nil
	for _, path := range access.Ignored {
		around.closed = append(around.closed, zone{path: path})
	}
	granted.List = append(granted.List, access.WorkTree)
	granted.Read = append(granted.Read, slices.DeleteFunc(around.carve(access.WorkTree), cannotSend)...)
	return additions, nil
}

// masks covers with something empty each path that has no grant of its own.
func (e *gitExtension) masks(paths []string, emptyDir string) (mounts []Mount) {
	granted := e.process.plan.Grants
	for _, path := range paths {
		overlaps := func(grant string) bool { return files.Within(path, grant) || files.Within(grant, path) }
		switch info, err := os.Lstat(path); {
		case err != nil, cannotSend(path), slices.ContainsFunc(slices.Concat(granted.Read, granted.Connect, granted.Write), overlaps):
		case info.IsDir():
			mounts = append(mounts, Mount{emptyDir, path, true})
		case info.Mode().IsRegular():
			mounts = append(mounts, Mount{os.DevNull, path, true})
		}
	}
	return mounts
}

// cannotSend reports whether a plan, which is JSON, cannot hold a path.
func cannotSend(path string) bool { return !utf8.ValidString(path) }

func (e *gitExtension) mayShow(dir string) bool {
	granted, err := e.process.policy.allow(dir)
	return err == nil && slices.Equal(granted, []string{dir})
}

func (e *gitExtension) BeforeWrite(ctx context.Context, tell func(notice string)) error {
	return e.guard.Begin(ctx, func() { tell("Waiting for another agent's turn in this workspace to end.") })
}

func (e *gitExtension) AfterTurn(context.Context) ([]string, error) { return e.guard.End() }

func (e *gitExtension) Close() { e.guard.Close() }
