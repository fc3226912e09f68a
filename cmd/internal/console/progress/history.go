package progress

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/sandbox/files"
)

const (
	historyVersion     = 1
	maxHistoryMessages = 1000
	maxHistoryBytes    = 1 << 20
)

// History is what a person has typed, in a file that only they can read.
type History struct {
	path string
	// messages has the newest first.
	messages []string
}

type historyFile struct {
	Version  int      `json:"version"`
	Messages []string `json:"messages"`
}

// OpenHistory reads the file, which need not exist. If that fails, the history lasts only as long as the process.
func OpenHistory(path string) (*History, error) {
	h := &History{path: path}
	return h, h.read()
}

func (h *History) read() error {
	var file historyFile
	text, err := os.ReadFile(h.path)
	if err == nil {
		err = json.Unmarshal(text, &file)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err == nil && file.Version != historyVersion:
		err = fmt.Errorf("its version is %d, and this release reads %d", file.Version, historyVersion)
	case err == nil:
		h.messages = file.Messages
		return nil
	}
	return h.giveUp(err)
}

func (h *History) giveUp(cause error) error {
	path := h.path
	h.path = ""
	return fmt.Errorf("what you type is not kept in %s: %w", path, cause)
}

// Add reads the file again, since another chat may have added to it. It fails at most once.
func (h *History) Add(message string) error {
	err := h.read()
	h.messages = slices.Insert(slices.DeleteFunc(h.messages, func(old string) bool { return old == message }), 0, message)
	total := 0
	for i, kept := range h.messages {
		if total += len(kept); i == maxHistoryMessages || total > maxHistoryBytes {
			h.messages = h.messages[:i]
			break
		}
	}
	if h.path == "" {
		return err
	}
	if err := h.write(); err != nil {
		return h.giveUp(err)
	}
	return nil
}

func (h *History) write() error {
	text, err := json.Marshal(historyFile{historyVersion, h.messages})
	// A workspace that has only had sessions on a server has no folder yet.
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(h.path), 0o700)); err != nil {
		return err
	}
	return files.Replace(h.path, text)
}
