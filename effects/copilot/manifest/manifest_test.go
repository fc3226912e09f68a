package manifest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// pin returns a package whose pinned tree is the one under dir, and writes its manifest.
func pin(t *testing.T, dir string, f format) Package {
	t.Helper()
	entries, err := f.describe(filepath.Join(dir, TreeName))
	must.OK(t, err)
	pkg := Package{Platform: "linux-x64", ArchiveSHA512: "00", listings: map[format]string{f: treeDigest(entries)}}
	must.OK(t, pkg.Write(dir))
	return pkg
}

// small makes a little runtime, and moves the test into its tree.
func small(t *testing.T) (Package, string) {
	t.Helper()
	dir := t.TempDir()
	must.OK(t, os.MkdirAll(filepath.Join(dir, TreeName, "bin"), 0o755))
	t.Chdir(filepath.Join(dir, TreeName))
	must.OK(t, os.WriteFile("bin/tool", []byte("tool"), 0o755))
	must.OK(t, os.WriteFile("empty", nil, 0o644))
	must.OK(t, os.WriteFile("large", make([]byte, 2*chunkBytes+1), 0o644))
	return pin(t, dir, withBLAKE3), dir
}

func flip(offset int64) error {
	file, err := os.OpenFile("large", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte{1}, offset)
	return errors.Join(err, file.Close())
}

func relink(name string) error {
	moved, err := filepath.Abs("../moved")
	return errors.Join(err, os.Rename(name, moved), os.Symlink(moved, name))
}

func editManifest(old, with string) error {
	text, err := os.ReadFile("../" + FileName)
	return errors.Join(err, os.WriteFile("../"+FileName, []byte(strings.Replace(string(text), old, with, 1)), 0o644))
}

func TestVerifyNamesEachFault(t *testing.T) {
	for name, tc := range map[string]struct {
		want   string
		damage func() error
	}{
		"first byte":  {`"large" is changed`, func() error { return flip(0) }},
		"chunk's end": {`"large" is changed`, func() error { return flip(2*chunkBytes - 1) }},
		"last byte":   {`"large" is changed`, func() error { return flip(2 * chunkBytes) }},
		"terabyte":    {`"large" is changed`, func() error { return os.Truncate("large", 1<<40) }},
		"mode":        {`"bin/tool" is changed from executable to file`, func() error { return os.Chmod("bin/tool", 0o644) }},
		"fifo":        {`"empty" is changed`, func() error { return errors.Join(os.Remove("empty"), syscall.Mkfifo("empty", 0o644)) }},
		"missing":     {`"bin/tool" is missing`, func() error { return os.Remove("bin/tool") }},
		"extra":       {`"bin/.x" is extra`, func() error { return os.WriteFile("bin/.x", nil, 0o644) }},
		"linked file": {`"large" is a link`, func() error { return relink("large") }},
		"linked dir":  {`"bin" is a link`, func() error { return relink("bin") }},
		"other pin":   {`runtimeVersion is "1.0.97"`, func() error { return editManifest(RuntimeVersion, "1.0.97") }},
		"no manifest": {ErrNotInstalled.Error(), func() error { return os.Remove("../" + FileName) }},
	} {
		t.Run(name, func(t *testing.T) {
			pkg, dir := small(t)
			_, err := pkg.verify(t.Context(), dir)
			must.OK(t, err)
			must.OK(t, tc.damage())
			if _, err := pkg.verify(t.Context(), dir); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("verify: %v, want %s", err, tc.want)
			}
		})
	}
}

func TestRewritingTheManifestHidesNothing(t *testing.T) {
	pkg, dir := small(t)
	must.OK(t, flip(0))
	if err := pkg.Write(dir); err == nil {
		t.Error("write recorded a tree that is not the pinned one")
	}
	pin(t, dir, withBLAKE3)
	if _, err := pkg.verify(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "digest of its entries") {
		t.Errorf("verify: %v", err)
	}
}

func TestVerifyGivesAbsolutePathsAndCanBeCancelled(t *testing.T) {
	pkg, dir := small(t)
	got, err := pkg.verify(t.Context(), "..")
	must.OK(t, err)
	if want := (Runtime{dir + "/native", dir + "/native/prebuilds/linux-x64/copilot-runtime"}); got != want {
		t.Errorf("verify = %v, want %v", got, want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pkg.verify(ctx, dir); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled verify: %v", err)
	}
}

func TestSDKPinIsTheModulesRequirement(t *testing.T) {
	mod, err := os.ReadFile("../../../go.mod")
	must.OK(t, err)
	if !strings.Contains(string(mod), "github.com/github/copilot-sdk/go v"+SDKVersion) {
		t.Errorf("go.mod does not require SDK %s", SDKVersion)
	}
}

func TestAnInstallOfEitherFormatIsVerified(t *testing.T) {
	newer, dir := small(t)
	both := pin(t, dir, withSHA256)
	_, err := newer.verify(t.Context(), dir)
	must.Contain(t, fmt.Sprint(err), "formatVersion, 1")

	maps.Copy(both.listings, newer.listings)
	must.Value(both.verify(t.Context(), dir))(t)
	must.OK(t, flip(chunkBytes))
	_, err = both.verify(t.Context(), dir)
	must.Contain(t, fmt.Sprint(err), `"large" is changed`)

	must.OK(t, editManifest(`"formatVersion": 1`, `"formatVersion": 2`))
	_, err = both.verify(t.Context(), dir)
	must.Contain(t, fmt.Sprint(err), "the digest of its entries")
}
