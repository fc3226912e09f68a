package stack

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/sandbox/files"
)

const (
	recordFile    = "conversation.json"
	recordVersion = 1
)

// Record is what a conversation remembers between starts, and all that a list of conversations reads.
type Record struct {
	// Version is 0 if there is no record.
	Version int    `json:"version"`
	ID      string `json:"id"`
	// Used is when a stack last started or stopped.
	Used      time.Time `json:"used"`
	Workspace string    `json:"workspace"`
	// Model is the last real one. It is "" if only the scripted model has answered.
	Model string `json:"model,omitzero"`
	// Settings are the texts of flags, by their names. Withheld names those that were left out as secret.
	Settings map[string][]string `json:"settings"`
	Withheld []string            `json:"withheld,omitzero"`
	// NoCheckpoints is set if the last start recorded no changes to files.
	NoCheckpoints bool `json:"noCheckpoints,omitzero"`
	// Summary is nil from a start until a clean stop.
	Summary *owners.Summary `json:"summary,omitzero"`
}

func (h Home) read(dir Dir) Conversation {
	c, path := Conversation{Home: h, Dir: dir}, dir.File(recordFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c
	}
	if err == nil {
		err = json.Unmarshal(text, &c.Record)
	}
	switch {
	case c.Version > recordVersion:
		c.Unreadable = fmt.Errorf("%s has format %d, which needs a later release", path, c.Version)
	case err != nil || c.Version < 1 || !validID.MatchString(c.ID):
		c.Record = Record{}
		c.Unreadable = fmt.Errorf("%s cannot be read (%w); restore it, or delete that file and give the conversation's model, rules and limits again",
			path, cmp.Or(err, errors.New("it has no version or no ID")))
		if info, err := os.Stat(path); err == nil { // Or a bare start would pass over it.
			c.Used = info.ModTime()
		}
	}
	return c
}

// Memory has a stack keep a conversation's [Record].
type Memory struct {
	// Conversation is the one whose record the stack's options were made from.
	Conversation Conversation
	// Settings and Withheld replace the record's, once a host has accepted them.
	Settings map[string][]string
	Withheld []string
	// Inherited is the record of another conversation, if the settings began as that one's.
	Inherited Record
	// Scripted lets the scripted model answer where a real one has.
	Scripted bool
}

// Memory returns [Options.Memory].
func (s *Stack) Memory() *Memory { return s.options.Memory }

// recall reads the record again, now that the folder is locked, and keeps the scripted model out of a real conversation.
func (s *Stack) recall() (err error) {
	memory := s.options.Memory
	if memory == nil {
		return nil
	}
	now := memory.Conversation.Home.read(s.Dir)
	if now.Unreadable != nil || !maps.EqualFunc(now.Settings, memory.Conversation.Settings, slices.Equal) {
		return cmp.Or(now.Unreadable, fmt.Errorf("the state folder %s: %w", s.Dir, ErrInUse))
	}
	s.Recalled = now.Record
	s.Recalled.ID = cmp.Or(now.ID, memory.Conversation.ID)
	if now.Version == 0 {
		if s.Recalled.Model, err = s.Owners.LastModelBut(scripted.Name); err != nil {
			return advise(err)
		}
	}
	if s.Recalled.Model != "" && s.Scripted != nil && !memory.Scripted {
		return fmt.Errorf("conversation %s was with the model %s, whose address it does not remember; give --model-url, --model and --model-key-env, "+
			"or set them in the config file, or start another with --new; --scripted lets the scripted model answer", s.Recalled.ID, s.Recalled.Model)
	}
	return nil
}

// Remember records [Options.Memory], and makes the conversation the latest of its home.
// Settings that no host has accepted must not be remembered, or every later start would fail too.
func (s *Stack) Remember() error {
	record, memory := s.Recalled, s.options.Memory
	record.Version, record.Workspace, record.Settings, record.Withheld, record.Summary = recordVersion, s.Workspace, memory.Settings, memory.Withheld, nil
	record.NoCheckpoints = s.options.NoCheckpoints
	if s.Scripted == nil {
		record.Model = s.options.Model.Name
	}
	s.remembered = &record
	return s.save(record)
}

// summarize lets the conversation be listed without its database. If it fails, the list reads that.
func (s *Stack) summarize() error {
	if record := s.remembered; record != nil {
		if summary, err := s.Owners.Summary(); err == nil {
			record.Summary = &summary
			_ = s.save(*record)
		}
	}
	return nil
}

func (s *Stack) save(record Record) error {
	record.Used = time.Now().UTC()
	text, err := json.Marshal(record, jsontext.WithIndent("  "), json.Deterministic(true))
	if err == nil {
		err = files.Replace(s.Dir.File(recordFile), text)
	}
	if err != nil {
		return fmt.Errorf("recording the conversation's settings: %w", err)
	}
	return nil
}
