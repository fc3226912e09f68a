package checkpoint

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/agenthost/agenthost/effects/sandbox/gitdir"
)

const (
	gitName, ignoreName = ".git", ".gitignore"
	// maxIgnoreBytes bounds an ignore file. A longer one ignores nothing.
	maxIgnoreBytes = 1 << 20
	// askLimit bounds the questions to one of the workspace's repositories.
	askLimit = 20 * time.Second
)

// scope says what Git ignores in one folder.
type scope struct {
	// prefix leads to the folder from the top of its repository, and ends with a slash unless it is "".
	prefix string
	rules  rules
	// tracked are the repository's files in the folder and below, in order, from its top.
	tracked []string
	// unlisted says why git did not name them, if there is a repository.
	unlisted error
	// ignored is set in an ignored folder, which is entered for the sake of some files in it.
	ignored bool
}

// pathInRepository leads to a workspace from the top of the repository that it is a subfolder of, or is "".
func pathInRepository(workspace string) string {
	for top := workspace; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, gitName)); err == nil {
			return strings.TrimPrefix(workspace[len(top):], "/")
		} else if top == "/" {
			return ""
		}
	}
}

// outerScope is that of the workspace itself, if it is not the top of a repository.
func (at site) outerScope(ctx context.Context) scope {
	if at.Subfolder != "" {
		dir := filepath.Clean(strings.TrimSuffix(at.Workspace, at.Subfolder))
		in := at.repositoryScope(ctx, dir)
		for name := range strings.SplitSeq(at.Subfolder, "/") {
			in, dir = in.reading(dir).enter(name), filepath.Join(dir, name)
		}
		if !in.ignored { // Otherwise it is no part of that repository, which may hold a whole home.
			return in
		}
	}
	return at.repositoryScope(ctx, at.Workspace)
}

// repositoryScope is that of a repository's top. What git cannot tell, as when there is no repository, stays empty.
func (at site) repositoryScope(ctx context.Context, top string) (in scope) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	// Its settings may be a tool's. These commands could run only a file system monitor, or a partial clone's fetch.
	g := git{at.Git, []string{"GIT_DIR=" + filepath.Join(top, gitName), "GIT_WORK_TREE=" + top, "GIT_ALLOW_PROTOCOL=none"}}
	for name, value := range at.Variables {
		g = g.with(name + "=" + value)
	}
	ask := func(args ...string) (string, error) {
		answer, err := g.output(ctx, "", append([]string{"-C", top, "-c", "core.fsmonitor="}, args...)...)
		return strings.TrimSuffix(answer, "\n"), err
	}
	settings := at.Variables["XDG_CONFIG_HOME"]
	if settings == "" {
		settings = at.Variables["HOME"] + "/.config"
	}
	var personal, local string
	var asking sync.WaitGroup
	asking.Go(func() {
		personal, _ = ask("config", "--path", "--default", settings+"/git/ignore", "--get", "core.excludesFile")
	})
	asking.Go(func() { local, _ = ask("rev-parse", "--git-path", "info/exclude") })
	tracked, err := ask("ls-files", "-z")
	asking.Wait()
	for _, file := range []string{personal, local} {
		if !filepath.IsAbs(file) {
			file = filepath.Join(top, file)
		}
		in.rules = in.rules.and(readRules(file, 0), 0)
	}
	if err != nil && gitdir.IsCheckout(filepath.Join(top, gitName)) {
		in.unlisted = fmt.Errorf("cannot tell ignored files from tracked ones in %s: %w", show(top), err)
	}
	in.tracked = strings.Split(tracked, "\x00")
	in.tracked = in.tracked[:len(in.tracked)-1]
	return in
}

// reading adds the rules of the folder's own file. Like Git, it follows no link to one.
func (in scope) reading(dir string) scope {
	in.rules = in.rules.and(readRules(filepath.Join(dir, ignoreName), syscall.O_NOFOLLOW), len(in.prefix))
	return in
}

func readRules(path string, flags int) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxIgnoreBytes {
		return ""
	}
	file, err := os.OpenFile(path, flags|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxIgnoreBytes)) // With fewer rules, more is recorded.
	return string(text)
}

// enter returns the scope of a subfolder.
func (in scope) enter(name string) scope {
	in.ignored = in.ignored || in.rules.ignore(in.prefix+name, true)
	in.prefix += name + "/"
	first, _ := slices.BinarySearch(in.tracked, in.prefix)
	end, _ := slices.BinarySearch(in.tracked, in.prefix[:len(in.prefix)-1]+string('/'+1))
	in.tracked = in.tracked[first:end]
	return in
}

// tracks reports whether the repository has a file or a submodule by this name.
func (in scope) tracks(name string) bool {
	_, found := slices.BinarySearchFunc(in.tracked, name, func(path, name string) int { return strings.Compare(path[len(in.prefix):], name) })
	return found
}

func (in scope) ignoresFile(name string) bool {
	return !in.tracks(name) && (in.ignored || in.rules.ignore(in.prefix+name, false))
}
