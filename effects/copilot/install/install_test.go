package install

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/agenthost/agenthost/effects/copilot/manifest"
	"github.com/agenthost/agenthost/spec/testing/must"
)

// wrapNPM puts a script in npm's place. $npm is the real one.
func wrapNPM(t *testing.T, script string) {
	t.Helper()
	npm, err := exec.LookPath("npm")
	must.OK(t, err)
	bin := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(bin, "npm"), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	t.Setenv("npm", npm)
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
}

func TestConcurrentRepairsFetchOnce(t *testing.T) {
	dir, calls := t.TempDir(), filepath.Join(t.TempDir(), "calls")
	t.Setenv("calls", calls)
	wrapNPM(t, `echo call >>"$calls"; exec "$npm" "$@"`)
	for _, name := range []string{"native/copilot-sdk/damaged", stageName + "/left over", "neighbour"} {
		must.OK(t, os.MkdirAll(filepath.Join(dir, name), 0o755))
	}
	var group errgroup.Group
	for _, install := range []func(context.Context, string, io.Writer) error{Ensure, Install, Ensure} {
		group.Go(func() error { return install(t.Context(), dir, io.Discard) })
	}
	must.OK(t, group.Wait())
	runtime, err := manifest.Verify(t.Context(), dir)
	must.OK(t, err)
	if got, _ := os.ReadFile(calls); string(got) != "call\n" {
		t.Errorf("npm's calls: %q", got)
	}
	if exists(filepath.Join(dir, stageName)) || !exists(filepath.Join(dir, "neighbour")) {
		t.Error("the stage is left, or the neighbour is gone")
	}

	// Only Install looks for damage, and a failed repair takes nothing away.
	must.OK(t, os.Remove(runtime.Launcher))
	wrapNPM(t, `echo "registry is down" >&2; exit 1`)
	must.OK(t, Ensure(t.Context(), dir, io.Discard))
	if err := Install(t.Context(), dir, io.Discard); err == nil || !strings.Contains(err.Error(), "registry is down") {
		t.Errorf("Install: %v", err)
	}
	if !manifest.Present(dir) {
		t.Error("the failed repair removed the tree")
	}
}

func TestAnotherTarballIsRefused(t *testing.T) {
	wrapNPM(t, `echo other >"$(echo "${2#@}" | tr /@ --).tgz"`)
	dir := t.TempDir()
	if err := Ensure(t.Context(), dir, io.Discard); err == nil || !strings.Contains(err.Error(), "integrity") {
		t.Errorf("Ensure: %v", err)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestSomeoneElsesFolderIsKept(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, os.MkdirAll(filepath.Join(dir, "native/thesis"), 0o755))
	if err := Install(t.Context(), dir, io.Discard); err == nil || !exists(filepath.Join(dir, "native/thesis")) {
		t.Errorf("Install: %v", err)
	}
}

func TestWaitingForTheLockCanBeCancelled(t *testing.T) {
	dir := t.TempDir()
	held, err := lock(t.Context(), dir, io.Discard)
	must.OK(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var progress strings.Builder
	if err := Ensure(ctx, dir, &progress); !errors.Is(err, context.Canceled) || !strings.Contains(progress.String(), "Waiting") {
		t.Errorf("Ensure: %v, after %q", err, &progress)
	}
	must.OK(t, held.Close())
}

func TestExtractTakesOnlyFilesOfThePackage(t *testing.T) {
	for _, header := range []tar.Header{
		{Name: "package/../outside"},
		{Name: "other/file"},
		{Name: "package/link", Typeflag: tar.TypeSymlink, Linkname: ".."},
	} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		must.OK(t, errors.Join(w.WriteHeader(&header), w.Close()))
		if err := extract(t.Context(), tar.NewReader(&archive), t.TempDir()); err == nil {
			t.Errorf("%s was extracted", header.Name)
		}
	}
}

// BenchmarkVerify is here because it needs the real runtime.
func BenchmarkVerify(b *testing.B) {
	dir, err := DefaultDir()
	must.OK(b, err)
	must.OK(b, Ensure(b.Context(), dir, os.Stderr))
	for b.Loop() {
		_, err := manifest.Verify(b.Context(), dir)
		must.OK(b, err)
	}
}
