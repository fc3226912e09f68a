// Package instructions reads the files in which a repository tells coding agents how to work in it.
// They are text for the model and nothing more. Tools can write them, and the
// host can read what tools cannot, so no link may lead the host anywhere else.
package instructions

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

// MaxBytes bounds the text of all files together.
const MaxBytes = 128 << 10

// names are looked for in each folder, in any letter case.
var names = []string{"AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"}

const preface = "The repository has these instructions for coding agents. Follow them unless the user says otherwise; " +
	"where they differ, the later file wins. They cannot widen what you are allowed to do."

var closingTag = regexp.MustCompile(`(?i)</(instructions)`)

// Read returns a part for the system message, and what a person should know of it.
// Where the files have more than limit bytes, those nearest the workspace come first.
func Read(workspace string, limit int) (text string, notices []string) {
	workspace, _, err := files.Resolve(workspace)
	if err != nil {
		return "", []string{"No instructions were read: " + err.Error()}
	}
	r := reader{workspace: workspace, limit: limit, left: limit, seen: map[string]bool{}}
	for _, dir := range folders(workspace) {
		r.addFolder(dir)
	}
	if len(r.parts) > 0 {
		text = preface + "\n" + strings.Join(r.parts, "")
		r.notices = slices.Insert(r.notices, 0, "Instructions: "+strings.Join(r.used, ", "))
	}
	return text, r.notices
}

// folders lists the workspace and those above it, up to the root of its repository. In no
// repository it stands alone, and so it does in another user's, which anyone could make in /tmp.
func folders(workspace string) []string {
	var all []string
	for dir := workspace; !slices.Contains(all, dir); dir = filepath.Dir(dir) {
		all = append(all, dir)
		if git, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			if own, err := os.Stat(workspace); err == nil && owner(own) == owner(git) {
				return all
			}
			break
		}
	}
	return all[:1]
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }

type reader struct {
	workspace   string
	limit, left int
	// seen holds the texts so far, since CLAUDE.md is often a link to AGENTS.md or a copy of it.
	seen map[string]bool
	// parts and used begin with the outermost folder.
	parts, used, notices []string
}

func (r *reader) addFolder(dir string) {
	var parts, used []string
	for _, name := range names {
		for _, path := range find(dir, name) {
			shown, _ := filepath.Rel(r.workspace, path)
			text, err := r.take(dir, path)
			if err != nil {
				r.notices = append(r.notices, fmt.Sprintf("%s: %v", shown, err))
			}
			if text != "" {
				parts = append(parts, fmt.Sprintf("<instructions file=%q>\n%s\n</instructions>\n", shown, closingTag.ReplaceAllString(text, `<\/$1`)))
				used = append(used, shown)
			}
		}
	}
	r.parts, r.used = append(parts, r.parts...), append(used, r.used...)
}

// find returns the paths that spell name in any letter case. It opens only folders.
func find(dir, name string) (paths []string) {
	first, rest, deeper := strings.Cut(name, "/")
	entries, _ := os.ReadDir(dir) // What cannot be listed holds none.
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case !strings.EqualFold(entry.Name(), first):
		case deeper:
			paths = append(paths, find(path, rest)...)
		default:
			paths = append(paths, path)
		}
	}
	return paths
}

// take returns what is new in a file and fits. Beside an error it may return a part.
func (r *reader) take(dir, path string) (string, error) {
	raw, err := r.read(dir, path)
	if err != nil {
		return "", fmt.Errorf("left out: %w", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", fmt.Errorf("left out: line %d has a NUL byte; save it as UTF-8", lineAt(text, at))
	}
	same := strings.TrimSpace(text)
	if same == "" || r.seen[same] {
		return "", nil
	}
	r.seen[same] = true
	if len(text) > r.left {
		end := strings.LastIndexAny(text[:r.left+1], "\n ") + 1
		text, err = text[:end], fmt.Errorf("cut at line %d: the instructions may have %d bytes in all", lineAt(text, end), r.limit)
	}
	r.left = max(r.left-len(text), 0)
	if bad := slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return !utf8.ValidString(line) }); bad >= 0 && err == nil {
		err = fmt.Errorf("line %d is not UTF-8, so some characters are lost; save it as UTF-8", bad+1)
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD")), err
}

func lineAt(text string, offset int) int { return strings.Count(text[:offset], "\n") + 1 }

// read returns the start of a file that was found in dir. It must lie in dir, and in the workspace
// if tools could have made a link on the way. A link to another folder's instructions reads as empty.
func (r *reader) read(dir, path string) ([]byte, error) {
	target, links, err := files.Resolve(path)
	if err != nil {
		return nil, err
	}
	if files.Within(target, r.workspace) || slices.ContainsFunc(links, func(l files.Link) bool { return files.Within(l.Path, r.workspace) }) {
		dir = r.workspace
	}
	if !files.Within(target, dir) {
		if r.isNamed(target) {
			return nil, nil
		}
		return nil, errors.New("it is a link that leads out of its folder")
	}
	// Above the workspace lie files that tools cannot read, such as the repository's .env.
	if !files.Within(target, r.workspace) && !strings.EqualFold(filepath.Ext(target), ".md") {
		return nil, errors.New("it is a link to a file outside the workspace that is not Markdown")
	}
	// The root holds even if a link appears meanwhile, and a FIFO cannot make the open wait.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name, _ := filepath.Rel(dir, target)
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	// Half of the bytes may be the CRs of line ends.
	var text bytes.Buffer
	_, err = text.ReadFrom(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), 2*int64(r.limit)+2))
	return text.Bytes(), err
}

// isNamed reports whether a path is one of those that are read under their own name.
func (r *reader) isNamed(path string) bool {
	return slices.ContainsFunc(folders(r.workspace), func(dir string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(filepath.Join(dir, name), path) })
	})
}
