package wire

import (
	"maps"
	"net/http"
	"slices"
)

// Class is what a [Code] means for whoever gets it. Decide by the class: the HTTP status only follows from it.
type Class int

// The classes.
const (
	// ClassUnavailable is no verdict: something failed or could not be reached, and a repeat may succeed.
	ClassUnavailable Class = iota
	// ClassDenied is a verdict that authority is missing. From an authority check, it ends the host.
	ClassDenied
	// ClassRefused is a verdict on one action or limit. It fails only that request or call.
	ClassRefused
	// ClassConflict contradicts what has already happened.
	ClassConflict
	// ClassBusy is a full queue.
	ClassBusy

	// The rest are faults of the request itself.
	ClassInvalid
	ClassUnauthenticated
	ClassNotFound
	ClassWrongMethod
	ClassTooLarge
	ClassWrongMediaType
)

var statuses = [...]int{
	ClassUnavailable:     http.StatusServiceUnavailable,
	ClassDenied:          http.StatusForbidden,
	ClassRefused:         http.StatusForbidden,
	ClassConflict:        http.StatusConflict,
	ClassBusy:            http.StatusTooManyRequests,
	ClassInvalid:         http.StatusBadRequest,
	ClassUnauthenticated: http.StatusUnauthorized,
	ClassNotFound:        http.StatusNotFound,
	ClassWrongMethod:     http.StatusMethodNotAllowed,
	ClassTooLarge:        http.StatusRequestEntityTooLarge,
	ClassWrongMediaType:  http.StatusUnsupportedMediaType,
}

