package settings

import (
	"fmt"
	"maps"
	"slices"
)

// Stored is a conversation's settings as they are kept on disk.
type Stored map[string][]string

// Recall makes a layer of what a conversation has stored.
func Recall(stored Stored) Layer {
	memory := Layer{}
	for name, texts := range stored {
		for _, text := range texts {
			memory[name] = append(memory[name], Value{text, "remembered by the conversation; `--forget " + name + "` clears it"})
		}
	}
	return memory
}

// Forget returns a memory without the named settings and those that go with them, or with none if one name is "all".
func (s Schema) Forget(memory Layer, names []string) (Layer, error) {
	memory = maps.Clone(memory)
	for _, forgotten := range names {
		if s[forgotten] == nil && memory[forgotten] == nil && forgotten != "all" {
			return nil, fmt.Errorf("--forget: %w", s.unknown(forgotten))
		}
		maps.DeleteFunc(memory, func(name string, _ []Value) bool { return forgotten == "all" || s.goesWith(name, forgotten) })
	}
	for name := range memory {
		if s[name] == nil { // It may be a restriction.
			return nil, fmt.Errorf("the conversation remembers --%s, which only a later release has; upgrade, or add `--forget %[1]s`", name)
		}
	}
	return memory, nil
}

// Store returns the part of a memory that goes on disk. It leaves out the
// values that may be secret, and names those of them that were typed.
func (s Schema) Store(memory Layer, secret func(name, text string) bool) (stored Stored, withheld []string) {
	stored = Stored{}
	for _, name := range slices.Sorted(maps.Keys(memory)) {
		flag := s[name]
		for _, value := range memory[name] {
			switch {
			case flag.Tag.Get("keep") == "config":
			case !secret(name, value.Text):
				stored[name] = append(stored[name], value.Text)
			case value.Origin != "":
			case flag.Tag.Get("pair") != "":
				withheld = append(withheld, "--"+name+" "+identity(flag, value.Text))
			default:
				withheld = append(withheld, "--"+name)
			}
		}
	}
	return stored, withheld
}
