package checkpoint

import (
	"slices"
	"time"
)

// change is what became of one path.
type change struct {
	Path          string
	Before, After state
	// Doubtful marks what may be the person's: it is newer than the host's death, or was ignored under another name.
	Doubtful bool
	// Unseen marks what was in a folder that the turn made unreadable. After is then only a guess.
	Unseen bool
}

// comparison finds the changes between a turn's two snapshots.
type comparison struct {
	// end is when the turn was last seen alive, or zero if it has only just ended.
	end time.Time
	// omitted is what the first snapshot left out.
	omitted map[identity]bool
	detail
}

func compare(at site, before, after *snapshot, end time.Time) detail {
	c := comparison{end, map[identity]bool{}, detail{Site: at}}
	before.Root.each("", func(_ string, n *node) {
		if n.Omitted != "" {
			c.omitted[n.identity()] = true
		}
	})
	c.folder("", &before.Root, &after.Root, false)
	return c.detail
}

func (c *comparison) folder(dir string, before, after *node, doubtful bool) {
	var names []string
	for _, children := range [][]node{before.Children, after.Children} {
		for i := range children {
			names = append(names, children[i].Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		c.entry(dir, name, before.child(name), after.child(name), doubtful)
	}
}

func (c *comparison) entry(dir, name string, before, after *node, doubtful bool) {
	switch {
	case before.Omitted != "":
		if !after.State.exists() || before.Omitted != ignored && before.State.isFile() && before.Touched != after.Touched {
			c.Lost = append(c.Lost, dir+name)
		}
		return
	case after.Omitted == ignored:
		return
	}
	doubtful = doubtful || !c.end.IsZero() && after.Touched > c.end.UnixNano() || !before.State.exists() && c.omitted[after.identity()]
	if !before.State.equal(after.State) {
		c.Changes = append(c.Changes, change{Path: dir + name, Before: before.State, After: after.State, Doubtful: doubtful})
	}
	if after.Omitted != "" && after.State.isFolder() { // What it held may still be there.
		before.each(dir+name+"/", func(dir string, n *node) {
			if n.Omitted == "" {
				c.Changes = append(c.Changes, change{Path: dir + n.Name, Before: n.State, After: state{Mode: n.State.Mode}, Doubtful: doubtful, Unseen: true})
			}
		})
		return
	}
	if len(before.Children)+len(after.Children) == 0 {
		return
	}
	outer := len(c.Changes)
	// What was moved here with its folder looks no newer for it.
	c.folder(dir+name+"/", before, after, doubtful && !before.State.isFolder())
	if !before.State.exists() && len(c.Changes) == outer { // A cache that ignores itself, as pytest's does.
		c.Changes = c.Changes[:outer-1]
	}
}

// Status is what became of a file.
type Status string

// The statuses.
const (
	Created  Status = "created"
	Modified Status = "modified"
	Deleted  Status = "deleted"
)

// File is a file or a link that was changed. Its path is relative to the workspace, and can hold any bytes.
type File struct {
	Path   string
	Status Status
}

// Files lists what was changed, but for folders.
func (c Checkpoint) Files() (files []File) {
	for _, ch := range c.detail.Changes {
		switch {
		case ch.Doubtful:
		case ch.Before.isFile() && ch.After.isFile():
			files = append(files, File{ch.Path, Modified})
		case ch.Before.isFile():
			files = append(files, File{ch.Path, Deleted})
		case ch.After.isFile():
			files = append(files, File{ch.Path, Created})
		}
	}
	return files
}
