package strict

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// The records of SkillRuntimeContentContracts.cs, with the content in the embedded owners' form or in upstream's.
type (
	skillSet[Content any] struct {
		skillHeader
		Skills []skill[Content] `json:"skills"`
	}
	skillHeader struct {
		version
		instance
		ProjectConfigurationRevision int64  `json:"projectConfigurationRevision"`
		ExecutionFence               int64  `json:"executionFence"`
		TenantID                     string `json:"tenantId"`
		identity
		AgentID               string `json:"agentId"`
		AcceptedSelectionHash string `json:"acceptedSelectionHash"`
	}
	skill[Content any] struct {
		skillText
		ContentDigest string                   `json:"contentDigest"`
		Resources     []skillResource[Content] `json:"resources"`
	}
	skillText struct {
		SkillID      string `json:"skillId"`
		Revision     int64  `json:"revision"`
		Name         string `json:"name"`
		Description  string `json:"description"`
		Instructions string `json:"instructions"`
	}
	skillResource[Content any] struct {
		RelativePath string  `json:"relativePath"`
		Content      Content `json:"content"`
		SHA256       string  `json:"sha256"`
	}
)

// readSkills is RuntimeSkillContentOwner.cs ReadCurrentAsync. An ImmutableArray<byte> is written as numbers.
func readSkills(c *call) (string, error) {
	stored, err := fetch[skillSet[[]byte]](c)
	set := skillSet[[]int64]{skillHeader: stored.skillHeader}
	for _, s := range stored.Skills {
		projected := skill[[]int64]{skillText: s.skillText, ContentDigest: digest(s)}
		for _, r := range s.Resources {
			numbers := make([]int64, len(r.Content))
			for i, b := range r.Content {
				numbers[i] = int64(b)
			}
			projected.Resources = append(projected.Resources, skillResource[[]int64]{r.RelativePath, numbers, hash(string(r.Content))})
		}
		set.Skills = append(set.Skills, projected)
	}
	return encode(web, set), err
}

// digest is SkillRuntimeContentContracts.cs ComputeContentDigest.
func digest(s skill[[]byte]) string {
	number := func(n int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
	frames := []string{"agentweaver.skill-content.v1", s.Name, s.Description, s.Instructions, number(len(s.Resources))}
	ordinal := func(a, b skillResource[[]byte]) int {
		return slices.Compare(utf16.Encode([]rune(a.RelativePath)), utf16.Encode([]rune(b.RelativePath)))
	}
	for _, r := range slices.SortedFunc(slices.Values(s.Resources), ordinal) {
		frames = append(frames, r.RelativePath, string(r.Content))
	}
	var framed []byte
	for _, frame := range frames {
		framed = append(framed, number(len(frame))+frame...)
	}
	return hash(string(framed))
}
