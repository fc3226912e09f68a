package wire

import (
	"net/url"
	"strconv"
	"strings"
)

// Headers. All but the first are additions to upstream's protocol.
const (
	HeaderTenant      = "X-Agentweaver-Tenant"
	HeaderDetail      = "Agenthost-Detail"       // the cause of an error
	HeaderSent        = "Agenthost-Sent"         // a Sent, on the error of a turn
	HeaderAnswerParts = "Agenthost-Answer-Parts" // on PathTurnAccounting: how many parts the stored answer has
)

// The host's routes. They are POST unless marked.
const (
	PathLive  = "/health/live"  // GET → Health
	PathReady = "/health/ready" // GET → Health

	PathConfigure       = "/runtime/v1/configure"                       // ConfigureRequest → DeliveryReceipt
	PathActivate        = "/runtime/v1/configure/activate"              // ActivateRequest → Readiness
	PathResumeState     = "/runtime/v1/configure/resume-state"          // ResumeBootstrap → ResumeStateReceipt
	PathRefresh         = "/runtime/v1/refresh"                         // RefreshRequest → RefreshReceipt
	PathReadiness       = "/runtime/v1/readiness"                       // GET → Readiness
	PathSend            = "/runtime/v1/a2a/message:send"                // SendRequest → SendResponse
	PathSuspend         = "/runtime/v1/suspend"                         // SuspendRequest → SuspendReceipt
	PathWorkspaceResume = "/runtime/v1/workspace/resume"                // ResumeRequest → ResumeReceipt
	PathGuardRead       = "/runtime/v1/turns/fixed-credit-denials/read" // GuardReadRequest → FixedCreditDenial
	PathDenialRead      = "/runtime/v1/turns/denials/read"              // DenialReadRequest → DenialRecord

	PathLimitDenialRead   = "/runtime/v1/turns/numeric-limit-denials/read" // LimitDenialReadRequest → LimitDenial
	PathReadinessEvidence = "/runtime/v1/readiness/evidence"               // GET → ReadinessEvidence
)

const (
	internalRuntime = "/internal/runtime/"
	internalSession = "/internal/sessions/{sessionId}/"
	internalProfile = "/internal/projects/{projectId}/runs/{runId}/environments/{environmentId}" +
		"/coordination/sessions/{sessionId}/runtime-bootstrap/profiles/{profileId}/"
)

// Identity's routes, all POST.
const (
	PathVerifyPending = internalRuntime + "bootstrap/verify-pending" // VerifyPendingRequest → Grant
	PathConsume       = internalRuntime + "bootstrap/consume"        // Auth → Grant
	PathExchange      = internalRuntime + "bootstrap/exchange"       // Auth → Exchange
	PathSourceVerify  = internalRuntime + "source/verify"            // Auth → Grant
	PathSourceRotate  = internalRuntime + "source/rotate"            // Auth → Exchange
	PathSourceRevoke  = internalRuntime + "source/revoke"            // Auth → Grant
	PathModelGrant    = internalRuntime + "model-session/grant"      // ModelGrantRequest → ModelGrant
	PathModelRedeem   = internalRuntime + "model-session/redeem"     // ModelReceiptRequest → ModelCredential
	PathModelVerify   = internalRuntime + "model-session/verify"     // ModelReceiptRequest → ModelGrant
)

// Environment's routes, both GET.
// Patterns are in the syntax of net/http's ServeMux; each has a function that fills it.
const (
	PatternPlacement = internalProfile + "readiness"       // → PlacementReadiness
	PatternPod       = internalProfile + "pod-observation" // → PodObservation
)

