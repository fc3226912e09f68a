package wire

// Code names a refusal or a failure on the wire. Each has a [Class].
type Code string

// Bad input.
const (
	CodeRequestInvalid                Code = "runtime_request_invalid"
	CodeConfigurationAudienceInvalid  Code = "runtime_configuration_audience_invalid"
	CodeBindingInvalid                Code = "runtime_binding_invalid"
	CodeIdentifierInvalid             Code = "runtime_identifier_invalid"
	CodeHashInvalid                   Code = "runtime_hash_invalid"
	CodeImageInvalid                  Code = "runtime_image_invalid"
	CodeDeliveryBindingInvalid        Code = "runtime_delivery_binding_invalid"
	CodeConfigurationInvalid          Code = "runtime_configuration_invalid"
	CodeA2AMessageInvalid             Code = "runtime_a2a_message_invalid"
	CodePriceRequired                 Code = "runtime_price_required"
	CodeA2AContextInvalid             Code = "runtime_a2a_context_invalid"
	CodeAttachmentInvalid             Code = "runtime_attachment_invalid"
	CodeAttachmentUnsupported         Code = "runtime_attachment_unsupported"
	CodePromptCapacityExceeded        Code = "runtime_prompt_capacity_exceeded"
	CodeRefreshInvalid                Code = "runtime_refresh_invalid"
	CodeSuspendRequestInvalid         Code = "runtime_suspend_request_invalid"
	CodeWorkspaceFlushRequestMissing  Code = "runtime_workspace_flush_request_missing"
	CodeWorkspaceFlushScopeInvalid    Code = "runtime_workspace_flush_scope_invalid"
	CodeResumeRequestInvalid          Code = "runtime_resume_request_invalid"
	CodeResumeContentUnsupported      Code = "runtime_resume_content_unsupported"
	CodeResumeVerifyWorkspaceRequired Code = "runtime_resume_verify_workspace_required"
	CodeResumeWorkspaceInvalid        Code = "runtime_resume_workspace_invalid"
	CodeResumeBootstrapRequestInvalid Code = "runtime_resume_bootstrap_request_invalid"
	CodeReplacementLineageInvalid     Code = "runtime_replacement_lineage_invalid"
	CodeApprovalInvalid               Code = "runtime_approval_invalid"
)

// Requests that the server turns away.
const (
	CodeUnauthenticated            Code = "runtime_unauthenticated"
	CodeTaskNotFound               Code = "runtime_task_not_found"
	CodeNumericLimitDenialNotFound Code = "runtime_numeric_limit_denial_not_found"
	CodeRouteNotFound              Code = "runtime_route_not_found"
	CodeMethodNotAllowed           Code = "runtime_method_not_allowed"
	CodeBodyTooLarge               Code = "runtime_body_too_large"
	CodeMediaTypeUnsupported       Code = "runtime_media_type_unsupported"
	CodeA2APendingCapacityExceeded Code = "runtime_a2a_pending_capacity_exceeded"
)

// Conflicts with what has already happened. Repeating the request does not help.
const (
	CodeDeliveryConflict           Code = "runtime_delivery_conflict"
	CodeConfigurationConflict      Code = "runtime_configuration_conflict"
	CodeA2AMessageConflict         Code = "runtime_a2a_message_conflict"
	CodeRefreshConflict            Code = "runtime_refresh_conflict"
	CodeSuspendOperationConflict   Code = "runtime_suspend_operation_conflict"
	CodeTurnAlreadyRecorded        Code = "runtime_turn_already_recorded"
	CodeTurnInterrupted            Code = "runtime_turn_interrupted"
	CodeTurnCanceled               Code = "runtime_turn_canceled"
	CodeTaskNotCancelable          Code = "runtime_task_not_cancelable"
	CodeMaterialReadBindingInvalid Code = "runtime_material_read_binding_invalid"
)

