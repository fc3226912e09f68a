package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
)

// The MCP file, or a server's script, may lie where tools can write. It is then
// pinned, so that nothing of theirs runs with a server's tokens and grants.

var errCommandChanged = errors.New("tools can write there, so it is not started. To see the change and accept it, run `agentctl mcp`")

const digestName = "SHA-256"

func (s *server) checkCommand(context.Context) error {
	err := s.checkEntry(s.name)
	for _, path := range s.code() {
		if err == nil {
			err = s.checkPinned(path, digestName, digestOf)
		}
	}
	return err
}

// checkEntry pins all the entries, and fails if the one with this name has changed.
func (s *site) checkEntry(name string) error {
	return s.checkPinned(s.File.Path, name, func(string) (map[string]string, error) {
		sources := map[string]string{}
		for _, e := range s.File.entries {
			sources[e.name] = e.source
		}
		return sources, nil
	})
}

// checkPinned fails if tools can write a file, and the text of it that has this name has changed.
func (s *site) checkPinned(path, name string, read func(path string) (map[string]string, error)) error {
	// What was within reach in an earlier run may have been changed then.
	if pinned, err := s.CommandPins.has(path); err != nil || !pinned && !s.tools.Writable(s.File.writable()...).Control(path) {
		return err
	}
	texts, err := read(path)
	if err != nil {
		return err
	}
	waiting, err := s.CommandPins.check(path, texts)
	if _, changed := waiting[name]; changed {
		return fmt.Errorf("%s has changed, and %w", path, errCommandChanged)
	}
	return err
}

// digestOf covers a file that is missing too, since a tool could make it.
func digestOf(path string) (map[string]string, error) {
	if !isFile(path) {
		return map[string]string{digestName: "no such file"}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return map[string]string{digestName: fmt.Sprintf("%x", digest.Sum(nil))}, err
}

// writable lists what the servers can change, and so what the model can have changed through them.
func (f *File) writable() (paths []string) {
	for _, e := range f.entries {
		paths = append(paths, e.allowWrite...)
	}
	return paths
}
