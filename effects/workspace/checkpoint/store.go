// Package checkpoint records what each turn changes in a workspace, shows it as a
// patch, and takes it back.
//
// Before a turn first writes, the host takes a snapshot of every file that Git would
// not ignore. When the turn's processes are gone it takes another, and keeps the
// difference. The contents go into a Git repository of the store's own. Git itself
// never opens a file of the work tree, so no attribute, filter or hook applies to one.
package checkpoint

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// Why a checkpoint was not found.
var (
	ErrNoChanges = errors.New("no change to files is on record")
	ErrDropped   = errors.New("its checkpoint is no longer kept")
)

// Store is the folder of one conversation's checkpoints, which tools must not reach. It need not exist yet.
type Store string

// The entries of a store, all in a folder that is named after the format.
const (
	format = "v1"

	repositoryName = "git"
	// snapshotName holds the last snapshot. While a turn is open, that is the one from before it.
	snapshotName = "snapshot"
	// openName holds the turn that has begun to write, and was last seen alive when the file was last touched.
	openName = "open"
	// keptName has a file for each checkpoint, by its serial number.
	keptName = "kept"
	// droppedName lists the turns that no longer have one.
	droppedName = "dropped"
	// newsName holds what the model is told of undos.
	newsName = "news"
)

func (s Store) path(names ...string) string {
	return filepath.Join(string(s), format, filepath.Join(names...))
}

// Checkpoint is what one turn changed, or one undo.
type Checkpoint struct {
	// ID is the turn's message ID. An undo has one of its own.
	ID wire.UUID
	// Undoes is zero for a turn.
	Undoes wire.UUID
	At     time.Time
	// Unfinished marks an undo that was cut short.
	Unfinished bool
	// Changed counts the files, and Bytes their contents before and after.
	Changed int
	Bytes   int64

	// The rest is stored beside the above, and List does not read it.
	serial int
	detail detail
}

// IsUndo tells an undo from a turn.
func (c Checkpoint) IsUndo() bool { return c.Undoes != wire.UUID{} }

type detail struct {
	Site site
	// Changes have each folder before what it holds.
	Changes []change
	// Lost lists what was left out of the snapshot, and is gone.
	Lost []string
	// Passed lists what an undo has left as it was.
	Passed []string
}

// List returns the checkpoints that are kept, oldest first and without their files.
func (s Store) List(ctx context.Context) ([]Checkpoint, error) {
	if err := s.catchUp(ctx); err != nil {
		return nil, err
	}
	return s.list()
}

// Undone returns the turns that stand undone, as far as the undos are kept. It waits for nothing, and changes nothing.
func (s Store) Undone() (map[wire.UUID]bool, error) {
	type effect struct {
		turn   wire.UUID
		undone bool
	}
	all, err := s.list()
	undone, effects := map[wire.UUID]bool{}, map[wire.UUID]effect{}
	for _, c := range all {
		if !c.IsUndo() {
			continue
		}
		target := cmp.Or(effects[c.Undoes], effect{turn: c.Undoes})
		effects[c.ID] = effect{target.turn, !target.undone}
		if delete(undone, target.turn); !target.undone && !c.Unfinished {
			undone[target.turn] = true
		}
	}
	return undone, err
}

// Find returns the checkpoint whose ID begins with id, or the last one if id is "".
func (s Store) Find(ctx context.Context, id string) (Checkpoint, error) {
	all, err := s.List(ctx)
	if err != nil {
		return Checkpoint{}, err
	}
	return s.find(all, id)
}

func (s Store) find(all []Checkpoint, id string) (Checkpoint, error) {
	if id == "" && len(all) == 0 {
		return Checkpoint{}, ErrNoChanges
	}
	if id == "" {
		return s.load(all[len(all)-1].serial)
	}
	id = strings.ToLower(id)
	named := slices.DeleteFunc(slices.Clone(all), func(c Checkpoint) bool { return !strings.HasPrefix(c.ID.String(), id) })
	switch dropped, _ := os.ReadFile(s.path(droppedName)); {
	case len(named) == 1:
		return s.load(named[0].serial)
	case len(named) > 1:
		return Checkpoint{}, fmt.Errorf("the IDs of %d turns begin with %q", len(named), id)
	case strings.Contains(string(dropped), "\n"+id):
		return Checkpoint{}, fmt.Errorf("turn %s: %w", id, ErrDropped)
	default:
		return Checkpoint{}, fmt.Errorf("turn %s: %w", id, ErrNoChanges)
	}
}

func (s Store) list() (all []Checkpoint, _ error) {
	entries, err := os.ReadDir(s.path(keptName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.checkFormat()
	}
	for _, entry := range entries {
		var c Checkpoint
		if _, err := fmt.Sscanf(entry.Name(), "%d", &c.serial); err != nil {
			continue
		}
		if err := read(s.keptPath(c.serial), &c); err == nil {
			all = append(all, c)
		} else if !errors.Is(err, fs.ErrNotExist) { // A turn may have dropped it just now.
			return nil, err
		}
	}
	return all, err
}

// checkFormat refuses a store that a later release has taken over.
func (s Store) checkFormat() error {
	entries, _ := os.ReadDir(string(s))
	for _, entry := range entries {
		var version int
		if _, err := fmt.Sscanf(entry.Name(), "v%d", &version); err == nil && entry.Name() != format {
			return fmt.Errorf("the checkpoints in %s have the format %s, and this release reads %s", s, entry.Name(), format)
		}
	}
	return nil
}

func (s Store) keptPath(serial int) string { return s.path(keptName, fmt.Sprintf("%010d", serial)) }

func (s Store) load(serial int) (Checkpoint, error) {
	c := Checkpoint{serial: serial}
	err := read(s.keptPath(serial), &c, &c.detail)
	return c, err
}

func (s Store) save(c *Checkpoint) error {
	c.Changed, c.Bytes = len(c.Files()), c.detail.weight()
	return write(s.keptPath(c.serial), c, &c.detail)
}

func nextSerial(all []Checkpoint) int {
	if len(all) == 0 {
		return 1
	}
	return all[len(all)-1].serial + 1
}

// read decodes the first values of a file. They are in gob, since a file's name need not be text.
func read(path string, values ...any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := gob.NewDecoder(file)
	for _, value := range values {
		if err := decoder.Decode(value); err != nil {
			return fmt.Errorf("%s is damaged, and can be deleted: %w", path, err)
		}
	}
	return nil
}

// write replaces a file in one step, and returns once that is durable. Its caller holds the store's lock.
func write(path string, values ...any) error {
	dir := filepath.Dir(path)
	file, err := os.OpenFile(filepath.Join(dir, ".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	encoder := gob.NewEncoder(buffered)
	for _, value := range values {
		err = errors.Join(err, encoder.Encode(value))
	}
	if err := errors.Join(err, buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return flush(dir)
}

func flush(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
