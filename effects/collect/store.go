package collect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/agenthost/agenthost/spec/wire"
)

const (
	defaultStateDir = "/state"
	recordFormat    = 2
	recordName      = "record.json"
	documentName    = "document"
)

// record is the stored result of a prepare or a capture.
type record struct {
	FormatVersion int `json:"formatVersion"`
	// Binding is the hash of the request and the pod that the result belongs to.
	Binding wire.Hash `json:"binding"`
	// Receipt is kept as text, so that it is printed the same every time.
	Receipt        string    `json:"receipt"`
	DocumentSHA256 wire.Hash `json:"documentSha256,omitzero"`
	// Extents follow the document's file. The format allows them, though capture writes none.
	Extents []extent `json:"extents,omitzero"`
}

// extent is a stretch of a file in a result's folder.
type extent struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	Length int64  `json:"length"`
}

// store keeps one operation's result in the private state directory. A result is
// a folder that appears by a rename, so it is whole or absent.
type store struct {
	result  string
	binding wire.Hash
}

func newStore(stateDir string, req workspaceRequest, podUID string) (store, error) {
	stateDir = cmp.Or(stateDir, defaultStateDir)
	if !filepath.IsAbs(stateDir) {
		return store{}, errRequest.because("%s must be an absolute path", envStateDir)
	}
	kind := "sealed-"
	if req.PreparingWorkspace {
		kind = "prepared-"
	}
	text, err := json.Marshal(req)
	return store{
		result:  filepath.Join(stateDir, "buildtest", kind+req.OperationID.String()),
		binding: wire.HashText(podUID + "\x00" + string(text)),
	}, err
}

// load returns the result, or [fs.ErrNotExist] if there is none yet.
func (s store) load() (record, error) {
	text, err := os.ReadFile(filepath.Join(s.result, recordName))
	if err != nil {
		return record{}, err
	}
	var rec record
	switch err := json.Unmarshal(text, &rec); {
	case err != nil:
		return record{}, fmt.Errorf("read the record in %s: %w", s.result, err)
	case rec.FormatVersion != recordFormat:
		return record{}, fmt.Errorf("the record in %s has format %d, and this build reads %d", s.result, rec.FormatVersion, recordFormat)
	case rec.Binding != s.binding:
		return record{}, errRequest.because("this operation was done for another request or pod")
	}
	return rec, nil
}

// once returns the result, after calling produce if there is none. Concurrent
// callers take turns. Whatever produce put in the scratch's result is kept.
func (s store) once(from *scratch, produce func() (record, error)) (record, error) {
	lock := flock.New(filepath.Dir(s.result), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return record{}, err
	}
	defer func() { _ = lock.Close() }()

	if rec, err := s.load(); !errors.Is(err, fs.ErrNotExist) {
		return rec, err
	}

	rec, err := produce()
	if err != nil {
		return record{}, err
	}
	rec.FormatVersion, rec.Binding = recordFormat, s.binding
	text, err := json.Marshal(rec)
	if err != nil {
		return record{}, err
	}
	if err := os.WriteFile(filepath.Join(from.result, recordName), text, 0o600); err != nil {
		return record{}, err
	}
	return rec, os.Rename(from.result, s.result)
}
