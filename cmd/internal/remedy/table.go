package remedy

import "github.com/agenthost/agenthost/spec/wire"

const (
	replaceHost = "Replace the host: stop `agentctl dev` and start it again. The conversation is kept."
	checkOwner  = "Check that the owner speaks this protocol version; the host's log names the call."
)

func badRequests() []Entry {
	return []Entry{
		row("The request, or a member of it, is malformed.", "Correct the member that the cause names. Nothing was stored.",
			wire.CodeRequestInvalid, wire.CodeBindingInvalid, wire.CodeIdentifierInvalid, wire.CodeHashInvalid, wire.CodeImageInvalid,
			wire.CodeDeliveryBindingInvalid, wire.CodeConfigurationInvalid, wire.CodeRefreshInvalid),
		row("The message is not one user text with a UUID and a delivery mode.",
			"Send UTF-8 text of at most 256 KiB that is not blank and has no control characters. Put anything larger in a workspace file.",
			wire.CodeA2AMessageInvalid),
		row("The message names another conversation.", "Use the `contextId` in `dev.json`.", wire.CodeA2AContextInvalid),
		row("The request did not arrive over HTTPS under the host's configured name.",
			"Call the origin of `AgentHost__ConfigureEndpoint` exactly; in `dev.json` it is `url`.", wire.CodeConfigurationAudienceInvalid),
		row("The bearer token is missing, expired, or from another issuer.", "Get a current token; `dev.json` always holds one.",
			wire.CodeUnauthenticated),
		row("The host has no such route, or not with that method.", "Check the path and the method.",
			wire.CodeRouteNotFound, wire.CodeMethodNotAllowed),
		row("The host knows no task with that ID.", "Check the ID, or list the tasks.", wire.CodeTaskNotFound),
		row("The request body is over 2 MiB.", "Put large input in a workspace file and name it in the prompt.", wire.CodeBodyTooLarge),
		row("The body is not declared as JSON.", "Send `Content-Type: application/json`.", wire.CodeMediaTypeUnsupported),
	}
}

func conflicts() []Entry {
	return []Entry{
		row("That message ID was used for other content.", "Use a new ID, or repeat the first message exactly to get its answer.",
			wire.CodeA2AMessageConflict),
		row("That message ID is already in the journal, and its answer cannot be replayed.",
			"Read `agentctl journal`, and use a new ID to ask again.", wire.CodeTurnAlreadyRecorded, wire.CodeMaterialReadBindingInvalid),
		row("The host stopped during that turn, which may have reached the model and run tools.",
			"Look at the workspace and `agentctl journal`, then send under a new ID if the work is still needed.", wire.CodeTurnInterrupted),
		row("The turn was cancelled.", "Send under a new ID to try again.", wire.CodeTurnCanceled),
		row("The turn has already ended.", "Read the task for its outcome.", wire.CodeTaskNotCancelable),
		row("A host serves one registration, and this request differs from the one that it accepted, or came before the delivery.",
			"Configure, then activate; repeat a request exactly, or start a new host.",
			wire.CodeDeliveryConflict, wire.CodeConfigurationConflict),
		row("The operation differs from one that the host has already accepted.", "Repeat the first request exactly, or read readiness and start from there.",
			wire.CodeRefreshConflict, wire.CodeSuspendOperationConflict),
	}
}

