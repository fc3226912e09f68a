package sqlite

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners/store"
	"github.com/agenthost/agenthost/cmd/internal/owners/store/storetest"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() (store.Store, error) {
		path := filepath.Join(t.TempDir(), "odd ?#% name.db")
		return func() (store.Store, error) { return Create(t.Context(), path) }
	})
}

func create(t *testing.T) *Store {
	s := must.Value(Create(t.Context(), filepath.Join(t.TempDir(), "owners.db")))(t)
	t.Cleanup(func() { must.OK(t, s.Close()) })
	return s
}

func put(t *testing.T, s *Store, size int) error {
	return s.Update(t.Context(), uuid.Nil, func(tx store.Tx) error { return tx.Put("things", uuid.New(), make([]byte, size)) })
}

func count(t *testing.T, s *Store) (n int, _ error) {
	err := s.View(t.Context(), uuid.Nil, func(tx store.Tx) error {
		records, err := tx.List("things", 0, 100)
		n = len(records)
		return err
	})
	return n, err
}

func TestFormat2GetsAnIndexOfItsPrompts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "owners.db")
	s, db := must.Value(Create(t.Context(), path))(t), must.Value(sql.Open("sqlite", path))(t)
	t.Cleanup(func() { must.OK(t, errors.Join(db.Close(), s.Close())) })
	must.OK(t, s.Update(t.Context(), uuid.New(), func(tx store.Tx) error { return tx.Put("journal", uuid.New(), []byte("{damaged")) }))
	storetest.IndexesPrompts(t, s, func() {
		must.Value(db.ExecContext(t.Context(), "PRAGMA user_version = 2"))(t)
		must.OK(t, migrate(t.Context(), db, false))
	})
}

func TestEveryCommitIsSynced(t *testing.T) {
	const full = 2
	var levels []int
	for _, resource := range create(t).opened {
		if conn, ok := resource.(*sql.Conn); ok {
			var level int
			must.OK(t, conn.QueryRowContext(t.Context(), "PRAGMA synchronous").Scan(&level))
			levels = append(levels, level)
		}
	}
	must.Equal(t, "the level of each connection", levels, slices.Repeat([]int{full}, 1+readers))
}

// The larger record overflows SQLite's cache, so that it fails before the commit does.
func TestADiskThatWasFullHeals(t *testing.T) {
	s := create(t)
	var limit syscall.Rlimit
	must.OK(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	for i, size := range []int{1 << 20, 8 << 20} {
		must.OK(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 512 << 10, Max: limit.Max}))
		err := put(t, s, size)
		n, readErr := count(t, s)
		must.OK(t, errors.Join(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit), readErr))
		if err == nil || errors.Is(err, store.ErrDamaged) || n != i {
			t.Fatalf("while it was full: %v, and %d records", err, n)
		}
		must.OK(t, put(t, s, size))
	}
}

func TestAClosedStoreIsOneFileAndRefusesWork(t *testing.T) {
	s := create(t)
	must.OK(t, errors.Join(put(t, s, 100), s.Close()))
	must.Equal(t, "the files", must.Value(filepath.Glob(s.path+"*"))(t), []string{s.path})
	if err := put(t, s, 100); err == nil || errors.Is(err, store.ErrDamaged) {
		t.Errorf("a write after the end: %v", err)
	}
}

func TestWhatWasClearedOrReplacedLeavesTheFiles(t *testing.T) {
	s, secret := create(t), []byte("a private word")
	update := func(step func(store.Tx) error) { must.OK(t, s.Update(t.Context(), uuid.Nil, step)) }
	onDisk := func() bool {
		return bytes.Contains(append(must.Value(os.ReadFile(s.path))(t), must.Value(os.ReadFile(s.path+"-wal"))(t)...), secret)
	}
	for _, repeats := range []int{1, 10, 10000} {
		update(func(tx store.Tx) error {
			return errors.Join(tx.Put("words", uuid.New(), bytes.Repeat(secret, repeats)), tx.Put("notes", uuid.Nil, bytes.Repeat(secret, repeats)))
		})
		must.OK(t, errors.Join(put(t, s, 100), s.Scrub(t.Context())))
	}
	must.Equal(t, "whether it is there before", onDisk(), true)
	update(func(tx store.Tx) error { return errors.Join(tx.Clear("words"), tx.Put("notes", uuid.Nil, []byte("x"))) })
	must.OK(t, s.Scrub(t.Context()))
	must.Equal(t, "whether it is there after", onDisk(), false)
	must.Equal(t, "the other records", must.Value(count(t, s))(t), 3)
}

func TestNothingIsWrittenToAFileThatHasLostItsName(t *testing.T) {
	s := create(t)
	must.OK(t, os.Remove(s.path))
	must.Equal(t, "whether a deleted one is damage", errors.Is(put(t, s, 100), store.ErrDamaged), true)
	must.OK(t, os.WriteFile(s.path, nil, 0o600))
	must.Equal(t, "whether a replaced one is", errors.Is(put(t, s, 100), store.ErrDamaged), true)
}

func TestWhatCannotBeReadIsNamedAndLeftAlone(t *testing.T) {
	const page, userVersion = 4096, 63
	s := create(t)
	must.OK(t, errors.Join(put(t, s, 100), s.Close()))
	whole := must.Value(os.ReadFile(s.path))(t)
	with := func(offset int, content ...byte) []byte {
		changed := bytes.Clone(whole)
		copy(changed[offset:], content)
		return changed
	}
	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"empty":          {[]byte{}, store.ErrDamaged},
		"cut short":      {whole[:page], store.ErrDamaged},
		"cut in a page":  {whole[:len(whole)-1], store.ErrDamaged},
		"no database":    {bytes.Repeat([]byte("text"), page), store.ErrDamaged},
		"a zeroed page":  {with(page, make([]byte, page)...), store.ErrDamaged},
		"another schema": {bytes.ReplaceAll(whole, []byte("position"), []byte("positiom")), store.ErrDamaged},
		"no format":      {with(userVersion, 0), store.ErrDamaged},
		"a newer format": {with(userVersion, format+1), store.ErrNewerFormat},
	} {
		must.OK(t, os.WriteFile(s.path, c.content, 0o600))
		opened, err := Open(t.Context(), s.path)
		if err == nil {
			_, err = count(t, opened)
			must.OK(t, opened.Close())
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		must.Equal(t, name+" is as it was", bytes.Equal(must.Value(os.ReadFile(s.path))(t), c.content), true)
	}
}
