package git

import (
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Bounds on the directories that differ. Past one, Git unpacks the bundle instead.
const (
	maxDepth          = 1024
	maxChangedEntries = 250_000
)

// changes lists the objects that Git reads to compare a commit with a snapshot.
// It does not open a directory or a file that is the same on both sides.
type changes struct {
	before, after source
	objects       []location
	listed        map[ID]bool
	compared      map[[2]ID]bool
	parsed        int
}

func changedObjects(history source, commit ID, snapshot *Snapshot) ([]location, error) {
	c := changes{before: history, after: snapshot, listed: map[ID]bool{}, compared: map[[2]ID]bool{}}
	text, err := c.read(location{history, commit}, plumbing.CommitObject)
	if err != nil {
		return nil, err
	}
	var tree string
	if _, err := fmt.Sscanf(text, "tree %s", &tree); err != nil {
		return nil, fmt.Errorf("commit %s: %w", commit, err)
	}
	err = c.compare(plumbing.NewHash(tree), snapshot.Tree, 0)
	return c.objects, err
}

// compare takes two trees. A zero ID is a directory that one side lacks.
func (c *changes) compare(from, to ID, depth int) error {
	if c.compared[[2]ID{from, to}] {
		return nil
	} else if depth > maxDepth {
		return errTooLarge
	}
	c.compared[[2]ID{from, to}] = true
	before, err := c.entries(location{c.before, from})
	if err != nil {
		return err
	}
	after, err := c.entries(location{c.after, to})
	if err != nil {
		return err
	}
	for name := range before {
		if _, kept := after[name]; !kept {
			after[name] = entry{}
		}
	}
	for name, is := range after {
		switch was := before[name]; {
		case was == is:
		case strings.HasSuffix(name, "/"):
			if err := c.compare(was.id, is.id, depth+1); err != nil {
				return err
			}
		default:
			c.add(location{c.after, is.id})
			if was.mode != submodule { // its commit is in another repository
				c.add(location{c.before, was.id})
			}
		}
	}
	return nil
}

func (c *changes) entries(tree location) (map[string]entry, error) {
	if tree.id.IsZero() {
		return map[string]entry{}, nil
	}
	text, err := c.read(tree, plumbing.TreeObject)
	if err != nil {
		return nil, err
	}
	entries, err := parseTree(text)
	if c.parsed += len(entries); c.parsed > maxChangedEntries {
		return nil, errTooLarge
	}
	return entries, err
}

// read lists an object and returns its content.
func (c *changes) read(at location, want plumbing.ObjectType) (string, error) {
	o, err := at.object(at.id)
	if err != nil {
		return "", err
	} else if o.kind != want {
		return "", fmt.Errorf("%s is a %s, not a %s", at.id, o.kind, want)
	}
	c.add(at)
	content, err := io.ReadAll(o.content())
	return string(content), err
}

func (c *changes) add(at location) {
	if !at.id.IsZero() && !c.listed[at.id] {
		c.listed[at.id] = true
		c.objects = append(c.objects, at)
	}
}
