package copilot

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/spec/wire"
)

// skillSet serves instructions from memory. Resources are files, so that
// scripts can run, in a directory that the sandbox can only read.
type skillSet struct {
	dir    string
	skills []wire.Skill
}

func installSkills(dir string, skills []wire.Skill) (skillSet, error) {
	set := skillSet{dir, skills}
	for i, skill := range skills {
		for _, resource := range skill.Resources {
			relative, err := filepath.Localize(resource.RelativePath)
			if err != nil {
				return set, wire.Errorf(wire.CodeSkillContentInvalid, "skill %q, resource %q: %w", skill.Name, resource.RelativePath, err)
			}
			path := filepath.Join(set.resourceDir(i), relative)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				return set, err
			}
			if err := os.WriteFile(path, resource.Content, 0o500); err != nil {
				return set, err
			}
		}
	}
	return set, nil
}

// resourceDir is named by position, since a skill's name can be any text.
func (s skillSet) resourceDir(i int) string { return filepath.Join(s.dir, strconv.Itoa(i+1)) }

// ListSkills implements sdk.SkillProvider.
func (s skillSet) ListSkills(context.Context) ([]rpc.SkillProviderDescriptor, error) {
	list := make([]rpc.SkillProviderDescriptor, len(s.skills))
	for i, skill := range s.skills {
		list[i] = rpc.SkillProviderDescriptor{Name: skill.Name, Description: skill.Description}
		if len(skill.Resources) > 0 {
			list[i].Directory = new(s.resourceDir(i))
		}
	}
	return list, nil
}

// ReadSkill implements sdk.SkillProvider.
func (s skillSet) ReadSkill(_ context.Context, name string) (string, error) {
	for _, skill := range s.skills {
		if skill.Name == name {
			return skill.Instructions, nil
		}
	}
	return "", sdk.ErrSkillNotFound
}
