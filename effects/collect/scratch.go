package collect

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// scratch is one process's private folder, and the result that grows inside it.
type scratch struct {
	dir, result string

	mu     sync.Mutex
	spools []*os.File
}

func (s store) newScratch() (*scratch, error) {
	parent := filepath.Dir(s.result)
	if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "scratch-")
	if err != nil {
		return nil, err
	}
	result := filepath.Join(dir, "result")
	return &scratch{dir: dir, result: result}, os.Mkdir(result, 0o700)
}

// spool makes a file that stays open until the scratch is removed.
func (s *scratch) spool(name string) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := os.CreateTemp(s.dir, name)
	if err != nil {
		return nil, err
	}
	s.spools = append(s.spools, f)
	return f, nil
}

// remove does its best; leftovers take space but are never read.
func (s *scratch) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.spools {
		_ = f.Close()
	}
	_ = os.RemoveAll(s.dir)
}
