package wire

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func resource(path, content string) SkillResource {
	return SkillResource{RelativePath: path, Content: SkillContent(content), SHA256: HashText(content)}
}

func skill(name string, resources ...SkillResource) Skill {
	s := Skill{SkillID: name, Revision: 1, Name: name, Description: "d", Instructions: "i", Resources: resources}
	s.ContentDigest = s.Digest()
	return s
}

func TestSkillDigest(t *testing.T) {
	equal(t, skill("n", resource("b", "2"), resource("a", "1")).Digest(),
		frames("agentweaver.skill-content.v1", "n", "d", "i", "\x00\x00\x00\x02", "a", "1", "b", "2"))
}

func TestSkillContentReadsBothForms(t *testing.T) {
	for _, body := range []string{`[104,105]`, `"aGk="`} {
		equal(t, string(must.Get(DecodeReply[SkillContent]([]byte(body)))), "hi")
	}
	_, err := DecodeReply[SkillContent]([]byte(`[256]`))
	equal(t, CodeOf(err), CodeOwnerContractInvalid)
}

func TestSkillSetBelongsToOneRegistration(t *testing.T) {
	r := exampleRegistration()
	set := must.Get(DecodeReply[SkillSet](must.Get(Encode(NewSkillSet(r, []Skill{skill("n", resource("docs/é.md", "é"))})))))
	equal(t, set.Verify(r), nil)
	equal(t, set.SamePins(set), true)
	equal(t, set.SamePins(NewSkillSet(r, []Skill{skill("n")})), false)
	r.Binding.ExecutionFence++
	refused(t, set.Verify(r), CodeSkillContentBindingMismatch, "another registration")
}

func TestSkillRules(t *testing.T) {
	changed := skill("n")
	changed.Instructions = "other"
	big := func(name string, files int) Skill {
		var resources []SkillResource
		for i := range files {
			resources = append(resources, resource(fmt.Sprint(i), strings.Repeat("a", MaxSkillFileBytes)))
		}
		return skill(name, resources...)
	}
	atTheLimits := []Skill{big("a", 4), skill("b", resource(strings.Repeat("d/", 511)+"ab", ""))}
	if err := ValidateSkills(atTheLimits); err != nil {
		t.Errorf("skills that Orchestrator accepts: %v", err)
	}
	for cause, skills := range map[string][]Skill{
		"33 skills":            make([]Skill, MaxSkills+1),
		"its digest":           {changed},
		"its hash":             {skill("n", SkillResource{RelativePath: "a"})},
		"1 to 64":              {skill(strings.Repeat("n", 65))},
		`"../a" is not a safe`: {skill("n", resource("../a", ""))},
		`"/a" is not a safe`:   {skill("n", resource("/a", ""))},
		"twice":                {skill("n", resource("a", ""), resource("A", ""))},
		"without NUL":          {skill("n", resource("a", "\x00"))},
		"more than 1048576":    {big("n", 5)},
		"the limit is 2097152": {big("a", 3), big("b", 3), big("c", 3)},
	} {
		refused(t, ValidateSkills(skills), CodeSkillContentInvalid, cause)
	}
}