func authority() []Entry {
	return []Entry{
		row("Orchestrator revoked or changed the registration, or it expired. This is final for the host.", replaceHost,
			wire.CodeRegistrationUnavailable, wire.CodeRegistrationStale, wire.CodeOwnerBindingChanged),
		row("Environment does not show this sandbox as the current holder of the lease.", replaceHost,
			wire.CodePlacementNotReady, wire.CodeOwnerContextStale),
		row("An owner refused the call: a grant was revoked, or the caller has no access to this run.",
			"Check the caller's token. If a grant was revoked, stop `agentctl dev` and start it again.", wire.CodeOwnerDenied),
		row("A grant or the retained bearer was revoked, or expired before it was refreshed.", replaceHost,
			wire.CodeCredentialUnavailable, wire.CodeActorExpired, wire.CodeModelGrantStale, wire.CodeGrantReceiptInvalid, wire.CodeGrantRegistrationMismatch),
		row("Identity's reply with a new credential was lost, and it does not issue one twice.", replaceHost,
			wire.CodeSourceCredentialUnavailable, wire.CodeRefreshCredentialUnavailable),
		row("The skills changed after the session began.", replaceHost, wire.CodeSkillContentStale),
		row("The skills belong to another registration, break a limit, or do not match their digests.",
			"Correct the skill that the cause names, then start a new host.", wire.CodeSkillContentBindingMismatch, wire.CodeSkillContentInvalid),
		row("The registration names another image or endpoint than this host's.",
			"Make `AgentHost__Image__*` and `AgentHost__ConfigureEndpoint` match what Environment reports.", wire.CodeImageOrEndpointMismatch),
		row("The proof is not the host's current one: the grant was refreshed, or the host was replaced or is not activated.",
			"Read `dev.json` or readiness again, and repeat the request with the new proof.", wire.CodeSessionProofInvalid),
		row("The host has not been activated yet.", "Configure and activate it, or wait until that is done.", wire.CodeHostNotReady),
		row("The configure credential is spent or invalid, or an earlier activation failed.",
			"Find the first failure in the host's log, then start a new host with a new delivery.",
			wire.CodeReceiverUnavailable, wire.CodeDeliveryUnavailable, wire.CodePendingDeliveryInvalid),
		row("Orchestrator did not admit the action, or withdrew its admission.", "Check the run's policy; the cause has Orchestrator's reason.",
			wire.CodeActionDenied, wire.CodeActionAdmissionChanged),
	}
}

func suspension() []Entry {
	return []Entry{
		row("The session is suspended.", "Run `agentctl resume`.", wire.CodeSessionSuspended),
		row("The workspace changed while the session was suspended.",
			"Undo the changes and run `agentctl resume`, or keep them with `agentctl resume --accept-changes`.", wire.CodeResumeContentReceiptInvalid),
		row("The suspend request is malformed, or names another volume.", "Correct the member that the cause names. The host is still serving.",
			wire.CodeSuspendRequestInvalid, wire.CodeWorkspaceFlushRequestMissing, wire.CodeWorkspaceFlushScopeInvalid),
		row("The resume request disagrees with the suspension's manifest, or came out of order.",
			"On a new host, verify the workspace, then configure, then activate, all from the same manifest.",
			wire.CodeResumeRequestInvalid, wire.CodeResumeContentUnsupported, wire.CodeResumeVerifyWorkspaceRequired,
			wire.CodeResumeWorkspaceInvalid, wire.CodeResumeBootstrapRequestInvalid),
		row("Orchestrator no longer holds this suspend or resume as the current one.", "Start the operation again.",
			wire.CodeSuspendAuthorityChanged, wire.CodeResumeAuthorityChanged),
		row("The saved configuration is not the one that the suspension recorded.",
			"Check Events' store, or go on by ordinary activation with `agentctl resume --accept-changes`.", wire.CodeResumeConfigurationChanged),
		row("The owners want a completed workflow turn before a suspension.", "Complete one turn, then suspend.", wire.CodeNativeSuspendReceiptUnavailable),
		row("Turns were still running at the drain deadline.", "Wait for them or cancel them, or raise `AgentHost__Timeouts__Drain`.",
			wire.CodeDrainDeadlineExceeded),
		row("This system cannot flush the workspace to disk.", "Run the host on Linux, with the workspace on one mount.", wire.CodeWorkspaceFlushUnsupported),
	}
}

