package openapi

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/agenthost/agenthost/spec/wire"
)

// These stand for strings that package wire checks but gives no type.
type (
	Identifier string
	URL        string
	ContextID  string
)

const hexDigest = "[0-9a-f]{64}"

var base64 = object{"type", "string", "contentEncoding", "base64", "pattern", "^[A-Za-z0-9+/]*={0,2}$"}

func text(description, pattern string) object {
	return object{"description", description, "type", "string", "pattern", "^" + pattern + "$"}
}

func oneOf[T ~string](values ...T) object { return object{"type", "string", "enum", list(values...)} }

func between(least, most int) object {
	return object{"type", "integer", "minimum", least, "maximum", most}
}

func openSet(description, typeName string) object {
	return object{"description", description + " Other values may occur.", "type", "string", "examples", list(wireSource().valuesOf(typeName)...)}
}

var identifier = fmt.Sprintf("[A-Za-z0-9._:-]{1,%d}", wire.MaxIdentifierLength)

// scalars has the types whose wire form is not their Go form.
var scalars = map[reflect.Type]object{
	reflect.TypeFor[Identifier](): text("A name that an owner chose.", identifier),
	reflect.TypeFor[URL]():        text("An https URL with no user, query or fragment.", "https://[^/@?#]+(/[^?#]*)?"),
	reflect.TypeFor[ContextID]():  text("Names the session; derived from its tenant, project, run and session IDs.", "agentweaver-session-"+hexDigest),

	reflect.TypeFor[wire.UUID]():   text("A UUID. Derived ones have no version bits.", "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
	reflect.TypeFor[wire.Hash]():   text("A SHA-256 digest.", hexDigest),
	reflect.TypeFor[wire.Code]():   text("Names a refusal or a failure.", identifier),
	reflect.TypeFor[wire.Secret](): {"description", "A credential.", "type", "string", "format", "password", "minLength", 1},
	reflect.TypeFor[wire.Time](): text("An RFC 3339 time. Hashes cover its offset; the host writes +00:00 and up to seven fraction digits.",
		`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`).with("format", "date-time"),
	reflect.TypeFor[wire.Decimal]():   {"description", "An exact number. Hashes cover its spelling: 1.5 is not 1.50.", "type", "number"},
	reflect.TypeFor[wire.CostLimit](): {"description", "An amount of money above 0.", "type", "number"},
	reflect.TypeFor[wire.SkillContent](): {"description", "The bytes of a skill's resource.",
		"oneOf", list(base64, object{"type", "array", "items", between(0, 255)})},

	reflect.TypeFor[wire.MaterialPurpose](): oneOf(
		wire.MaterialTurnContent.Purpose(), wire.MaterialSDKCache.Purpose(), wire.MaterialConfiguration.Purpose()),
	reflect.TypeFor[wire.Reason]():        openSet("Explains an outcome.", "Reason"),
	reflect.TypeFor[wire.Unit]():          openSet("The unit of usage or of money.", "Unit"),
	reflect.TypeFor[wire.DispatchState](): openSet("The state of a workflow's dispatch.", "DispatchState"),
}

// rule gives a member's schema.
type rule func(*schemas) object

func is(schema object) rule { return func(*schemas) object { return schema } }

func like[T any](s *schemas) object { return s.of(reflect.TypeFor[T]()) }

func exactly[T any](value T) rule { return is(object{"const", value}) }

func listOf[T any](limits ...any) rule {
	return func(s *schemas) object { return like[[]T](s).with(limits...) }
}

// memberRules says what a member's Go type does not. A key is a member of
// every type, or of one as Type.member, which wins.
var memberRules = map[string]rule{}

func init() {
	for members, r := range map[string]rule{
		"contractVersion": exactly(wire.ContractVersion),

		"tenantId projectId runId sessionId agentId turnId profileId contextRevision placementUid placementProviderId " +
			"environmentId workflowStepId modelSelectionReference configurationRevision": like[Identifier],
		"actorIssuer configureEndpoint observationEndpoint issuer audience": like[URL],
		"contextId sdkSessionId":   like[ContextID],
		"VolumeSpec.environmentId": like[*Identifier],

		"revision registrationRevision sourceGrantRevision executionFence position phaseVersion placementGeneration " +
			"projectRevision projectConfigurationRevision platformRuntimeRevision resourceGeneration Image.compressedPullBytes " +
			"environmentCurrentFencingGeneration environmentProviderFencingGeneration scheduledSeconds imageReadySeconds " +
			"startedSeconds configuredSeconds readySeconds totalSeconds": is(object{"type", "integer", "minimum", 1}),
		"maxModelTurns":           is(between(1, wire.MaxModelTurnsLimit)),
		"maxToolCalls":            is(between(1, wire.MaxToolCallsLimit)),
		"Binding.maxPromptTokens": is(between(wire.MinPromptTokensLimit, wire.MaxPromptTokensLimit)),

		"Image.digest":   is(object{"type", "string", "pattern", "^sha256:" + hexDigest + "$"}),
		"Image.platform": is(oneOf(wire.ImagePlatform, wire.ImagePlatformARM64)),
		"ConfigureRequest.credentialValue Auth.credentialValue VerifyPendingRequest.credentialValue": is(
			text("A grant's secret.", hexDigest)),
		"ActivateRequest.configuration": is(object{"type", list("object", "null"), "description", fmt.Sprintf(
			"Null on a resume. At most %d characters; the delivery's configurationHash covers the bytes as sent.", wire.MaxConfigurationUnits)}),
		"SuspendRequest.workspaceFlush":   like[wire.FlushRequest],
		"ResumeRequest.restoredWorkspace": like[wire.RestoredWorkspace],

		"Message.kind SendResponse.kind":   exactly(wire.KindMessage),
		"Message.role":                     exactly(wire.RoleUser),
		"SendResponse.role":                exactly(wire.RoleAgent),
		"Message.parts SendResponse.parts": listOf[wire.Part]("minItems", 1, "maxItems", 1),
		"Part.kind":                        exactly(wire.KindText),
		"MaterialWrite.role":               is(object{"enum", list[any](wire.RoleUser, wire.RoleAssistant, nil)}),
		"Envelope.payload":                 like[wire.Payload],
		"Payload.kind":                     is(openSet("Events of other kinds are skipped.", "PayloadKind")),
		"Payload.role":                     is(object{"type", "string", "description", "Of a turn: user or assistant."}),

		"Proof.purpose":                   exactly(wire.ProofObserve),
		"ModelGrant.purpose":              exactly(wire.ModelSessionPurpose),
		"ActionAdmission.grantRevision":   exactly(wire.ActionGrantRevision),
		"Manifest.state":                  exactly(wire.ManifestSuspended),
		"JournalRebuild.nativeCacheState": exactly(wire.NativeCachePending),
		"observedEventCount":              exactly(0),
		"rangeComplete":                   exactly(true),
		"Transition.phase":                is(oneOf("prepared", "committed", "aborted")),
		"SkillSet.skills":                 listOf[wire.Skill]("maxItems", wire.MaxSkills),
		"Skill.resources":                 listOf[wire.SkillResource]("maxItems", wire.MaxSkillResources),
	} {
		for member := range strings.FieldsSeq(members) {
			memberRules[member] = r
		}
	}
}
