package git

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Mode is the type of a tree's entry, as the tree spells it.
type Mode string

// The modes of a regular file.
const (
	Plain      Mode = "100644"
	Executable Mode = "100755"
)

const (
	directory Mode = "40000"
	submodule Mode = "160000"
)

// File is a regular file, with no filter or line-end conversion applied.
type File struct {
	Path    string
	Mode    Mode
	Blob    ID
	Content io.SectionReader
}

// Snapshot is a set of files as the objects that Git would make of them.
type Snapshot struct {
	// Tree is the ID of the top directory.
	Tree  ID
	files []File
	trees map[ID][]byte
	// blobs is filled in when it is first needed, which for a mere ID it is not.
	blobs map[ID]*File
	// open holds the entries so far of the directories that are being added.
	open []byte
	// entries counts files and directories.
	entries, maxEntries int
}

// NewSnapshot sorts files, whose paths must be clean and distinct, and hashes
// their directories. It refuses more than maxEntries files and directories.
func NewSnapshot(files []File, maxEntries int) (*Snapshot, error) {
	// Git orders a directory as if its name ended in a slash, as it does in a path.
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	s := &Snapshot{files: files, trees: map[ID][]byte{}, maxEntries: maxEntries}
	var err error
	s.Tree, err = s.addTree("", files)
	return s, err
}

// addTree adds the directory whose files all start with prefix.
func (s *Snapshot) addTree(prefix string, files []File) (ID, error) {
	start := len(s.open)
	for next := 0; next < len(files); {
		if s.entries++; s.entries > s.maxEntries {
			return ID{}, fmt.Errorf("there are more than %d files and directories", s.maxEntries)
		}
		f := &files[next]
		name, _, nested := strings.Cut(f.Path[len(prefix):], "/")
		if !nested {
			s.open = appendEntry(s.open, name, entry{f.Mode, f.Blob})
			next++
			continue
		}
		path := f.Path[:len(prefix)+len(name)]
		if _, found := search(files, path); found {
			return ID{}, fmt.Errorf("%.200q is both a file and a directory", path)
		}
		end, _ := search(files, path+"0") // '0' follows '/'
		id, err := s.addTree(f.Path[:len(path)+1], files[next:end])
		if err != nil {
			return ID{}, err
		}
		s.open, next = appendEntry(s.open, name, entry{directory, id}), end
	}
	tree := slices.Clone(s.open[start:])
	id := idOf(plumbing.TreeObject, tree)
	s.trees[id], s.open = tree, s.open[:start]
	return id, nil
}

func search(files []File, path string) (int, bool) {
	return slices.BinarySearchFunc(files, path, func(f File, path string) int { return strings.Compare(f.Path, path) })
}

func (s *Snapshot) object(id ID) (object, error) {
	if tree, found := s.trees[id]; found {
		return inMemory(plumbing.TreeObject, tree), nil
	}
	if f, found := s.byBlob()[id]; found {
		return object{plumbing.BlobObject, &f.Content, f.Content.Size()}, nil
	}
	return object{}, plumbing.ErrObjectNotFound
}

func (s *Snapshot) byBlob() map[ID]*File {
	if s.blobs == nil {
		s.blobs = make(map[ID]*File, len(s.files))
		for i := range s.files {
			s.blobs[s.files[i].Blob] = &s.files[i]
		}
	}
	return s.blobs
}

func (s *Snapshot) all() []location {
	var all []location
	for id := range s.trees {
		all = append(all, location{s, id})
	}
	for id := range s.byBlob() {
		all = append(all, location{s, id})
	}
	return all
}

// entry is what a name in a tree stands for.
type entry struct {
	mode Mode
	id   ID
}

func appendEntry(tree []byte, name string, e entry) []byte {
	tree = append(append(tree, e.mode...), ' ')
	return append(append(append(tree, name...), 0), e.id[:]...)
}

// parseTree returns a tree's entries by name. A directory's name ends in a slash,
// because Git never compares a directory with a file.
func parseTree(tree string) (map[string]entry, error) {
	entries := map[string]entry{}
	for tree != "" {
		head, rest, _ := strings.Cut(tree, "\x00")
		mode, name, named := strings.Cut(head, " ")
		var id ID
		if !named || copy(id[:], rest) < len(id) {
			return nil, fmt.Errorf("a tree ends inside the entry %.200q", head)
		}
		if Mode(mode) == directory {
			name += "/"
		}
		entries[name], tree = entry{Mode(mode), id}, rest[len(id):]
	}
	return entries, nil
}