// classes lists every code once; a test fails for one that is left out.
var classes = map[Class][]Code{
	ClassInvalid: {
		CodeAttachmentInvalid, CodeAttachmentUnsupported, CodeSeedFailed,
		CodeRequestInvalid, CodeConfigurationAudienceInvalid, CodeBindingInvalid, CodeIdentifierInvalid, CodeHashInvalid, CodeImageInvalid,
		CodeDeliveryBindingInvalid, CodeConfigurationInvalid, CodeA2AMessageInvalid, CodePriceRequired, CodeA2AContextInvalid, CodePromptCapacityExceeded,
		CodeRefreshInvalid, CodeSuspendRequestInvalid, CodeWorkspaceFlushRequestMissing, CodeWorkspaceFlushScopeInvalid,
		CodeResumeRequestInvalid, CodeResumeContentUnsupported, CodeResumeVerifyWorkspaceRequired, CodeResumeWorkspaceInvalid,
		CodeResumeBootstrapRequestInvalid, CodeReplacementLineageInvalid, CodeApprovalInvalid,
	},
	ClassUnauthenticated: {CodeUnauthenticated},
	ClassNotFound:        {CodeTaskNotFound, CodeNumericLimitDenialNotFound, CodeRouteNotFound, CodeSessionNotFound},
	ClassWrongMethod:     {CodeMethodNotAllowed},
	ClassTooLarge:        {CodeBodyTooLarge},
	ClassWrongMediaType:  {CodeMediaTypeUnsupported},
	ClassBusy:            {CodeA2APendingCapacityExceeded, CodeRateLimitExceeded},
	ClassConflict: {
		CodeDeliveryConflict, CodeConfigurationConflict, CodeA2AMessageConflict, CodeRefreshConflict, CodeSuspendOperationConflict,
		CodeTurnAlreadyRecorded, CodeTurnInterrupted, CodeTurnCanceled, CodeTaskNotCancelable, CodeMaterialReadBindingInvalid, CodeSessionConflict,
		CodeSeedConflict, CodeChangesUnavailable,
	},
	ClassDenied: {
		CodeRegistrationUnavailable, CodeRegistrationStale, CodeImageOrEndpointMismatch, CodeOwnerDenied, CodeOwnerBindingChanged,
		CodeCredentialUnavailable, CodeActorExpired, CodePlacementNotReady, CodeOwnerContextStale, CodeSkillContentStale,
		CodeSkillContentBindingMismatch, CodeSkillContentInvalid, CodeSessionProofInvalid, CodeHostNotReady, CodeReceiverUnavailable,
		CodeDeliveryUnavailable, CodePendingDeliveryInvalid, CodeGrantReceiptInvalid, CodeGrantRegistrationMismatch, CodeModelGrantStale,
		CodeSourceCredentialUnavailable, CodeRefreshCredentialUnavailable, CodeSessionSuspended, CodeSuspendAuthorityChanged,
		CodeResumeAuthorityChanged, CodeResumeContentReceiptInvalid, CodeResumeConfigurationChanged, CodeNumericLimitsUnsupported,
		CodeUsageAffinityUnavailable, CodeUsageAudienceInvalid, CodeMCPServerBindingChanged, CodeMCPToolInterceptionUnavailable,
		CodeModelReferenceUnavailable, CodeModelDisabled, CodeModelSourceModeMismatch, CodeModelBindingPinMismatch,
		CodeModelCredentialUnavailable, CodeBYOKBindingPinRequired, CodeReasoningEffortUnsupported, CodeSDKModelUnavailable,
		CodeNativeVersionMismatch, CodeCopilotAccessTokenInvalid, CodeModelPromptCapacityUnavailable, CodeCostPreflightSourceMismatch,
		CodeCostPreflightUnpriced, CodeSpendingUnavailable, CodeReplacementCacheRecoveryInvalid,
	},
	ClassRefused: {
		CodeNativeSuspendReceiptUnavailable, CodeHostPodIdentityUnavailable, CodePodObservationMismatch, CodeWorkspaceMountMismatch, CodeActionContentRequired,
		CodeTokenLimitExhausted, CodeCostLimitExhausted, CodeTurnTokenLimitExhausted, CodeTurnCostLimitExhausted,
		CodeActionDenied, CodeActionAdmissionChanged, CodeCostBudgetExhausted, CodeModelTurnLimitExhausted, CodeToolCallLimitExhausted,
		CodeModelRequestLimitExhausted, CodeToolNotRegistered, CodeToolReadOnly, CodeToolWorkspaceContainmentDenied, CodeNativeTurnUnavailable,
		CodeNativeToolCallConflict, CodeNativeToolCallUnavailable, CodeNativeToolCallIdentityInvalid, CodePermissionNotRegistered,
		CodeUserRevoked, CodeAdministratorRequired, CodeSessionLimitReached, CodeDailyLimitExhausted,
		CodeRuleDenied, CodeApprovalDenied, CodeApprovalExpired,
	},
	ClassUnavailable: {
		CodeOwnerUnavailable, CodeOwnerTimeout, CodeOwnerContractInvalid, CodeOwnerRedirectRejected, CodeOwnerCacheContractInvalid,
		CodeOwnerResponseSizeInvalid, CodeUsageSourceUnavailable, CodeUsagePersistenceFailed, CodeFixedCreditGuardUnavailable,
		CodeFixedCreditNoSendUnavailable, CodeExchangeReceiptInvalid, CodeModelGrantReceiptInvalid, CodeModelCredentialResponseInvalid,
		CodeActionAdmissionInvalid, CodeSDKSourceReceiptInvalid, CodeUsageReceiptMismatch, CodeUsageAccountingMismatch,
		CodeUsageCostSnapshotInvalid, CodeNativeTurnAdmissionInvalid, CodeNativeTurnReceiptInvalid, CodeNativeTurnAccountingInvalid,
		CodeNativeCreditDenialInvalid, CodeMaterialReceiptInvalid, CodeMaterialReadInvalid, CodeJournalPageInvalid, CodeJournalCursorInvalid,
		CodeJournalRoleInvalid, CodeJournalTurnInvalid, CodeStartupPhaseMissingOrImageMismatch, CodeStartupEvidenceInvalid,
		CodeStartupTimeBudgetExceeded, CodeExecutionFailed, CodeNativeUnavailable, CodeNativeTurnIndeterminate, CodeModelRequestFailed,
		CodeTurnSilenceExceeded, CodeToolSilenceExceeded, CodeAuditUnavailable, CodeDiskFull, CodeCheckpointFailed, CodeWorkspaceUnreadable, CodeTurnTimeExceeded, CodeModelContentFiltered, CodeModelRefused,
		CodeNumericLimitDenialInvalid, CodeRootTurnReceiptInvalid,
		CodeAnswerIncomplete, CodeAnswerTooLarge, CodeJournalContextTooLarge, CodeShuttingDown, CodeDrainDeadlineExceeded,
	},
}

// Class returns the code's class. A code of another release is no verdict.
func (c Code) Class() Class {
	for class, codes := range classes {
		if slices.Contains(codes, c) {
			return class
		}
	}
	return ClassUnavailable
}

// Status is the HTTP status of a response that carries the code.
func (c Code) Status() int { return statuses[c.Class()] }

// Codes lists every known code, sorted.
func Codes() []Code {
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(classes))...)))
}