// Orchestrator's routes. They are POST unless marked.
const (
	PatternRegistration = internalRuntime + "registrations/{runtimeInstanceId}" // GET → Registration
	PatternSkills       = PatternRegistration + "/skills"                       // GET → SkillSet
	PatternSource       = internalRuntime + "sources/{runtimeInstanceId}"       // SourceRequest → SourceReceipt

	PathAuthorize       = internalRuntime + "actions/authorize"  // Action → ActionAdmission
	PathVerifyAction    = internalRuntime + "actions/verify"     // ActionAdmission, echoed
	PathUsage           = internalRuntime + "observations"       // UsageRequest → UsageReceipt
	PathTurnBegin       = internalRuntime + "turns/begin"        // BeginRequest → BeginResult
	PathTurnObservation = internalRuntime + "turns/observations" // TurnObservationRequest → RecordedTurn
	PathTurnAccounting  = internalRuntime + "turns/accounting"   // AccountingRequest → AccountedTurn
	PathTurnCompletion  = internalRuntime + "turns/completion"   // TurnCompletionRequest → TurnCompletion; optional
	PathTurnComplete    = internalRuntime + "turns/complete"     // TurnCompleteRequest → TurnCompletion; optional

	PathGuardRecord  = internalRuntime + "turns/fixed-credit-denials/record"  // GuardRequest → Guard
	PathZeroProof    = internalRuntime + "turns/fixed-credit-denials/no-send" // ZeroProofRequest → ZeroProof
	PathGuardLookup  = internalRuntime + "turns/fixed-credit-denials/read"    // GuardLookup → FixedCreditDenial
	PathNoSend       = internalRuntime + "turns/no-send"                      // NoSendRequest → NoSend
	PathDenialLookup = internalRuntime + "turns/denials/read"                 // DenialLookup → DenialRecord

	PathAuthorizeContent  = internalRuntime + "actions/authorize-content"    // ActionContent → ActionAdmission
	PathLimitDenialLookup = internalRuntime + "actions/numeric-denials/read" // LimitDenialLookup → LimitDenialRecord

	PathSuspendCurrent   = internalRuntime + "suspend/require-current"          // SuspendRequest, echoed
	PathResumeCurrent    = internalRuntime + "resume/require-current"           // ResumeRequest, echoed
	PathBootstrapCurrent = internalRuntime + "resume/require-bootstrap-current" // ResumeBootstrap, echoed
)

// Events' routes. They are POST unless marked.
const (
	PatternMaterial      = internalSession + "material"              // MaterialWrite → Ack
	PatternConfiguration = internalSession + "runtime-configuration" // MaterialWrite → Ack
	PatternMaterialRead  = PatternMaterial + "/{eventId}/{kind}"     // GET → MaterialRead
	PatternJournal       = internalSession + "events"                // GET ?limit&cursor → JournalPage
	PatternUsageAck      = internalSession + "usage-receipts"        // UsageAckRequest → UsageAck
	PatternPreflight     = PatternSource + "/cost-preflight"         // PreflightRequest → Preflight
	PatternCalls         = internalSession + "calls"                 // CallRecordWrite → CallRecordAck, and GET ?after → CallPage; optional

	PathResumeConfiguration = internalRuntime + "resume/configuration" // ResumeBootstrap → MaterialRead
)

// PlacementPath fills [PatternPlacement].
func PlacementPath(b Binding) string {
	return fill(PatternPlacement, b.ProjectID, b.RunID, b.EnvironmentID, b.SessionID, b.ProfileID)
}

// PodPath fills [PatternPod].
func PodPath(b Binding) string {
	return fill(PatternPod, b.ProjectID, b.RunID, b.EnvironmentID, b.SessionID, b.ProfileID)
}

// RegistrationPath fills [PatternRegistration].
func RegistrationPath(instance UUID) string { return fill(PatternRegistration, instance.String()) }

// SkillsPath fills [PatternSkills].
func SkillsPath(instance UUID) string { return fill(PatternSkills, instance.String()) }

// SourcePath fills [PatternSource].
func SourcePath(instance UUID) string { return fill(PatternSource, instance.String()) }

// PreflightPath fills [PatternPreflight].
func PreflightPath(instance UUID) string { return fill(PatternPreflight, instance.String()) }

// MaterialWritePath fills [PatternConfiguration] for that kind, and [PatternMaterial] for the others.
func MaterialWritePath(sessionID string, kind MaterialKind) string {
	if kind == MaterialConfiguration {
		return fill(PatternConfiguration, sessionID)
	}
	return fill(PatternMaterial, sessionID)
}

// MaterialReadPath fills [PatternMaterialRead]. [ParseEnum] reads the kind back.
func MaterialReadPath(sessionID string, eventID UUID, kind MaterialKind) string {
	return fill(PatternMaterialRead, sessionID, eventID.String(), upperFirst(string(kind)))
}

// JournalPath fills [PatternJournal] and adds the query. The first page has the cursor "".
func JournalPath(sessionID, cursor string) string {
	path := fill(PatternJournal, sessionID) + "?limit=" + strconv.Itoa(JournalPageSize)
	if cursor != "" {
		path += "&cursor=" + url.QueryEscape(cursor)
	}
	return path
}

// CallsPath fills [PatternCalls].
func CallsPath(sessionID string) string { return fill(PatternCalls, sessionID) }

// UsageAckPath fills [PatternUsageAck].
func UsageAckPath(sessionID string) string { return fill(PatternUsageAck, sessionID) }

// fill replaces a pattern's wildcards, in order.
func fill(pattern string, segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		before, wildcard, _ := strings.Cut(pattern, "{")
		_, pattern, _ = strings.Cut(wildcard, "}")
		path.WriteString(before)
		path.WriteString(url.PathEscape(segment))
	}
	path.WriteString(pattern)
	return path.String()
}
