package gitdir

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The store is laid out as follows. ID stands for a hash of a path.
//
//	v1/workspaces/ID/record     the turn in progress, and what tools made
//	v1/workspaces/ID/settings/  the person's settings, as tools get them
//	v1/workspaces/ID/ID/base/   a covered site as the turn found it
//	v1/workspaces/ID/ID/cover/  what tools see in its place
//	v1/backups/ID/base/         an exposed site as the turn found it
//	refused/TIME/PATH           what tools wrote and the host did not accept
const storeVersion = "v1"

// keepUnused is how long the store keeps what nobody has used.
const keepUnused = 30 * 24 * time.Hour

// keepOrphan is how long it keeps the copy of a path that is gone.
const keepOrphan = time.Hour

// originalName is the file that says which path a directory of the store is for.
const originalName = "original"

func idOf(path string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(path))) }

// load leaves value alone if nothing was saved. Gob keeps paths that are not UTF-8.
func load[T record | replica](path string, value *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return unlessMissing(err)
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(value); err != nil {
		return fmt.Errorf("%s is damaged, and can be deleted: %w", path, err)
	}
	return nil
}

func save[T record | replica](path string, value *T) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// replica is a copy of a site that is brought up to date by copying what changed.
type replica struct {
	tree tree
	// Source and Copy are the stamps on both sides when they were last alike.
	Source, Copy listing
}

func openReplica(dir, name string) (*replica, error) {
	r := &replica{}
	err := errors.Join(os.MkdirAll(dir, 0o700), load(dir+".stamps", r))
	if err == nil {
		r.tree, err = openTree(filepath.Join(dir, name))
	}
	return r, err
}

// follow makes the replica equal to source, whose listing is wanted.
func (r *replica) follow(source tree, wanted listing) error {
	held, err := r.tree.list(unlocking)
	if err != nil {
		return err
	}
	if maps.Equal(wanted, r.Source) && maps.Equal(held, r.Copy) {
		return nil
	}
	for _, path := range slices.Backward(keysOf(held)) {
		// The top stays, since it may be mounted.
		bothDirs := held[path].Mode.IsDir() && wanted[path].Mode.IsDir()
		if !bothDirs && (!wanted.has(path) || held[path] != r.Copy[path] || !sameContent(path, wanted[path], r.Source[path])) {
			delete(held, path)
			if err := r.tree.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	for _, path := range keysOf(wanted) {
		if held.has(path) {
			continue
		}
		if err := r.tree.copyFrom(source, path, wanted[path].Mode); errors.Is(err, fs.ErrNotExist) {
			delete(wanted, path) // The person's git is at work.
		} else if err != nil {
			return err
		} else if info, err := r.tree.Lstat(path); err == nil {
			held[path] = stampOf(info)
		}
	}
	r.Source, r.Copy = wanted, held
	return save(r.tree.Name()+".stamps", r)
}

// sameContent spares the copying of a pack that git has only touched.
func sameContent(path string, a, b stamp) bool {
	return a == b || a.Size == b.Size && packFile.MatchString(filepath.Base(path))
}

// prune deletes the entries of dir that have not been used for a long time, or
// for a while if what they are copies of is gone.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) < keepOrphan || exists(filepath.Join(path, unsettledName)) {
			continue
		}
		if original, err := os.ReadFile(filepath.Join(path, originalName)); err == nil && !exists(string(original)) || time.Since(info.ModTime()) > keepUnused {
			_ = os.RemoveAll(path) // The next start tries again.
		}
	}
}

// use makes the store's directory for a path, and keeps it from being pruned.
func use(dir, original string) error {
	now := time.Now()
	return errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, now, now), os.WriteFile(filepath.Join(dir, originalName), []byte(original), 0o600))
}