func bindings() []Entry {
	return []Entry{
		row("Turn, tool and credit limits are enforced by a workflow's admission, and this registration has no workflow.",
			"Drop `--unbound`, or drop the limit.", wire.CodeNumericLimitsUnsupported, wire.CodeUsageAffinityUnavailable),
		row("The registration's observation endpoint is not the configured Orchestrator's.", "Check `AgentHost__OrchestratorAddress`.", wire.CodeUsageAudienceInvalid),
		row("The binding names an MCP server, whose tools this host cannot guard.", "Remove the MCP server from the binding.",
			wire.CodeMCPServerBindingInvalid, wire.CodeMCPServerBindingChanged, wire.CodeMCPToolInterceptionUnavailable),
		row("The registration's model is missing from the host's table, disabled there, or pinned to another version of it.",
			"Make `AgentHost__ModelBindings__*` and `AgentHost__ModelBindingsRevision` match what Orchestrator accepted.",
			wire.CodeModelReferenceUnavailable, wire.CodeModelDisabled, wire.CodeModelSourceModeMismatch, wire.CodeModelBindingPinMismatch,
			wire.CodeBYOKBindingPinRequired, wire.CodeRecoveryModelBindingMismatch),
		row("There is no usable model credential.", "Check the key in the variable that `--model-key-env` names, or Identity's credential.",
			wire.CodeModelCredentialUnavailable),
		row("GitHub does not accept the token for Copilot.", "Give `--model-key-env` a GitHub App user token (`ghu_…`) of an account that has Copilot.",
			wire.CodeCopilotAccessTokenInvalid),
		row("The account's catalog does not offer the model.", "Choose another `--model`, or enable it in the account's policy.", wire.CodeSDKModelUnavailable),
		row("The model does not support that reasoning effort.", "Choose another `--reasoning-effort`.", wire.CodeReasoningEffortUnsupported),
		row("The model's prompt capacity is unknown, or lower than the one that the session was saved with.",
			"Set `PromptCapacityTokens` on the model binding, or change `--max-prompt-tokens`.",
			wire.CodeModelPromptCapacityUnavailable, wire.CodePromptCapacityChanged),
		row("Events cannot price this model, so a credit limit cannot be enforced.", "Choose a priced model, or drop `--hard-credit-limit`.",
			wire.CodeCostPreflightSourceMismatch, wire.CodeCostPreflightUnpriced),
	}
}

func limits() []Entry {
	return []Entry{
		row("The queue of waiting turns is full.", "Repeat the message later, or raise `--max-pending`.", wire.CodeA2APendingCapacityExceeded),
		row("The prompt and the context that it needs exceed the prompt capacity.", "Shorten the prompt, or raise `--max-prompt-tokens`.",
			wire.CodePromptCapacityExceeded),
		row("The run has spent its hard credit limit.", "Raise `--hard-credit-limit`.", wire.CodeCostBudgetExhausted),
		row("The run has used all its model turns.", "Raise `--max-model-turns`.", wire.CodeModelTurnLimitExhausted),
		row("The run has used all its tool calls.", "Raise `--max-tool-calls`.", wire.CodeToolCallLimitExhausted),
		row("The turn made too many model requests, which usually means a loop.",
			"Split the task, or raise `AgentHost__Limits__ModelRequestsPerTurn`.", wire.CodeModelRequestLimitExhausted),
		row("Neither the model nor a tool made progress for too long.", "Check the provider, or raise `AgentHost__Timeouts__Silence`.", wire.CodeTurnSilenceExceeded),
		row("The turn ran for too long.", "Split the task, or raise `AgentHost__Timeouts__Turn`.", wire.CodeTurnTimeExceeded),
		row("The answer is over 8 MiB.", "Ask for large output to be written to a file.", wire.CodeAnswerTooLarge),
		row("The conversation is too large to save or to restore.", "Start a new conversation, with another `--dir`.",
			wire.CodeSDKCacheTooLarge, wire.CodeJournalContextTooLarge, wire.CodeResumeJournalPrefixTooLarge),
	}
}

func tools() []Entry {
	return []Entry{
		row("The model asked for a tool or a permission that the host does not offer.", "Nothing: the model is told, and the turn goes on.",
			wire.CodeToolNotRegistered, wire.CodePermissionNotRegistered),
		row("The message allowed read-only tools alone.", "Send it without `readOnlyToolsOnly` if the agent should make changes.", wire.CodeToolReadOnly),
		row("The tool's path is outside the workspace.", "Copy the file into the workspace, or let the shell read it with `--allow-read`.",
			wire.CodeToolWorkspaceContainmentDenied),
		row("The tool call has a missing or repeated ID, or belongs to no running turn.", "If it recurs, check that the provider gives each call its own ID.",
			wire.CodeNativeTurnUnavailable, wire.CodeNativeToolCallConflict, wire.CodeNativeToolCallUnavailable, wire.CodeNativeToolCallIdentityInvalid),
		row("A person refused the tool call, or nobody answered in time.", "Ask again and approve it, or take the action out of `--ask`.",
			wire.CodeApprovalDenied, wire.CodeApprovalExpired),
		row("The approval matches no call that is waiting.", "Read the task again, and answer the call that it shows.", wire.CodeApprovalInvalid),
	}
}

