package copilot

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/spec/wire"
)

// skillSet serves instructions from memory. Resources are files, so that
// scripts can run, in a directory that the sandbox can only read.
type skillSet []skill

type skill struct {
	rpc.SkillProviderDescriptor
	instructions string
}

func installSkills(dir string, pinned []wire.Skill) (skillSet, error) {
	var set skillSet
	for _, p := range pinned {
		s := skill{rpc.SkillProviderDescriptor{Name: set.freeName(p.Name), Description: p.Description}, p.Instructions}
		for _, resource := range p.Resources {
			s.Directory = new(filepath.Join(dir, s.Name))
			if err := writeResource(*s.Directory, resource); err != nil {
				return nil, fmt.Errorf("skill %q, resource %q: %w", p.Name, resource.RelativePath, err)
			}
		}
		set = append(set, s)
	}
	return set, nil
}

func writeResource(dir string, resource wire.SkillResource) error {
	relative, err := filepath.Localize(resource.RelativePath)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, relative)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, resource.Content, 0o500)
}

// freeName respells a name as the runtime needs it. Over one name with a space
// or an accent, the runtime would silently drop every skill.
func (set skillSet) freeName(name string) string {
	plain := strings.TrimLeft(regexp.MustCompile(`[^A-Za-z0-9_.-]+`).ReplaceAllString(name, "-"), "_.-")
	name = plain
	for n := 1; name == "" || set.index(name) >= 0; n++ {
		name = head(fmt.Sprintf("skill%d-%s", n, plain), wire.MaxSkillNameLength)
	}
	return name
}

func (set skillSet) index(name string) int {
	return slices.IndexFunc(set, func(s skill) bool { return strings.EqualFold(s.Name, name) })
}

// confirm fails unless the runtime took every skill.
func (set skillSet) confirm(ctx context.Context, session *sdk.Session) error {
	if len(set) == 0 {
		return nil
	}
	loaded, err := session.RPC.Skills.List(ctx)
	if err != nil {
		return unavailable(ctx, "list the skills", err)
	}
	if len(loaded.Skills) != len(set) {
		return wire.Errorf(wire.CodeSkillContentInvalid, "the native runtime accepted %d of %d skills", len(loaded.Skills), len(set))
	}
	return nil
}

// ListSkills implements sdk.SkillProvider.
func (set skillSet) ListSkills(context.Context) ([]rpc.SkillProviderDescriptor, error) {
	list := make([]rpc.SkillProviderDescriptor, len(set))
	for i, s := range set {
		list[i] = s.SkillProviderDescriptor
	}
	return list, nil
}

// ReadSkill implements sdk.SkillProvider. The empty front matter keeps the
// runtime from reading the start of the instructions as settings.
func (set skillSet) ReadSkill(_ context.Context, name string) (string, error) {
	if i := set.index(name); i >= 0 {
		return "---\n---\n" + set[i].instructions, nil
	}
	return "", sdk.ErrSkillNotFound
}

// context repeats what the runtime shows the model after a skill is invoked. It
// logs that, but does not deliver it, and a resumed session needs it.
func (set skillSet) context(invoked *sdk.SkillInvokedData) *sdk.SkillContextDeliveredData {
	var files string
	if i := set.index(invoked.Name); i >= 0 && set[i].Directory != nil {
		files = "Base directory for this skill: " + *set[i].Directory + "\n\n"
	}
	return &sdk.SkillContextDeliveredData{
		Source:  "skill-" + invoked.Name,
		Content: fmt.Sprintf("<skill-context name=%q>\n%s%s\n</skill-context>", invoked.Name, files, invoked.Content),
	}
}