// Authority that is missing, has changed or has run out.
const (
	CodeRegistrationUnavailable         Code = "runtime_registration_unavailable"
	CodeRegistrationStale               Code = "runtime_registration_stale"
	CodeImageOrEndpointMismatch         Code = "runtime_image_or_endpoint_mismatch"
	CodeOwnerDenied                     Code = "runtime_owner_denied"
	CodeOwnerBindingChanged             Code = "runtime_owner_binding_changed"
	CodeCredentialUnavailable           Code = "runtime_credential_unavailable"
	CodeActorExpired                    Code = "runtime_actor_expired"
	CodePlacementNotReady               Code = "runtime_placement_not_ready"
	CodeOwnerContextStale               Code = "runtime_owner_context_stale"
	CodeSkillContentStale               Code = "runtime_skill_content_stale"
	CodeSkillContentBindingMismatch     Code = "runtime_skill_content_binding_mismatch"
	CodeSkillContentInvalid             Code = "runtime_skill_content_invalid"
	CodeSessionProofInvalid             Code = "runtime_session_proof_invalid"
	CodeHostNotReady                    Code = "runtime_host_not_ready"
	CodeReceiverUnavailable             Code = "runtime_receiver_unavailable"
	CodeDeliveryUnavailable             Code = "runtime_delivery_unavailable"
	CodePendingDeliveryInvalid          Code = "runtime_pending_delivery_invalid"
	CodeGrantReceiptInvalid             Code = "runtime_grant_receipt_invalid"
	CodeGrantRegistrationMismatch       Code = "runtime_grant_registration_mismatch"
	CodeModelGrantStale                 Code = "runtime_model_grant_stale"
	CodeSourceCredentialUnavailable     Code = "runtime_source_credential_unavailable"
	CodeRefreshCredentialUnavailable    Code = "runtime_refresh_credential_unavailable"
	CodeSessionSuspended                Code = "runtime_session_suspended"
	CodeNativeSuspendReceiptUnavailable Code = "runtime_native_suspend_receipt_unavailable"
	CodeSuspendAuthorityChanged         Code = "runtime_suspend_authority_changed"
	CodeResumeAuthorityChanged          Code = "runtime_resume_authority_changed"
	CodeResumeContentReceiptInvalid     Code = "runtime_resume_content_receipt_invalid"
	CodeResumeConfigurationChanged      Code = "runtime_resume_configuration_changed"
)

// Bindings that this host cannot serve.
const (
	CodeNumericLimitsUnsupported        Code = "runtime_numeric_limits_unsupported"
	CodeUsageAffinityUnavailable        Code = "runtime_usage_affinity_unavailable"
	CodeUsageAudienceInvalid            Code = "runtime_usage_audience_invalid"
	CodeMCPServerBindingChanged         Code = "runtime_mcp_server_binding_changed"
	CodeMCPToolInterceptionUnavailable  Code = "runtime_mcp_tool_interception_unavailable"
	CodeModelReferenceUnavailable       Code = "runtime_model_reference_unavailable"
	CodeModelDisabled                   Code = "runtime_model_disabled"
	CodeModelSourceModeMismatch         Code = "runtime_model_source_mode_mismatch"
	CodeModelBindingPinMismatch         Code = "runtime_model_binding_pin_mismatch"
	CodeModelCredentialUnavailable      Code = "runtime_model_credential_unavailable"
	CodeBYOKBindingPinRequired          Code = "runtime_byok_binding_pin_required"
	CodeReasoningEffortUnsupported      Code = "runtime_reasoning_effort_unsupported"
	CodeSDKModelUnavailable             Code = "runtime_sdk_model_unavailable"
	CodeNativeVersionMismatch           Code = "runtime_native_version_mismatch"
	CodeCopilotAccessTokenInvalid       Code = "runtime_copilot_access_token_invalid"
	CodeModelPromptCapacityUnavailable  Code = "runtime_model_prompt_capacity_unavailable"
	CodeReplacementCacheRecoveryInvalid Code = "runtime_replacement_cache_recovery_invalid"
	CodeHostPodIdentityUnavailable      Code = "runtime_host_pod_identity_unavailable"
	CodePodObservationMismatch          Code = "runtime_pod_observation_mismatch"
	CodeWorkspaceMountMismatch          Code = "runtime_workspace_mount_mismatch"
	CodeCostPreflightSourceMismatch     Code = "runtime_cost_preflight_source_mismatch"
	CodeCostPreflightUnpriced           Code = "runtime_cost_preflight_unpriced"
	CodeSpendingUnavailable             Code = "runtime_spending_unavailable"
)