func owners() []Entry {
	return []Entry{
		row("An owner could not be reached in time. The host heals once it is back.", "Wait, then repeat the message with the same ID.",
			wire.CodeOwnerUnavailable, wire.CodeOwnerTimeout, wire.CodeFixedCreditGuardUnavailable, wire.CodeFixedCreditNoSendUnavailable),
		row("Usage has not been acknowledged, and no turn starts until it is.", "Bring Orchestrator and Events back; the host keeps trying.",
			wire.CodeUsageSourceUnavailable, wire.CodeUsagePersistenceFailed),
		row("An owner's reply is not a response of this protocol.", "Check the owner's address, and any proxy in front of it.",
			wire.CodeOwnerContractInvalid, wire.CodeOwnerResponseContractInvalid, wire.CodeOwnerRedirectRejected,
			wire.CodeOwnerCacheContractInvalid, wire.CodeOwnerResponseSizeInvalid),
		row("Identity's receipt does not match the request.", checkOwner,
			wire.CodeExchangeReceiptInvalid, wire.CodeModelGrantReceiptInvalid, wire.CodeModelCredentialResponseInvalid),
		row("Orchestrator's receipt does not match the request.", checkOwner,
			wire.CodeActionAdmissionInvalid, wire.CodeSDKSourceReceiptInvalid, wire.CodeUsageReceiptMismatch, wire.CodeNativeTurnAdmissionInvalid,
			wire.CodeNativeTurnReceiptInvalid, wire.CodeNativeTurnAccountingInvalid, wire.CodeNativeCreditDenialInvalid),
		row("Events' receipt does not match the request.", checkOwner,
			wire.CodeUsageAccountingMismatch, wire.CodeUsageCostSnapshotInvalid, wire.CodeMaterialReceiptInvalid),
		row("Stored history is out of order, or does not match its digests.", "Restore Events' store, or start a new conversation with another `--dir`.",
			wire.CodeMaterialReadInvalid, wire.CodeJournalPageInvalid, wire.CodeJournalCursorInvalid, wire.CodeJournalRoleInvalid, wire.CodeJournalTurnInvalid),
	}
}

func execution() []Entry {
	return []Entry{
		row("Environment's record of the startup is incomplete, out of order, or for another image.",
			"Check the image digest, and the clocks of the host and of Environment.",
			wire.CodeStartupPhaseMissingOrImageMismatch, wire.CodeStartupEvidenceInvalid),
		row("A startup phase took longer than its budget.", "Speed up the phase that the cause names, or raise its budget in Environment.",
			wire.CodeStartupTimeBudgetExceeded),
		row("The native runtime is missing, damaged, of another version or stopped, or it cannot be confined.",
			"If it stopped during a turn, send the next one. If a folder or the kernel is at fault, see `--workspace`, `--allow-read` or `--allow-unconfined`. Otherwise run `agentctl runtime install`.",
			wire.CodeNativeUnavailable, wire.CodeNativeVersionMismatch),
		row("The model provider failed or refused the request.", "Check `--model-url`, `--model` and the key that `--model-key-env` names, then send under a new ID.",
			wire.CodeModelRequestFailed),
		row("An earlier turn could not be stopped for certain, so its session takes no more.", replaceHost, wire.CodeNativeTurnIndeterminate),
		row("The host is stopping.", "Repeat the message, with the same ID, on its replacement.", wire.CodeShuttingDown),
		row("Something failed that has no code of its own.", "Read the host's log, which `agentctl` keeps as `host.log` in its `--dir`.", wire.CodeExecutionFailed),
	}
}
