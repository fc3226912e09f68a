package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/collect/git"
	"github.com/agenthost/agenthost/effects/workspace"
)

var captureScope = workspace.Scope{MaxEntries: maxEntries, MaxFileBytes: maxFileBytes, MaxTotalBytes: maxTotalBytes, Skip: ".git"}

// survey is what a build left in its repository. Every file is hashed, and the
// declared outputs are copied as well.
type survey struct {
	declared map[string]bool
	files    fileList
	spool    *os.File
	spooled  int64
	// pathBytes is what is left for undeclared paths. They must all be in the seed's
	// manifest, so its length bounds them before it has arrived.
	pathBytes int64
}

func (j job) survey(ctx context.Context, work *scratch) (*survey, error) {
	spool, err := work.spool("outputs")
	if err != nil {
		return nil, err
	}
	s := &survey{declared: map[string]bool{}, files: make(fileList, 0, maxFiles), spool: spool, pathBytes: j.Source.BaselineManifestByteLength}
	for _, o := range j.Outputs {
		s.declared[o.RelativePath] = true
	}
	return s, refusal(j.inRepository(func(repo *workspace.Dir) error {
		return repo.Walk(ctx, captureScope, func(e workspace.Entry) error { return s.visit(ctx, repo, e) })
	}))
}

func (j job) inRepository(use func(*workspace.Dir) error) error {
	root, err := workspace.OpenMount(j.WorkspaceMountPath)
	if err != nil {
		return err
	}
	defer root.Close()
	return root.Within(j.repositoryPath(), use)
}

// refusal tells a workspace that breaks a rule from one that could not be read.
func refusal(err error) error {
	for _, broken := range []error{workspace.ErrLink, workspace.ErrNotRegular, workspace.ErrOtherMount, workspace.ErrLimit, fs.ErrNotExist, unix.ENOTDIR} {
		if errors.Is(err, broken) {
			return errWorkspace.because("%w", err)
		}
	}
	return err
}

func (s *survey) visit(ctx context.Context, repo *workspace.Dir, e workspace.Entry) error {
	switch {
	case e.Kind == workspace.Directory && !s.declared[e.Path]:
		return nil // Git has no record of a directory
	case e.Kind != workspace.File:
		return errWorkspace.because("%q is not a regular file", e.Path)
	case len(s.files) == maxFiles:
		return errWorkspace.because("the repository has more than %d files", maxFiles)
	}
	found := file{Path: e.Path, Mode: git.Plain, SHA256: hashOf(e.SHA256), ByteLength: e.Bytes}
	if e.Executable {
		found.Mode = git.Executable
	}
	if s.declared[e.Path] {
		blob, err := s.copy(ctx, repo, e)
		if err != nil {
			return err
		}
		found.blob, found.spool, found.offset = blob, s.spool, s.spooled
		s.spooled += found.packedBytes()
	} else if s.pathBytes -= int64(len(e.Path)); s.pathBytes < 0 {
		return errWorkspace.because("more was added than the declared outputs, at or before %q", e.Path)
	}
	s.files = append(s.files, found)
	return nil
}

func (s *survey) copy(ctx context.Context, repo *workspace.Dir, e workspace.Entry) (git.ID, error) {
	if _, err := s.spool.Write(lengthPrefix(e.Bytes)); err != nil {
		return git.ID{}, err
	}
	blob := newBlobMeter()
	blob.restartBlob(e.Bytes)
	copied, err := repo.Copy(ctx, io.MultiWriter(s.spool, blob), e.Path, maxFileBytes)
	if err == nil && copied != e.Content {
		err = errRead.because("%q: %w", e.Path, workspace.ErrChanged)
	}
	return blob.blob(), err
}

// compare refuses a change to anything but the declared outputs. It gives every
// other file the baseline's content, so nothing more is read from the workspace.
func (s *survey) compare(baseline fileList) error {
	unseen := make(map[string]*file, len(baseline))
	for i := range baseline {
		unseen[baseline[i].Path] = &baseline[i]
	}
	for i, found := range s.files {
		switch before := unseen[found.Path]; {
		case s.declared[found.Path]:
		case before == nil || before.SHA256 != found.SHA256 || before.Mode != found.Mode:
			return errWorkspace.because("%q differs from the baseline, and is not a declared output", found.Path)
		default:
			s.files[i] = *before
		}
		delete(unseen, found.Path)
	}
	for _, f := range baseline {
		if unseen[f.Path] != nil && !s.declared[f.Path] {
			return errWorkspace.because("%q was removed, and is not a declared output", f.Path)
		}
	}
	return nil
}
