// Package manifest pins the native Copilot runtime and verifies every file of
// it before any of it runs. It does not import the Copilot SDK.
//
// A runtime directory holds the manifest ([FileName]) and, beside it, the
// unpacked npm package ([TreeName]). Anything else in the directory is ignored,
// so an image can keep the host's executable there too.
package manifest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The names inside a runtime directory.
const (
	FileName = "runtime-manifest.json"
	TreeName = "native"
)

const maxManifestBytes = 1 << 20

// ErrNotInstalled means that a directory holds no manifest.
var ErrNotInstalled = errors.New("the native runtime is not installed")

// Runtime is a tree that passed verification.
type Runtime struct {
	// Root is the absolute path of the tree.
	Root string
	// Launcher is the absolute path of the executable to start.
	Launcher string
}

type document struct {
	FormatVersion  format  `json:"formatVersion"`
	SDKVersion     string  `json:"sdkVersion"`
	RuntimeVersion string  `json:"runtimeVersion"`
	ArchiveSHA512  string  `json:"archiveSha512"`
	Entries        []entry `json:"entries"`
}

// Verify reads every byte of the tree under dir and compares it with the
// manifest, and the manifest with the built-in pins. The error names the
// changed, missing, extra and linked files. No result is cached.
func Verify(ctx context.Context, dir string) (Runtime, error) {
	pkg, err := Pinned()
	if err != nil {
		return Runtime{}, err
	}
	return pkg.verify(ctx, dir)
}

// Locate returns what Verify would. It reads nothing, so the tree may not be fit to run.
func Locate(dir string) (Runtime, error) {
	pkg, err := Pinned()
	if err != nil {
		return Runtime{}, err
	}
	return pkg.locate(dir)
}

// Present reports whether dir holds a tree and the pinned manifest. It reads
// none of the tree, so it says nothing about whether the tree is fit to run.
func Present(dir string) bool {
	pkg, err := Pinned()
	if err != nil {
		return false
	}
	_, manifestErr := pkg.read(dir)
	_, treeErr := os.Lstat(filepath.Join(dir, TreeName))
	return manifestErr == nil && treeErr == nil
}

// Write records the tree under dir in a new manifest. It refuses a tree that is
// not the pinned one. The same tree always gives the same bytes.
func (p Package) Write(dir string) error {
	newest := slices.Max(slices.Collect(maps.Keys(p.listings)))
	entries, err := newest.describe(filepath.Join(dir, TreeName))
	if err != nil {
		return err
	}
	if got := treeDigest(entries); got != p.listings[newest] {
		return fmt.Errorf("the tree in %s is not %s: its digest is %s, want %s", dir, p.Spec(), got, p.listings[newest])
	}
	doc := document{newest, SDKVersion, RuntimeVersion, p.ArchiveSHA512, entries}
	text, err := json.Marshal(doc, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, FileName), append(text, '\n'), 0o644)
}

func (p Package) locate(dir string) (Runtime, error) {
	root, err := filepath.Abs(filepath.Join(dir, TreeName))
	return Runtime{Root: root, Launcher: filepath.Join(root, "prebuilds", p.Platform, "copilot-runtime")}, err
}

func (p Package) verify(ctx context.Context, dir string) (Runtime, error) {
	tree, err := p.locate(dir)
	if err != nil {
		return Runtime{}, err
	}
	want, err := p.read(filepath.Dir(tree.Root))
	if err != nil {
		return Runtime{}, err
	}
	if err := want.FormatVersion.compareTree(ctx, tree.Root, want.Entries); err != nil {
		return Runtime{}, fmt.Errorf("%s: %w", tree.Root, err)
	}
	return tree, nil
}

// read returns the entries of the manifest in dir, if it matches the pins.
func (p Package) read(dir string) (*document, error) {
	path := filepath.Join(dir, FileName)
	file, err := open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrNotInstalled, path)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	var doc document
	if err := json.UnmarshalRead(io.LimitReader(file, maxManifestBytes), &doc, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	listing, known := p.listings[doc.FormatVersion]
	if !known {
		return nil, fmt.Errorf("%s: this build does not know its formatVersion, %d", path, doc.FormatVersion)
	}
	for _, pin := range []struct{ name, got, want string }{
		{"sdkVersion", doc.SDKVersion, SDKVersion},
		{"runtimeVersion", doc.RuntimeVersion, RuntimeVersion},
		{"archiveSha512", doc.ArchiveSHA512, p.ArchiveSHA512},
		{"the digest of its entries", treeDigest(doc.Entries), listing},
	} {
		if pin.got != pin.want {
			return nil, fmt.Errorf("%s: %s is %q, but this build pins %q", path, pin.name, pin.got, pin.want)
		}
	}
	return &doc, nil
}

func treeDigest(entries []entry) string {
	var text []byte
	for _, e := range entries {
		text = fmt.Appendf(text, "%q %q %d %q\n", e.Path, e.Kind, e.Bytes, e.Digest)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}