// Actions that an owner did not allow, and limits that were reached.
const (
	CodeActionDenied               Code = "runtime_action_denied"
	CodeActionContentRequired      Code = "runtime_action_content_required"
	CodeActionAdmissionChanged     Code = "runtime_action_admission_changed"
	CodeCostBudgetExhausted        Code = "runtime_cost_budget_exhausted"
	CodeModelTurnLimitExhausted    Code = "runtime_model_turn_limit_exhausted"
	CodeToolCallLimitExhausted     Code = "runtime_tool_call_limit_exhausted"
	CodeModelRequestLimitExhausted Code = "runtime_model_request_limit_exhausted"
	CodeTokenLimitExhausted        Code = "runtime_token_limit_exhausted"
	CodeCostLimitExhausted         Code = "runtime_cost_limit_exhausted"
	CodeTurnTokenLimitExhausted    Code = "runtime_turn_token_limit_exhausted"
	CodeTurnCostLimitExhausted     Code = "runtime_turn_cost_limit_exhausted"
)

// Refusals of one tool call. They go to the model, not to the caller.
const (
	CodeToolNotRegistered              Code = "runtime_tool_not_registered"
	CodeToolReadOnly                   Code = "runtime_tool_read_only"
	CodeToolWorkspaceContainmentDenied Code = "runtime_tool_workspace_containment_denied"
	CodeNativeTurnUnavailable          Code = "runtime_native_turn_unavailable"
	CodeNativeToolCallConflict         Code = "runtime_native_tool_call_conflict"
	CodeNativeToolCallUnavailable      Code = "runtime_native_tool_call_unavailable"
	CodeNativeToolCallIdentityInvalid  Code = "runtime_native_tool_call_identity_invalid"
	CodePermissionNotRegistered        Code = "runtime_permission_not_registered"
	CodeAuditUnavailable               Code = "runtime_audit_unavailable"
	CodeRuleDenied                     Code = "runtime_rule_denied"
	CodeApprovalDenied                 Code = "runtime_approval_denied"
	CodeApprovalExpired                Code = "runtime_approval_expired"
)

// Owners that cannot be reached, or whose reply is wrong.
const (
	CodeOwnerUnavailable               Code = "runtime_owner_unavailable"
	CodeOwnerTimeout                   Code = "runtime_owner_timeout"
	CodeOwnerContractInvalid           Code = "runtime_owner_contract_invalid"
	CodeOwnerRedirectRejected          Code = "runtime_owner_redirect_rejected"
	CodeOwnerCacheContractInvalid      Code = "runtime_owner_cache_contract_invalid"
	CodeOwnerResponseSizeInvalid       Code = "runtime_owner_response_size_invalid"
	CodeUsageSourceUnavailable         Code = "runtime_usage_source_unavailable"
	CodeUsagePersistenceFailed         Code = "runtime_usage_persistence_failed"
	CodeFixedCreditGuardUnavailable    Code = "runtime_fixed_credit_guard_unavailable"
	CodeFixedCreditNoSendUnavailable   Code = "runtime_fixed_credit_no_send_unavailable"
	CodeExchangeReceiptInvalid         Code = "runtime_exchange_receipt_invalid"
	CodeModelGrantReceiptInvalid       Code = "runtime_model_grant_receipt_invalid"
	CodeModelCredentialResponseInvalid Code = "runtime_model_credential_response_invalid"
	CodeActionAdmissionInvalid         Code = "runtime_action_admission_invalid"
	CodeSDKSourceReceiptInvalid        Code = "runtime_sdk_source_receipt_invalid"
	CodeUsageReceiptMismatch           Code = "runtime_usage_receipt_mismatch"
	CodeUsageAccountingMismatch        Code = "runtime_usage_accounting_mismatch"
	CodeUsageCostSnapshotInvalid       Code = "runtime_usage_cost_snapshot_invalid"
	CodeNativeTurnAdmissionInvalid     Code = "runtime_native_turn_admission_invalid"
	CodeNativeTurnReceiptInvalid       Code = "runtime_native_turn_receipt_invalid"
	CodeNativeTurnAccountingInvalid    Code = "runtime_native_turn_accounting_invalid"
	CodeNativeCreditDenialInvalid      Code = "runtime_native_credit_denial_invalid"
	CodeNumericLimitDenialInvalid      Code = "runtime_numeric_limit_denial_invalid"
	CodeMaterialReceiptInvalid         Code = "runtime_material_receipt_invalid"
	CodeMaterialReadInvalid            Code = "runtime_material_read_invalid"
	CodeJournalPageInvalid             Code = "runtime_journal_page_invalid"
	CodeJournalCursorInvalid           Code = "runtime_journal_cursor_invalid"
	CodeJournalRoleInvalid             Code = "runtime_journal_role_invalid"
	CodeJournalTurnInvalid             Code = "runtime_journal_turn_invalid"
)

