package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

// Home is the folder that --dir names, or a workspace's own. It is the state folder of
// its first conversation, and has those of the others in a folder below it.
type Home Dir

const (
	othersDir = "conversations"
	// gitDir is shared by the conversations of a home, so that their turns know of each other.
	gitDir   = "git-copies"
	idLength = 8
)

var validID = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f]{%d}$`, idLength))

// Conversation is a state folder, which need not exist yet, and what is recorded of it.
type Conversation struct {
	Record
	Home Home
	Dir  Dir
	// Unreadable is why the record cannot be used, if so. Such a conversation can be listed, read and deleted.
	Unreadable error
}

// New returns a conversation that has yet to be started.
func (h Home) New() Conversation { return h.other(newID()) }

func newID() string { return uuid.NewString()[:idLength] }

func (h Home) other(id string) Conversation {
	c := h.read(Dir(filepath.Join(string(h), othersDir, id)))
	c.ID = id
	return c
}

func (h Home) first() Conversation {
	c := h.read(Dir(h))
	switch {
	case c.ID != "":
	case !c.Dir.isUsed():
		c.ID = newID()
	default: // The first release kept no record.
		c.ID = string(wire.HashText(string(h)))[:idLength]
		if log, err := os.Stat(c.Dir.HostLog()); err == nil && c.Used.IsZero() {
			c.Used = log.ModTime()
		}
	}
	return c
}

// Conversations lists those of the home, the one that was used last first.
func (h Home) Conversations() ([]Conversation, error) {
	entries, err := os.ReadDir(Dir(h).File(othersDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the state folder: %w", err)
	}
	all := []Conversation{h.first()}
	for _, entry := range entries {
		if entry.IsDir() && validID.MatchString(entry.Name()) {
			all = append(all, h.other(entry.Name()))
		}
	}
	all = slices.DeleteFunc(all, func(c Conversation) bool { return !c.Dir.isUsed() })
	slices.SortStableFunc(all, func(a, b Conversation) int { return b.Used.Compare(a.Used) })
	return all, nil
}

// Latest returns the conversation that was used last, or else the first, which has yet to be started.
// With running, it prefers one on which a stack runs.
func (h Home) Latest(running bool) (Conversation, error) {
	all, err := h.Conversations()
	if len(all) == 0 {
		return h.first(), err
	}
	return all[max(0, slices.IndexFunc(all, func(c Conversation) bool { return !running || c.Dir.IsRunning() }))], nil
}

// Find returns the conversation with an ID.
func (h Home) Find(id string) (Conversation, error) {
	c := h.first()
	if id = strings.ToLower(id); c.ID != id && validID.MatchString(id) {
		c = h.other(id)
	}
	if c.ID != id || !c.Dir.isUsed() {
		return Conversation{}, fmt.Errorf("%s has no conversation %.40q; `agentctl sessions` lists those of a workspace or a --dir", h, id)
	}
	return c, nil
}

// gitDir is where hosts keep their copies of repositories.
func (h Home) gitDir() string { return h.common("git", gitDir) }

// common returns an entry that all workspaces share by default. Under --dir it is the home's own.
func (h Home) common(shared, own string) string {
	if root, err := stateRoot(); err == nil {
		if root, _, err = files.Resolve(root); err == nil && files.Within(string(h), root) {
			return filepath.Join(root, shared)
		}
	}
	return Dir(h).File(own)
}

// isUsed reports whether a stack has ever had the folder.
func (d Dir) isUsed() bool {
	return exists(d.File(recordFile)) || exists(d.File(lockFile)) && exists(d.HostLog()) || exists(filepath.Join(d.owners(), "owners.db"))
}

// IsRunning reports whether a stack serves on the folder. A command that only reads it is none.
func (d Dir) IsRunning() bool {
	if !exists(d.File(ControlFile)) {
		return false
	}
	lock := flock.New(d.File(lockFile))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Delete removes a conversation for good, or fails with [ErrInUse]. Whatever else the home holds stays.
func (c Conversation) Delete(ctx context.Context) error {
	unlock, err := c.Dir.lock(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = unlock() }() // Its file is gone.
	// What makes it a conversation goes last, so that a delete that was cut short can be repeated.
	for _, name := range slices.Concat(ownEntries, []string{ownersDir, hostLogFile, recordFile, lockFile}) {
		if name == devFile && servesAnother(c.Dir.DevFile(), c.Dir) {
			continue
		}
		if err := files.RemoveTree(c.Dir.File(name)); err != nil {
			return err
		}
	}
	if c.Dir != Dir(c.Home) {
		err = files.RemoveTree(string(c.Dir))
	}
	// Only an empty folder can be removed, so this tells whether any other conversation is left.
	if gone := os.Remove(Dir(c.Home).File(othersDir)); (gone == nil || errors.Is(gone, fs.ErrNotExist)) && !exists(Dir(c.Home).File(lockFile)) {
		for _, name := range sharedEntries {
			err = cmp.Or(err, files.RemoveTree(Dir(c.Home).File(name)))
		}
	}
	return err
}

// LinkDevFile lets clients find this conversation's [Dir.DevFile] in its home too, unless another is there.
func (s *Stack) LinkDevFile() (unlink func()) {
	link := Dir(s.Home).DevFile()
	if link == s.Dir.DevFile() || servesAnother(link, s.Dir) {
		return func() {}
	}
	// The file itself is published either way, and dev prints its path.
	_ = os.Remove(link)
	_ = os.Symlink(s.Dir.DevFile(), link)
	return func() {
		if target, _ := os.Readlink(link); target == s.Dir.DevFile() {
			_ = os.Remove(link)
		}
	}
}

// servesAnother reports whether a path leads to the dev file of a running stack other than own's.
func servesAnother(path string, own Dir) bool {
	target, err := filepath.EvalSymlinks(path)
	dir := Dir(filepath.Dir(target))
	return err == nil && dir != own && dir.IsRunning()
}
