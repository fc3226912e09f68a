package checkpoint

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
)

var errNoGit = errors.New("git is not installed, or only where tools could change it")

// site is where a host worked, for the processes that come after it.
type site struct {
	Workspace string
	// Subfolder is its path in a repository that holds more.
	Subfolder string
	// Git is a program that tools cannot change.
	Git string
	// Variables are those by which git finds the person's settings.
	Variables map[string]string
}

func newSite(workspace string, writable []string) (site, error) {
	unsafe := []string{workspace}
	for _, dir := range writable {
		if resolved, _, err := files.Resolve(dir); err == nil && dir != "" {
			unsafe = append(unsafe, resolved)
		}
	}
	at := site{workspace, pathInRepository(workspace), gitdir.FindGit(unsafe), gitdir.Variables()}
	if at.Git == "" {
		return at, errNoGit
	}
	return at, nil
}

// git runs the program in one repository.
type git struct {
	program string
	env     []string
}

// packing is for speed: contents are streamed into one pack, and never compared with each other.
var packing = []string{"-c", "core.compression=1", "-c", "core.bigFileThreshold=8m", "-c", "fastimport.unpackLimit=0"}

// repository is the store's own, where none of the person's settings apply.
func (s Store) repository(at site) git {
	if _, err := os.Stat(at.Git); err != nil { // It has moved since.
		at.Git = gitdir.FindGit([]string{at.Workspace})
	}
	return git{at.Git, []string{
		"GIT_DIR=" + s.path(repositoryName), "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "LC_ALL=C",
		"MALLOC_TRIM_THRESHOLD_=4000000", // Otherwise glibc gives zlib's buffers back to the kernel after each object.
	}}
}

// create makes what a store lacks. An empty repository is only these folders and HEAD.
func (s Store) create() error {
	if _, err := os.Stat(s.path(keptName)); err == nil {
		return nil
	}
	head := s.path(repositoryName, "HEAD")
	if err := cmp.Or(s.checkFormat(), os.MkdirAll(s.packs(), 0o700)); err != nil {
		return err
	}
	return cmp.Or(
		os.MkdirAll(s.path(repositoryName, "refs"), 0o700), os.WriteFile(head, []byte("ref: refs/heads/main\n"), 0o600),
		flush(head, filepath.Dir(s.packs()), filepath.Dir(head)),
		os.Mkdir(s.path(keptName), 0o700), flush(s.path(), string(s), filepath.Dir(string(s))))
}

func (s Store) packs() string { return s.path(repositoryName, "objects", "pack") }

func (g git) with(env ...string) git { return git{g.program, slices.Concat(g.env, env)} }

func (g git) run(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	if g.program == "" {
		return errNoGit
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, g.program, args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", g.env, stdin, stdout, &complaint
	if err := cmd.Run(); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("git: %w: %.300q", err, bytes.TrimSpace(complaint.Bytes())))
	}
	return nil
}

func (g git) output(ctx context.Context, input string, args ...string) (string, error) {
	var out strings.Builder
	err := g.run(ctx, strings.NewReader(input), &out, args...)
	return out.String(), err
}

// objectHash gives Git's name to a content of this size.
func objectHash(size int64) hash.Hash {
	h := sha1.New()
	fmt.Fprintf(h, "blob %d\x00", size)
	return h
}

// importer writes contents to git fast-import.
type importer struct {
	stream *bufio.Writer
	buffer []byte
}

// importing stores all that feed adds, and returns once that is durable.
func (s Store) importing(ctx context.Context, at site, feed func(importer) error) error {
	input, stream, err := os.Pipe()
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() {
		defer input.Close()
		ended <- s.repository(at).run(ctx, input, nil, append(slices.Clone(packing), "fast-import", "--quiet", "--depth=0")...)
	}()
	buffered := bufio.NewWriterSize(stream, 64<<10)
	err = errors.Join(feed(importer{buffered, make([]byte, 64<<10)}), buffered.Flush(), stream.Close())
	if err = cmp.Or(<-ended, err); err == nil {
		return flush(s.packs())
	}
	left, _ := os.ReadDir(s.packs()) // They may be what fills the disk.
	for _, entry := range left {
		if strings.HasPrefix(entry.Name(), "tmp_") {
			err = errors.Join(err, os.Remove(filepath.Join(s.packs(), entry.Name())))
		}
	}
	return err
}

// add returns the name of the first size bytes of content, or "" if there are fewer.
func (i importer) add(content io.Reader, size int64) (object string, _ error) {
	fmt.Fprintf(i.stream, "blob\ndata %d\n", size)
	sum := objectHash(size)
	copied, err := io.CopyBuffer(io.MultiWriter(i.stream, sum), io.LimitReader(content, size), i.buffer)
	if err == nil && copied == size {
		return hex.EncodeToString(sum.Sum(nil)), nil
	}
	for ; err == nil && copied < size; copied++ { // Git still waits for the rest.
		err = i.stream.WriteByte(0)
	}
	return "", err
}

// exporting calls use with the content of each state in turn. Reading one fails at its end if it is damaged.
func (g git) exporting(ctx context.Context, states []state, use func(int, io.Reader) error) error {
	var names strings.Builder
	for _, s := range states {
		names.WriteString(s.Object + "\n")
	}
	output, stream := io.Pipe()
	defer output.Close()
	go func() {
		stream.CloseWithError(g.run(ctx, strings.NewReader(names.String()), stream, append(slices.Clone(packing), "cat-file", "--batch", "--buffer")...))
	}()
	buffered := bufio.NewReaderSize(output, 64<<10)
	for i, s := range states {
		header, err := buffered.ReadString('\n')
		if err != nil {
			return err
		}
		if header != fmt.Sprintf("%s blob %d\n", s.Object, s.Size) {
			return errDamaged
		}
		if err := use(i, &verified{io.LimitReader(buffered, s.Size), objectHash(s.Size), s.Object}); err != nil {
			return err
		}
		if _, err := buffered.Discard(len("\n")); err != nil {
			return err
		}
	}
	return nil
}

var errDamaged = errors.New("a content is damaged or missing in the store")

type verified struct {
	content io.Reader
	sum     hash.Hash
	object  string
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	v.sum.Write(p[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(v.sum.Sum(nil)) != v.object {
		err = errDamaged
	}
	return n, err
}
