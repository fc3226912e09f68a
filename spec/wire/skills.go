package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on skills. Lengths are in UTF-16 units.
const (
	MaxSkills                 = 32
	MaxSkillSetBytes          = 2 << 20
	MaxSkillBytes             = 1 << 20 // all resources together
	MaxSkillNameLength        = 64
	MaxSkillDescriptionLength = 1024
	MaxSkillFileBytes         = 256 << 10 // the instructions, or one resource
	MaxSkillResources         = 64
	MaxSkillPathLength        = 1024
)

// SkillSet is the skills that are assigned to a registration, in order.
type SkillSet struct {
	ContractVersion              int     `json:"contractVersion"`
	RuntimeInstanceID            UUID    `json:"runtimeInstanceId"`
	RegistrationRevision         int64   `json:"registrationRevision"`
	ProjectConfigurationRevision int64   `json:"projectConfigurationRevision"`
	ExecutionFence               int64   `json:"executionFence"`
	TenantID                     string  `json:"tenantId"`
	ProjectID                    string  `json:"projectId"`
	RunID                        string  `json:"runId"`
	SessionID                    string  `json:"sessionId"`
	AgentID                      string  `json:"agentId"`
	AcceptedSelectionHash        Hash    `json:"acceptedSelectionHash"`
	Skills                       []Skill `json:"skills"`
}

// Skill is one pinned revision of a skill.
type Skill struct {
	SkillID       string          `json:"skillId"`
	Revision      int64           `json:"revision"`
	Name          string          `json:"name"`
	Description   string          `json:"description"`
	Instructions  string          `json:"instructions"`
	ContentDigest Hash            `json:"contentDigest"`
	Resources     []SkillResource `json:"resources"`
}

// SkillResource is a text file that comes with a skill.
type SkillResource struct {
	RelativePath string       `json:"relativePath"`
	Content      SkillContent `json:"content"`
	SHA256       Hash         `json:"sha256"`
}

// SkillContent is the bytes of a resource. It is written as base64.
type SkillContent []byte

// UnmarshalJSONFrom reads base64, or an array of byte numbers.
func (c *SkillContent) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*[]byte)(c))
	}
	type number uint8 // only a slice of plain bytes is read as base64
	var numbers []number
	err := json.UnmarshalDecode(dec, &numbers)
	*c = make(SkillContent, len(numbers))
	for i, n := range numbers {
		(*c)[i] = byte(n)
	}
	return err
}

// NewSkillSet returns the skills under the header that binds them to a registration.
func NewSkillSet(r Registration, skills []Skill) SkillSet {
	b := r.Binding
	return SkillSet{
		ContractVersion:              ContractVersion,
		RuntimeInstanceID:            r.RuntimeInstanceID,
		RegistrationRevision:         r.Revision,
		ProjectConfigurationRevision: b.ProjectConfigurationRevision,
		ExecutionFence:               b.ExecutionFence,
		TenantID:                     b.TenantID,
		ProjectID:                    b.ProjectID,
		RunID:                        b.RunID,
		SessionID:                    b.SessionID,
		AgentID:                      b.AgentID,
		AcceptedSelectionHash:        b.AcceptedSelectionHash,
		Skills:                       skills,
	}
}

// Verify checks that the set belongs to the registration, and that every limit and digest holds.
func (s SkillSet) Verify(r Registration) error {
	skills := s.Skills
	s.Skills = nil
	if !reflect.DeepEqual(s, NewSkillSet(r, nil)) {
		return Errorf(CodeSkillContentBindingMismatch, "the skills belong to another registration")
	}
	return ValidateSkills(skills)
}

// SamePins reports whether both sets list the same IDs, revisions and digests, in the same order.
func (s SkillSet) SamePins(other SkillSet) bool {
	return slices.EqualFunc(s.Skills, other.Skills, func(a, b Skill) bool {
		return a.SkillID == b.SkillID && a.Revision == b.Revision && a.ContentDigest == b.ContentDigest
	})
}

