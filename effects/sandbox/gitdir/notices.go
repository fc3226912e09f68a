package gitdir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxNamed bounds how many names one notice gives, and maxNotices their number.
const maxNamed, maxNotices = 8, 20

// maxShelvedBytes bounds the copies that one review keeps of what it refuses.
const maxShelvedBytes = 256 << 20

// notices collects what the person should be told, and keeps a copy of what is
// refused: in an exposed site, it may be the person's own work.
type notices struct {
	// shelf is the directory for the copies.
	shelf        string
	shelvedBytes int64
	refused      []string
	lines        []string
}

func (n *notices) add(format string, args ...any) {
	if line := "Git: " + fmt.Sprintf(format, args...); len(n.lines) < maxNotices && !slices.Contains(n.lines, line) {
		n.lines = append(n.lines, line)
	}
}

// refuse notes a refused change to a file of a site in dir, and copies what from has.
func (n *notices) refuse(from tree, dir, path string) {
	n.refused = append(n.refused, fmt.Sprintf("%q", filepath.Join(dir, path)))
	info, err := from.Lstat(path)
	if err != nil || info.IsDir() || n.shelvedBytes+info.Size() > maxShelvedBytes {
		return
	}
	n.shelvedBytes += info.Size()
	// A full disk must not keep a hook in its place, so failures are passed over.
	// The suffix keeps the copies from being a repository themselves.
	shelved := filepath.Join(n.shelf, dir, path) + ".refused"
	_ = os.MkdirAll(filepath.Dir(shelved), 0o700)
	if target, err := from.Readlink(path); err == nil {
		_ = os.WriteFile(shelved, []byte(target), 0o600)
	} else if file, _, err := from.open(path); err == nil {
		defer file.Close()
		if shelf, err := openTree(shelved); err == nil {
			defer shelf.Close()
			_ = shelf.create(shelf.name, file, fs.FileMode(0o600))
		}
	}
}

// remove refuses and removes a file or link that lies in no site.
func (n *notices) remove(path string) error {
	unlock(filepath.Dir(path))
	t, err := openTree(path)
	if err != nil {
		return err
	}
	defer t.Close()
	n.refuse(t, filepath.Dir(path), t.name)
	return t.write(t.name, nil)
}

func (n *notices) take() []string {
	if len(n.refused) > 0 {
		slices.Sort(n.refused)
		names := slices.Compact(n.refused)
		if len(names) > maxNamed {
			names = append(names[:maxNamed], fmt.Sprint(len(names)-maxNamed, " more"))
		}
		line := "Git: refused changes that could run a program or damage history, in " + strings.Join(names, ", ") + "."
		if exists(n.shelf) {
			line += " What was written is kept in " + n.shelf + "."
		}
		n.lines = append(n.lines, line)
	}
	lines := n.lines
	*n = notices{}
	return lines
}
