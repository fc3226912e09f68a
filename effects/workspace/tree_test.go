package workspace_test

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agenthost/agenthost/effects/workspace"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func record(kind byte, path, payload string) string {
	b := append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(path))), path...)
	return string(append(binary.BigEndian.AppendUint32(b, uint32(len(payload))), payload...))
}

func digest(content string) string {
	sum := sha256.Sum256([]byte(content))
	return string(sum[:])
}

func wantHash(t *testing.T, dir string, records ...string) {
	t.Helper()
	got, err := workspace.Hash(t.Context(), dir)
	must.OK(t, err)
	if want := hex.EncodeToString([]byte(digest(strings.Join(records, "")))); got != want {
		t.Errorf("Hash = %s, want %s", got, want)
	}
}

func TestEmptyTreeHasThePublishedHash(t *testing.T) {
	got, err := workspace.Hash(t.Context(), t.TempDir())
	if got != "f4683ebb89991faab25854e75527bc030831e7d394f8f558b5fd1e73babafc80" {
		t.Errorf("Hash = %s, %v", got, err)
	}
}

func TestHashRecordsEveryKindInOrder(t *testing.T) {
	dir := t.TempDir()
	large := strings.Repeat("0123456789", 30_000)
	for name, content := range map[string]string{".git/HEAD": "", "a/b": large, "a.txt": "x", "\uFFFD": "1", "😀": "2", "\xff\n": "3"} {
		write(t, dir, name, content)
	}
	must.OK(t, os.Symlink("..", filepath.Join(dir, "link")))
	must.OK(t, unix.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	wantHash(t, dir,
		record(1, ".", ""), record(1, ".git", ""), record(2, ".git/HEAD", digest("")),
		record(1, "a", ""), record(2, "a/b", digest(large)), record(2, "a.txt", digest("x")),
		record(3, "link", ".."), record(128, "pipe", ""),
		record(2, "😀", digest("2")), record(2, "\xff\n", digest("3")), record(2, "\uFFFD", digest("1")))
}

func openDescriptors(t *testing.T) int {
	t.Helper()
	fds, err := os.ReadDir("/proc/self/fd")
	must.OK(t, err)
	return len(fds)
}

func TestLongWalkKeepsItsOrderAndClosesEverything(t *testing.T) {
	dir := t.TempDir()
	records := []string{record(1, ".", "")}
	for i := range 400 {
		sub := fmt.Sprintf("%04d", i)
		write(t, dir, sub+"/d/f", sub)
		records = append(records, record(1, sub, ""), record(1, sub+"/d", ""), record(2, sub+"/d/f", digest(sub)))
	}
	before := openDescriptors(t)
	wantHash(t, dir, records...)

	must.OK(t, os.Truncate(filepath.Join(dir, "0200/d/f"), 1<<40))
	if _, err := workspace.Hash(t.Context(), dir); !errors.Is(err, workspace.ErrLimit) || !strings.Contains(err.Error(), "0200/d/f") {
		t.Errorf("Hash with a sparse terabyte: %v", err)
	}
	if after := openDescriptors(t); after != before {
		t.Errorf("%d descriptors are open, were %d", after, before)
	}
}

func TestHashRefusals(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	must.OK(t, os.Symlink(t.TempDir(), link))
	for _, dir := range []string{link, link + "/"} {
		if _, err := workspace.Flush(t.Context(), dir); !errors.Is(err, workspace.ErrLink) {
			t.Errorf("Flush(%s): %v", dir, err)
		}
	}
	deep := t.TempDir()
	write(t, deep, strings.Repeat("d/", 1025)+"f", "")
	if _, err := workspace.Hash(t.Context(), deep); !errors.Is(err, workspace.ErrLimit) {
		t.Errorf("Hash of a deep tree: %.100v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := workspace.Hash(ctx, t.TempDir()); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled Hash: %v", err)
	}
}

func openMount(t *testing.T, dir string) *workspace.Dir {
	t.Helper()
	root, err := workspace.OpenMount(dir)
	must.OK(t, err)
	t.Cleanup(root.Close)
	return root
}

func TestCopyRefusals(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a/five", "12345")
	must.OK(t, os.Symlink("a", filepath.Join(dir, "dirlink")))
	must.OK(t, os.Symlink("nowhere", filepath.Join(dir, "dangling")))
	must.OK(t, unix.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for rel, want := range map[string]error{
		"a/five": workspace.ErrLimit, "dirlink/five": workspace.ErrLink, "dangling": workspace.ErrLink,
		"pipe": workspace.ErrNotRegular, "pipe/x": unix.ENOTDIR, "a": workspace.ErrNotRegular,
		"a/../a/five": unix.EINVAL, "a/none": fs.ErrNotExist, "none/none": fs.ErrNotExist,
	} {
		if _, err := openMount(t, dir).Copy(t.Context(), io.Discard, rel, 4); !errors.Is(err, want) {
			t.Errorf("Copy(%s): %v, want %v", rel, err, want)
		}
	}
}

// midRead changes the tree while its reader is between two reads.
type midRead struct{ change func() error }

func (m *midRead) Write(p []byte) (int, error) {
	change := m.change
	m.change = func() error { return nil }
	return len(p), change()
}

func TestCopyNoticesChanges(t *testing.T) {
	content := strings.Repeat("x", 1<<20)
	for name, change := range map[string]func(file, twin string) error{
		"swapped":   func(file, twin string) error { return os.Rename(twin, file) },
		"removed":   func(file, _ string) error { return os.Remove(file) },
		"truncated": func(file, _ string) error { return os.Truncate(file, 1) },
		"grown":     func(file, _ string) error { return os.Truncate(file, 2<<20) },
		"chmod":     func(file, _ string) error { return os.Chmod(file, 0o755) },
		"touched":   func(file, _ string) error { return unix.Utimes(file, make([]unix.Timeval, 2)) },
		"parent moved": func(file, twin string) error {
			return os.Rename(filepath.Dir(file), twin+".moved")
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			file, twin := write(t, dir, "a/file", content), write(t, t.TempDir(), "twin", content)
			_, err := openMount(t, dir).Copy(t.Context(), &midRead{func() error { return change(file, twin) }}, "a/file", 4<<20)
			if !errors.Is(err, workspace.ErrChanged) {
				t.Errorf("Copy: %v", err)
			}
		})
	}
}

func TestWalkNoticesAChangedDirectory(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a/file", "")
	err := openMount(t, dir).Walk(t.Context(), workspace.Scope{MaxEntries: 9}, func(workspace.Entry) error {
		return os.Chmod(filepath.Join(dir, "a"), 0o700)
	})
	if !errors.Is(err, workspace.ErrChanged) {
		t.Errorf("Walk: %v", err)
	}
}

func TestReadsStayOnTheMount(t *testing.T) {
	// Making a mount takes privilege, but every Linux system has this one.
	err := openMount(t, "/").Within("proc", func(*workspace.Dir) error { return nil })
	if !errors.Is(err, workspace.ErrOtherMount) {
		t.Errorf("Within: %v", err)
	}
}
