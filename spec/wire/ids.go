package wire

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
)

// DeriveUUID returns the UUID for a list of parts, which must hold no NUL. The
// first part should name the purpose. The result has no version bits.
func DeriveUUID(parts ...string) UUID { return digestUUID(strings.Join(parts, "\x00")) }

// digestUUID reads a digest as .NET reads a Guid: the first three groups are little-endian.
func digestUUID(text string) UUID {
	digest := sha256.Sum256([]byte(text))
	id := UUID(digest[:16])
	slices.Reverse(id[0:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}

// ContextID names the session, both as an A2A context and to the SDK. Every instance of a session has the same.
func (b Binding) ContextID() string {
	return "agentweaver-session-" + string(HashText(b.TenantID+"\x00"+b.ProjectID+"\x00"+b.RunID+"\x00"+b.SessionID))
}

// UsageEventID is the event ID of the usage that a native event reports.
func UsageEventID(instance UUID, sdkSessionID string, sdkEventID UUID) UUID {
	return DeriveUUID("agentweaver.sdk.usage.v1", instance.String(), sdkSessionID, sdkEventID.String())
}

// ToolPhase tells apart the admissions of one tool call.
type ToolPhase string

// The invocation itself, and the permissions that may follow it.
const (
	ToolInvocation      ToolPhase = "invocation"
	ToolPermissionRead  ToolPhase = "permission:read"
	ToolPermissionWrite ToolPhase = "permission:write"
	ToolPermissionShell ToolPhase = "permission:shell"
)

// ToolActionID is the event ID of the [Action] for one phase of a tool call.
func ToolActionID(r Registration, messageID UUID, callID string, phase ToolPhase) UUID {
	id := digestUUID(strings.Join([]string{
		"agentweaver:native-tool:v1",
		withoutDashes(r.RuntimeInstanceID),
		strconv.FormatInt(r.Revision, 10),
		strconv.FormatInt(r.Binding.ExecutionFence, 10),
		r.Binding.ContextID(),
		r.Binding.TurnID,
		withoutDashes(messageID),
		callID,
		string(phase),
	}, "\n"))
	id[15] |= 1 // never the nil UUID
	return id
}

// ResumeOperations holds the operation IDs of one attempt to resume.
type ResumeOperations struct{ Bootstrap, Consume, Exchange UUID }

// ResumeOperationIDs derives the operation IDs that a [ResumeBootstrap] must carry.
func ResumeOperationIDs(operation, attempt UUID) ResumeOperations {
	derive := func(purpose string) UUID {
		return DeriveUUID("agentweaver.runtime.resume.v1", purpose, operation.String(), attempt.String(), "0")
	}
	return ResumeOperations{Bootstrap: derive("bootstrap"), Consume: derive("consume"), Exchange: derive("exchange")}
}

// AssistantEventID is the event ID under which Agentweaver's owners expect the whole answer to a message.
func AssistantEventID(messageID UUID) UUID {
	return digestUUID("agentweaver:a2a:assistant:" + withoutDashes(messageID))
}

// The IDs below are this host's own. Deriving them makes each write
// safe to repeat, and lets a later instance find what an earlier one stored.

// ModelTurnActionID is the event ID of the [Action] that admits a turn.
// It covers the prompt, because a refused ID may come again with other text.
func ModelTurnActionID(instance, messageID UUID, prompt Hash) UUID {
	return DeriveUUID("agenthost.model-turn.v1", instance.String(), messageID.String(), string(prompt))
}

// AnswerEventID is the event ID of one part, counted from 0, of the answer to a message.
func AnswerEventID(contextID string, messageID UUID, part int) UUID {
	return DeriveUUID("agenthost.answer.v1", contextID, messageID.String(), strconv.Itoa(part))
}

// CacheEventID is the event ID of one part, counted from 0, of the cache written after a message.
func CacheEventID(instance, messageID UUID, part int) UUID {
	return DeriveUUID("agenthost.cache.v1", instance.String(), messageID.String(), strconv.Itoa(part))
}

// MessageUUID maps a standard A2A message ID, which is any string, to a message
// ID. A lowercase UUID with dashes is itself, unless nil; the rest are derived.
func MessageUUID(s string) UUID {
	if id, err := uuid.Parse(s); err == nil && id != uuid.Nil && id.String() == s {
		return id
	}
	return DeriveUUID("agenthost.message.v1", s)
}

// SplitAnswer cuts an answer into the parts that are stored, each valid UTF-8
// of at most [MaxMaterialBytes]. An empty answer has no parts, since material
// cannot be empty.
func SplitAnswer(answer string) []string {
	var parts []string
	for answer != "" {
		end := min(len(answer), MaxMaterialBytes)
		for end < len(answer) && end > MaxMaterialBytes-utf8.UTFMax && !utf8.RuneStart(answer[end]) {
			end--
		}
		parts, answer = append(parts, answer[:end]), answer[end:]
	}
	return parts
}
