package collect

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/workspace/tree"
	"github.com/agenthost/agenthost/spec/wire"
)

var captureScope = tree.Scope{MaxEntries: maxEntries, MaxFileBytes: maxFileBytes, MaxTotalBytes: maxTotalBytes, Skip: ".git"}

type captureReceipt struct {
	receiptHead
	OutputTreeSHA string     `json:"outputTreeSha"`
	Outputs       []evidence `json:"outputs"`
	sealed
}

// capture seals the repository as the build left it.
func (j job) capture(ctx context.Context, s *seed, into string) (record, error) {
	spool, err := os.Create(filepath.Join(s.dir, "outputs"))
	if err != nil {
		return record{}, err
	}
	defer func() { _ = spool.Close() }()
	files, err := j.readTree(ctx, s.Files, spool)
	if err != nil {
		return record{}, refusal(err)
	}
	receipt := captureReceipt{receiptHead: j.head()}
	if receipt.Outputs, err = j.observe(files); err != nil {
		return record{}, err
	}

	repo, err := openRepository(ctx, s)
	if err != nil {
		return record{}, err
	}
	m := s.manifest
	m.Files = slices.SortedFunc(maps.Values(files), func(a, b file) int { return wire.CompareUTF16(a.Path, b.Path) })
	if m.OutputTreeSHA, err = repo.writeTree(ctx, s.editTo(files)); err != nil {
		return record{}, err
	}
	patch, err := repo.patch(ctx, m.BaseSHA, m.OutputTreeSHA)
	if err != nil {
		return record{}, err
	}
	receipt.OutputTreeSHA = m.OutputTreeSHA
	if receipt.sealed, err = seal(filepath.Join(into, documentName), m, patch); err != nil {
		return record{}, err
	}
	text, err := encodeReceipt(receipt)
	return record{Receipt: string(text), DocumentSHA256: receipt.DocumentSHA256}, err
}

// editTo returns the edit that turns the seed's tree into files.
func (s *seed) editTo(files map[string]file) edit {
	e := edit{base: s.OutputTreeSHA}
	for _, f := range s.Files {
		if _, kept := files[f.Path]; !kept {
			e.removed = append(e.removed, f)
		}
	}
	for _, f := range files {
		if f.spool != s.spool {
			e.written = append(e.written, f)
		}
	}
	return e
}

// refusal tells a workspace that breaks a rule from one that could not be read.
func refusal(err error) error {
	for _, broken := range []error{tree.ErrLink, tree.ErrNotRegular, tree.ErrOtherMount, tree.ErrLimit, fs.ErrNotExist, unix.ENOTDIR} {
		if errors.Is(err, broken) {
			return errWorkspace.because("%w", err)
		}
	}
	return err
}

// readTree returns the repository's files by path. Their content is private: the
// seed's where it is the same, and otherwise a copy in spool.
func (j job) readTree(ctx context.Context, baseline fileList, spool *os.File) (map[string]file, error) {
	root, err := tree.OpenMount(j.WorkspaceMountPath)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	c := comparison{unseen: map[string]file{}, declared: map[string]bool{}, files: map[string]file{}, spool: spool}
	for _, f := range baseline {
		c.unseen[f.Path] = f
	}
	for _, o := range j.Outputs {
		c.declared[o.RelativePath] = true
	}
	if err := root.Within(j.repositoryPath(), func(repo *tree.Dir) error {
		return repo.Walk(ctx, captureScope, func(e tree.Entry) error { return c.visit(ctx, repo, e) })
	}); err != nil {
		return nil, err
	}
	for _, f := range baseline {
		if _, gone := c.unseen[f.Path]; gone && !c.declared[f.Path] {
			return nil, errWorkspace.because("%q was removed, and is not a declared output", f.Path)
		}
	}
	return c.files, nil
}

// comparison holds a repository against its baseline, entry by entry.
type comparison struct {
	unseen   map[string]file
	declared map[string]bool
	files    map[string]file
	spool    *os.File
	spooled  int64
}

func (c *comparison) visit(ctx context.Context, repo *tree.Dir, e tree.Entry) error {
	switch {
	case e.Kind == tree.Directory && !c.declared[e.Path]:
		return nil // Git has no record of a directory
	case e.Kind != tree.File:
		return errWorkspace.because("%q is not a regular file", e.Path)
	case len(c.files) == maxFiles:
		return errWorkspace.because("the repository has more than %d files", maxFiles)
	}
	found := file{Path: e.Path, Mode: modePlain, SHA256: hashOf(e.Content), ByteLength: e.Bytes, spool: c.spool, offset: c.spooled}
	if e.Executable {
		found.Mode = modeExecutable
	}
	before := c.unseen[e.Path]
	delete(c.unseen, e.Path)
	if before.SHA256 == found.SHA256 && before.Mode == found.Mode {
		c.files[e.Path] = before
		return nil
	}
	if !c.declared[e.Path] {
		return errWorkspace.because("%q differs from the baseline, and is not a declared output", e.Path)
	}
	copied, err := repo.Copy(ctx, c.spool, e.Path, maxFileBytes)
	if err != nil {
		return err
	}
	if copied != e.Content {
		return errRead.because("%q: %w", e.Path, tree.ErrChanged)
	}
	c.files[e.Path] = found
	c.spooled += e.Bytes
	return nil
}

func (j job) observe(files map[string]file) ([]evidence, error) {
	var found []evidence
	for _, o := range j.Outputs {
		seen := observation{output: o}
		switch f, exists := files[o.RelativePath]; {
		case !exists && o.Required:
			return nil, errWorkspace.because("the required output %q is missing", o.RelativePath)
		case f.ByteLength > o.MaximumBytes:
			return nil, errWorkspace.because("%q has %d bytes, and its limit is %d", o.RelativePath, f.ByteLength, o.MaximumBytes)
		case exists:
			seen = observation{o, true, f.ByteLength, &f.SHA256}
		}
		found = append(found, evidence{collector{j.podUID, workspaceContainer}, seen})
	}
	return found, nil
}