// Failures of startup and execution.
const (
	CodeStartupPhaseMissingOrImageMismatch Code = "runtime_startup_phase_missing_or_image_mismatch"
	CodeStartupEvidenceInvalid             Code = "runtime_startup_evidence_invalid"
	CodeStartupTimeBudgetExceeded          Code = "runtime_startup_time_budget_exceeded"
	CodeExecutionFailed                    Code = "runtime_execution_failed"
	CodeNativeUnavailable                  Code = "runtime_native_unavailable"
	CodeNativeTurnIndeterminate            Code = "runtime_native_turn_indeterminate"
	CodeModelRequestFailed                 Code = "runtime_model_request_failed"
	CodeTurnSilenceExceeded                Code = "runtime_turn_silence_exceeded"
	CodeToolSilenceExceeded                Code = "runtime_tool_silence_exceeded"
	CodeDiskFull                           Code = "runtime_disk_full"
	CodeCheckpointFailed                   Code = "runtime_checkpoint_failed"
	CodeSeedFailed                         Code = "runtime_seed_failed"
	CodeSeedConflict                       Code = "runtime_seed_conflict"
	CodeChangesUnavailable                 Code = "runtime_changes_unavailable"
	CodeWorkspaceUnreadable                Code = "runtime_workspace_unreadable"
	CodeTurnTimeExceeded                   Code = "runtime_turn_time_exceeded"
	CodeModelContentFiltered               Code = "runtime_model_content_filtered"
	CodeModelRefused                       Code = "runtime_model_refused"
	CodeRootTurnReceiptInvalid             Code = "runtime_root_turn_receipt_invalid"
	CodeAnswerIncomplete                   Code = "runtime_answer_incomplete"
	CodeAnswerTooLarge                     Code = "runtime_answer_too_large"
	CodeJournalContextTooLarge             Code = "runtime_journal_context_too_large"
	CodeShuttingDown                       Code = "runtime_shutting_down"
	CodeDrainDeadlineExceeded              Code = "runtime_drain_deadline_exceeded"
)

// The codes of a fleet.
const (
	CodeSessionNotFound       Code = "fleet_session_not_found"
	CodeSessionConflict       Code = "fleet_session_conflict"
	CodeSessionLimitReached   Code = "fleet_session_limit_reached"
	CodeRateLimitExceeded     Code = "fleet_rate_limit_exceeded"
	CodeDailyLimitExhausted   Code = "fleet_daily_limit_exhausted"
	CodeUserRevoked           Code = "fleet_user_revoked"
	CodeAdministratorRequired Code = "fleet_administrator_required"
)
