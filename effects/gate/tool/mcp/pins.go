package mcp

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofrs/flock"

	"github.com/agenthost/agenthost/effects/sandbox/files"
	"github.com/agenthost/agenthost/spec/wire"
)

const pinsVersion = 1

// Pins is the path of a file that remembers what has been accepted. Hosts and people's commands may use it at once.
//
// It holds subjects, such as a server, each with named texts, such as its tools' definitions.
// A subject is accepted as it is first seen. After that, a text that is new or differs waits for a person.
type Pins string

type pinsFile struct {
	Version  int             `json:"version"`
	Subjects map[string]*pin `json:"subjects"`
}

type pin struct {
	Accepted map[string]string `json:"accepted"`
	Waiting  map[string]string `json:"waiting"`
}

// Change is what waits for a person in one subject.
type Change struct {
	// ID is made from the content, so that only what was seen is accepted.
	ID      string `json:"id"`
	Subject string `json:"subject"`
	Items   []Item `json:"items"`
}

// Item is one text of a Change. Before is empty if it is new.
type Item struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Changes lists what waits.
func (p Pins) Changes() (changes []Change, err error) {
	file, err := p.read()
	for _, subject := range slices.Sorted(maps.Keys(file.Subjects)) {
		if change := file.Subjects[subject].change(subject); change.Items != nil {
			changes = append(changes, change)
		}
	}
	return changes, err
}

// Accept accepts a change, unless it is no longer what waits.
func (p Pins) Accept(change Change) error {
	return p.update(func(file pinsFile) error {
		pinned := file.Subjects[change.Subject]
		if pinned == nil || pinned.change(change.Subject).ID != change.ID {
			return fmt.Errorf("%s has changed again", change.Subject)
		}
		maps.Copy(pinned.Accepted, pinned.Waiting)
		clear(pinned.Waiting)
		return nil
	})
}

func (p *pin) change(subject string) Change {
	change := Change{Subject: subject}
	for _, name := range slices.Sorted(maps.Keys(p.Waiting)) {
		change.Items = append(change.Items, Item{name, p.Accepted[name], p.Waiting[name]})
	}
	change.ID = fmt.Sprintf("%.16s", wire.HashText(fmt.Sprintf("%q", change)))
	return change
}

// check records a subject's present texts, and returns those of them that wait.
func (p Pins) check(subject string, texts map[string]string) (waiting map[string]string, err error) {
	err = p.update(func(file pinsFile) error {
		if file.Subjects[subject] == nil {
			file.Subjects[subject] = &pin{Accepted: texts}
		}
		pinned := file.Subjects[subject]
		waiting = maps.Clone(texts)
		maps.DeleteFunc(waiting, func(name, text string) bool { return pinned.Accepted[name] == text })
		pinned.Waiting = waiting
		return nil
	})
	return waiting, err
}

func (p Pins) has(subject string) (bool, error) {
	file, err := p.read()
	return file.Subjects[subject] != nil, err
}

func (p Pins) read() (file pinsFile, err error) {
	data, err := os.ReadFile(string(p))
	if errors.Is(err, fs.ErrNotExist) {
		return pinsFile{pinsVersion, map[string]*pin{}}, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	if err == nil && file.Version != pinsVersion {
		err = fmt.Errorf("it has version %d, and this program reads %d", file.Version, pinsVersion)
	}
	damaged := func(p *pin) bool { return p == nil || p.Accepted == nil }
	if err == nil && (file.Subjects == nil || slices.ContainsFunc(slices.Collect(maps.Values(file.Subjects)), damaged)) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return pinsFile{}, fmt.Errorf("cannot read the pins in %s: %w", p, err)
	}
	return file, nil
}

// update writes the file only if it changes, and in one step.
func (p Pins) update(change func(pinsFile) error) error {
	if err := os.MkdirAll(filepath.Dir(string(p)), 0o700); err != nil {
		return err
	}
	lock := flock.New(string(p) + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	file, err := p.read()
	if err != nil {
		return err
	}
	before, _ := file.encode() // It was decoded from JSON.
	if err := change(file); err != nil {
		return err
	}
	after, err := file.encode()
	if err != nil || slices.Equal(before, after) {
		return err
	}
	return files.Replace(string(p), after)
}

func (f pinsFile) encode() ([]byte, error) {
	return json.Marshal(f, json.Deterministic(true), jsontext.WithIndent("  "))
}
