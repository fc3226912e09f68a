// Package skills reads folders of SKILL.md files into the form that Orchestrator serves.
package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

const definitionName = "SKILL.md"

// Set is what a folder holds.
type Set struct {
	Skills []wire.Skill
	// Skipped has a line, with the reason, for each file or folder that the agent will not see.
	Skipped []string
}

// Load reads dir, which is either one skill or a folder of them. A skill is a
// folder with a SKILL.md; the other text files in and below it are its
// resources. Names that start with a dot are ignored.
func Load(dir string) (Set, error) {
	var set Set
	err := set.addFolder(dir)
	if errors.Is(err, errNoDefinition) {
		err = set.addChildren(dir)
	}
	if err != nil {
		return Set{}, err
	}
	if len(set.Skills) == 0 {
		return Set{}, fmt.Errorf("%s has no %s, and no folder directly in it has one", dir, definitionName)
	}
	return set, nil
}

var errNoDefinition = errors.New("it has no " + definitionName)

func (s *Set) addChildren(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		// Stat follows links, because people link skills in from other checkouts.
		folder := filepath.Join(dir, entry.Name())
		info, err := os.Stat(folder)
		if err == nil && info.IsDir() {
			err = s.addFolder(folder)
		}
		if errors.Is(err, errNoDefinition) {
			s.skip(folder, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// addFolder reads through a root, so that a link in someone else's skill
// cannot hand the agent a file from outside it.
func (s *Set) addFolder(folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	name, err := findDefinition(root)
	if err != nil {
		return err
	}
	definition := filepath.Join(folder, name)
	skill, err := readDefinition(root, name)
	if err != nil {
		return fmt.Errorf("%s: %w", definition, err)
	}
	if skill.Resources, err = s.readResources(root, name); err != nil {
		return err
	}
	if slices.ContainsFunc(s.Skills, func(other wire.Skill) bool { return strings.EqualFold(other.Name, skill.Name) }) {
		return fmt.Errorf("%s: two skills are named %q", definition, skill.Name)
	}
	skill.ContentDigest = skill.Digest()
	skill.SkillID, skill.Revision = wire.DeriveUUID("agenthost.skill.v1", skill.Name).String(), 1
	s.Skills = append(s.Skills, skill)
	if err := wire.ValidateSkills(s.Skills); err != nil {
		return fmt.Errorf("%s: %s", definition, wire.AsError(err).Detail)
	}
	return nil
}

func findDefinition(root *os.Root) (string, error) {
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return "", fmt.Errorf("%s: %w", root.Name(), err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.EqualFold(e.Name(), definitionName) })
	switch len(entries) {
	case 0:
		return "", errNoDefinition
	case 1:
		return entries[0].Name(), nil
	}
	return "", fmt.Errorf("%s has both %s and %s; keep one", root.Name(), entries[0].Name(), entries[1].Name())
}

func (s *Set) readResources(root *os.Root, definition string) ([]wire.SkillResource, error) {
	var resources []wire.SkillResource
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root.Name(), err)
		case name != "." && hidden(path.Base(name)) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || name == definition || hidden(path.Base(name)):
			return nil
		}
		file := filepath.Join(root.Name(), name)
		content, err := readText(root, name)
		switch {
		case errors.Is(err, errNotText) || errors.Is(err, errNotRegular):
			s.skip(file, err)
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", file, err)
		case len(resources) == wire.MaxSkillResources:
			return fmt.Errorf("%s: a skill can have at most %d files beside its %s", file, wire.MaxSkillResources, definitionName)
		}
		resources = append(resources, wire.SkillResource{RelativePath: name, Content: content, SHA256: wire.HashBytes(content)})
		return nil
	})
	return resources, err
}

func (s *Set) skip(name string, reason error) {
	s.Skipped = append(s.Skipped, fmt.Sprintf("%s: %v", name, reason))
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") }
