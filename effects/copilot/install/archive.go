package install

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
)

const progressInterval = 2 * time.Second

// fetch downloads the package into dir and returns the tarball's path. npm does
// the download, so the user's registry, proxy and credentials all apply.
func fetch(ctx context.Context, pkg manifest.Package, dir string, progress io.Writer) (string, error) {
	// With --prefix, npm takes no settings from a project around dir.
	npm := exec.CommandContext(ctx, "npm", "pack", pkg.Spec(),
		"--prefix", ".", "--pack-destination", ".", "--ignore-scripts", "--prefer-offline", "--loglevel", "error")
	var complaint bytes.Buffer
	npm.Dir, npm.Stderr, npm.WaitDelay = dir, &complaint, time.Second
	if err := npm.Start(); err != nil {
		return "", fmt.Errorf("npm is needed to fetch %s: %w", pkg.Spec(), err)
	}
	say(progress, "Fetching %s (%d MB) with npm", pkg.Spec(), pkg.ArchiveBytes/1e6)
	if err := wait(npm, progress); err != nil {
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		return "", fmt.Errorf("npm pack %s: %w\n%s", pkg.Spec(), err, bytes.TrimSpace(complaint.Bytes()))
	}
	name := strings.NewReplacer("/", "-", "@", "-").Replace(strings.TrimPrefix(pkg.Spec(), "@"))
	return filepath.Join(dir, name+".tgz"), nil
}

// wait reports the time spent until npm ends; npm tells nobody how far it is.
func wait(npm *exec.Cmd, progress io.Writer) error {
	done := make(chan error, 1)
	go func() { done <- npm.Wait() }()
	for spent := progressInterval; ; spent += progressInterval {
		select {
		case err := <-done:
			return err
		case <-time.After(progressInterval):
			say(progress, "  still fetching (%s)", spent)
		}
	}
}

// unpack extracts the tarball into a new directory, if it is the pinned one.
// Nothing of the tarball is parsed before its digest has matched.
func unpack(ctx context.Context, archive string, pkg manifest.Package, dest string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	hash := sha512.New()
	if _, err := io.Copy(hash, io.LimitReader(file, pkg.ArchiveBytes+1)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != pkg.ArchiveSHA512 {
		return fmt.Errorf("%s failed its integrity check: its SHA-512 is %s, want %s", pkg.Spec(), got, pkg.ArchiveSHA512)
	}
	unzipped, err := gzip.NewReader(io.NewSectionReader(file, 0, pkg.ArchiveBytes))
	if err != nil {
		return err
	}
	if err := os.Mkdir(dest, 0o755); err != nil {
		return err
	}
	return extract(ctx, tar.NewReader(unzipped), dest)
}

func extract(ctx context.Context, archive *tar.Reader, dest string) error {
	root, err := os.OpenRoot(dest)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for ctx.Err() == nil {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := extractFile(root, header, archive); err != nil {
			return fmt.Errorf("unpack %q: %w", header.Name, err)
		}
	}
	return context.Cause(ctx)
}

func extractFile(root *os.Root, header *tar.Header, content io.Reader) error {
	name, inside := strings.CutPrefix(header.Name, "package/")
	if !inside || header.Typeflag != tar.TypeReg {
		return errors.New("not a regular file of the package")
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode()&0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
