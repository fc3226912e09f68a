package collect

import (
	"context"
	"os"
	"slices"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
)

var captureScope = workspace.Scope{MaxEntries: maxEntries, MaxFileBytes: maxFileBytes, MaxTotalBytes: maxTotalBytes, Skip: ".git"}

// survey lists what a build left in its repository, and refuses a change to anything but the
// declared outputs. Those are copied; every other file keeps the baseline's content.
func (j job) survey(ctx context.Context, baseline fileList, work *scratch) (files fileList, _ error) {
	unseen := map[string]file{}
	for _, f := range baseline {
		unseen[f.Path] = f
	}
	visit := func(repo *workspace.Dir, e workspace.Entry) (err error) {
		found := file{Path: e.Path, Mode: git.Plain, SHA256: hashOf(e.SHA256[:]), ByteLength: e.Bytes}
		if e.Executable {
			found.Mode = git.Executable
		}
		switch before, declared := unseen[e.Path], j.declares(e.Path); {
		case e.Kind == workspace.Directory && !declared:
			return nil // Git has no record of a directory
		case e.Kind != workspace.File:
			return errWorkspace.because("%q is not a regular file", e.Path)
		case len(files) == maxFiles:
			return errWorkspace.because("the repository has more than %d files", maxFiles)
		case declared:
			found.spool, err = spoolOutput(ctx, repo, e, work)
		case before.SHA256 != found.SHA256 || before.Mode != found.Mode:
			return errWorkspace.because("%q differs from the baseline, and is not a declared output", e.Path)
		default:
			found = before
		}
		delete(unseen, e.Path)
		files = append(files, found)
		return err
	}
	root, err := workspace.OpenMount(j.WorkspaceMountPath)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := root.Within(j.repositoryPath(), func(repo *workspace.Dir) error {
		return repo.Walk(ctx, captureScope, func(e workspace.Entry) error { return visit(repo, e) })
	}); err != nil {
		return nil, err
	}
	for _, f := range baseline {
		if _, missing := unseen[f.Path]; missing && !j.declares(f.Path) {
			return nil, errWorkspace.because("%q was removed, and is not a declared output", f.Path)
		}
	}
	return files, nil
}

func (r request) declares(path string) bool {
	return slices.ContainsFunc(r.Outputs, func(o output) bool { return o.RelativePath == path })
}

func spoolOutput(ctx context.Context, repo *workspace.Dir, e workspace.Entry, work *scratch) (*os.File, error) {
	spool, err := work.spool("output")
	if err != nil {
		return nil, err
	}
	copied, err := repo.Copy(ctx, spool, e.Path, maxFileBytes)
	if err == nil && copied != e.Content {
		err = errRead.because("%q: %w", e.Path, workspace.ErrChanged)
	}
	return spool, err
}