// Digest computes the skill's ContentDigest.
func (s Skill) Digest() Hash {
	sum := sha256.New()
	for _, text := range []string{"agentweaver.skill-content.v1", s.Name, s.Description, s.Instructions} {
		writeFrame(sum, []byte(text))
	}
	writeFrame(sum, binary.BigEndian.AppendUint32(nil, uint32(len(s.Resources))))
	byPath := func(a, b SkillResource) int { return CompareUTF16(a.RelativePath, b.RelativePath) }
	for _, resource := range slices.SortedFunc(slices.Values(s.Resources), byPath) {
		writeFrame(sum, []byte(resource.RelativePath))
		writeFrame(sum, resource.Content)
	}
	return hexHash(sum.Sum(nil))
}

// ValidateSkills checks limits, paths and digests. It fails with [CodeSkillContentInvalid].
func ValidateSkills(skills []Skill) error {
	if len(skills) > MaxSkills {
		return Errorf(CodeSkillContentInvalid, "there are %d skills; the limit is %d", len(skills), MaxSkills)
	}
	total := 0
	for _, skill := range skills {
		if err := skill.validate(); err != nil {
			return Errorf(CodeSkillContentInvalid, "skill %s: %w", quoteName(skill.Name), err)
		}
		total += skill.size()
	}
	if total > MaxSkillSetBytes {
		return Errorf(CodeSkillContentInvalid, "the skills hold %d bytes; the limit is %d", total, MaxSkillSetBytes)
	}
	return nil
}

func (s Skill) size() int {
	size := len(s.Instructions)
	for _, resource := range s.Resources {
		size += len(resource.Content)
	}
	return size
}

func (s Skill) validate() error {
	switch {
	case s.Name == "" || utf16Length(s.Name) > MaxSkillNameLength:
		return fmt.Errorf("the name must have 1 to %d characters", MaxSkillNameLength)
	case utf16Length(s.Description) > MaxSkillDescriptionLength:
		return fmt.Errorf("the description has more than %d characters", MaxSkillDescriptionLength)
	case len(s.Instructions) > MaxSkillFileBytes:
		return fmt.Errorf("the instructions have more than %d bytes", MaxSkillFileBytes)
	case !isText(s.Name) || !isText(s.Description) || !isText(s.Instructions):
		return errors.New("the name, description and instructions must be UTF-8 without NUL")
	case len(s.Resources) > MaxSkillResources:
		return fmt.Errorf("it has more than %d resources", MaxSkillResources)
	case s.size()-len(s.Instructions) > MaxSkillBytes:
		return fmt.Errorf("its resources hold more than %d bytes", MaxSkillBytes)
	}
	paths := foldedSet{}
	for _, resource := range s.Resources {
		if err := resource.validate(); err != nil {
			return fmt.Errorf("resource %s %w", quoteName(resource.RelativePath), err)
		}
		if !paths.add(resource.RelativePath) {
			return fmt.Errorf("resource %s is listed twice, ignoring case", quoteName(resource.RelativePath))
		}
	}
	if s.ContentDigest != s.Digest() {
		return errors.New("the content does not match its digest")
	}
	return nil
}

func (r SkillResource) validate() error {
	path := r.RelativePath
	switch {
	case !fs.ValidPath(path) || path == "." || strings.ContainsAny(path, `\:`) || strings.ContainsFunc(path, unicode.IsControl):
		return errors.New("is not a safe relative path")
	case utf16Length(path) > MaxSkillPathLength:
		return fmt.Errorf("has a path of more than %d characters", MaxSkillPathLength)
	case len(r.Content) > MaxSkillFileBytes:
		return fmt.Errorf("has more than %d bytes", MaxSkillFileBytes)
	case !isText(string(r.Content)):
		return errors.New("must be UTF-8 without NUL")
	case r.SHA256 != HashBytes(r.Content):
		return errors.New("does not match its hash")
	}
	return nil
}

func isText(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

// foldedSet holds names that must differ in more than case.
type foldedSet map[string]bool

// add reports whether the name is new.
func (s foldedSet) add(name string) bool {
	key := strings.ToUpper(name)
	isNew := !s[key]
	s[key] = true
	return isNew
}
