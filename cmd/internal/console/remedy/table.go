package remedy

import "github.com/agenthost/agenthost/spec/wire"

const (
	replaceHost = "Replace the host: locally, stop `agentctl dev` and start it again. The conversation is kept."
	checkOwner  = "Check that the owner speaks this protocol version; the detail names the call."
)

func badRequests() []Entry {
	return []Entry{
		row("The request, or a member of it, is malformed.", "Correct the member that the detail names. Nothing was stored.",
			wire.CodeRequestInvalid, wire.CodeBindingInvalid, wire.CodeIdentifierInvalid, wire.CodeHashInvalid, wire.CodeImageInvalid,
			wire.CodeRefreshInvalid),
		row("The delivery has a nil ID, or its credential outlives the registration.", "Deliver a new configure grant.", wire.CodeDeliveryBindingInvalid),
		row("The activation is malformed, its configuration is not the one whose hash was delivered, or the model's provider settings are unusable.",
			"Correct what the detail names. The hash covers the configuration's bytes as they are sent.", wire.CodeConfigurationInvalid),
		row("The message is not one user text with a UUID and a delivery mode.",
			"Send UTF-8 text of at most 256 KiB that is not blank and has no control character but tab, CR and LF. Put anything larger in a workspace file.",
			wire.CodeA2AMessageInvalid),
		row("The message names another conversation.", "Use the session's `contextId`; locally it is in `dev.json`.", wire.CodeA2AContextInvalid),
		row("The request did not arrive over HTTPS under the host's configured name.",
			"Call the origin of `AgentHost__ConfigureEndpoint` exactly; in `dev.json` it is `url`.", wire.CodeConfigurationAudienceInvalid),
		row("The bearer is missing, expired, or of another issuer or audience, or the tenant header is malformed.",
			"Get a current token; locally, `dev.json` holds one.", wire.CodeUnauthenticated),
		row("The host has no such route.", "Check the path.", wire.CodeRouteNotFound),
		row("The route takes another method.", "Check the method.", wire.CodeMethodNotAllowed),
		row("The host knows no task with that ID.", "Check the ID, or list the tasks.", wire.CodeTaskNotFound),
		row("The request body is over 2 MiB.", "Put large input in a workspace file and name it in the prompt.", wire.CodeBodyTooLarge),
		row("The body is not declared as JSON in UTF-8, or is compressed.", "Send `Content-Type: application/json` and no `Content-Encoding`.",
			wire.CodeMediaTypeUnsupported),
	}
}

func conflicts() []Entry {
	return []Entry{
		row("That message ID was used for other content.", "Use a new ID, or repeat the first message exactly to get its answer.",
			wire.CodeA2AMessageConflict),
		row("That message ID is in the journal, and Orchestrator lacks the optional route that shows whether its turn completed.",
			"Read `agentctl journal`, and use a new ID to ask again.", wire.CodeTurnAlreadyRecorded, wire.CodeMaterialReadBindingInvalid),
		row("That turn began but never completed, as when its host died. It may have reached the model and run tools.",
			"Look at the workspace and `agentctl journal`, then send under a new ID if the work is still needed.", wire.CodeTurnInterrupted),
		row("The turn was cancelled.", "Send under a new ID to try again.", wire.CodeTurnCanceled),
		row("The turn has already ended.", "Read the task for its outcome.", wire.CodeTaskNotCancelable),
		row("A host serves one registration, and this request differs from the one that it accepted, or came before the delivery.",
			"Configure, then activate; repeat a request exactly, or start a new host.",
			wire.CodeDeliveryConflict, wire.CodeConfigurationConflict),
		row("The refresh's operation ID was used with another proof.", "Read readiness for the current grant, and use a new ID.", wire.CodeRefreshConflict),
		row("Another request has suspended the session.", "Repeat that request exactly to get its receipt.", wire.CodeSuspendOperationConflict),
	}
}

func authority() []Entry {
	return []Entry{
		row("The registration is revoked, expired or malformed, or has changed since its delivery. This is final for the host.", replaceHost,
			wire.CodeRegistrationUnavailable, wire.CodeRegistrationStale),
		row("An owner answered 409: it holds another record under that ID, or the binding has moved on.",
			"Read the owner's reason in the detail. If new messages fail too, replace the host.", wire.CodeOwnerBindingChanged),
		row("Environment does not show this sandbox as ready, isolated and holding the binding's lease. For an active host this is final.",
			"If the detail names the mount path or the image, correct the host's settings. "+replaceHost,
			wire.CodePlacementNotReady, wire.CodeOwnerContextStale),
		row("An owner answered 401 or 403: the caller has no access to this run, or the host has lost a grant.",
			"Check the caller's token and tenant. If a grant was revoked, replace the host: locally, stop `agentctl dev` and start it again.",
			wire.CodeOwnerDenied),
		row("A grant or the retained bearer expired. This is final for the host.",
			"Replace the host, and call `/runtime/v1/refresh` well before the bearer and the observe grant expire.",
			wire.CodeCredentialUnavailable, wire.CodeActorExpired),
		row("Identity changed the model grant. This is final for the host.", replaceHost, wire.CodeModelGrantStale),
		row("Identity's grant is not the one that was asked for, is for another revision of the registration, or has times that do not fit.",
			"Check what the detail names, and both clocks. Then start a new host with a new delivery.",
			wire.CodePendingDeliveryInvalid, wire.CodeGrantReceiptInvalid, wire.CodeGrantRegistrationMismatch),
		row("Identity's reply with a new credential was lost, and it does not issue one twice. The host exits.",
			"Start a new host; `agentctl dev` does so by itself. The conversation is kept.",
			wire.CodeSourceCredentialUnavailable, wire.CodeRefreshCredentialUnavailable),
		row("The skills changed after the session began.", replaceHost, wire.CodeSkillContentStale),
		row("The skills belong to another registration, break a limit, or do not match their digests.",
			"Correct the skill that the detail names, then start a new host.", wire.CodeSkillContentBindingMismatch, wire.CodeSkillContentInvalid),
		row("The registration names another image or endpoint than this host's.",
			"Make `AgentHost__Image__*` and `AgentHost__ConfigureEndpoint` match what Environment reports.", wire.CodeImageOrEndpointMismatch),
		row("The proof is not the host's current one: the grant was refreshed, or the host was replaced or is not activated.",
			"Read `dev.json` or readiness again, and repeat the request with the new proof.", wire.CodeSessionProofInvalid),
		row("No host is running, or it has not been activated yet.", "Configure and activate it, or wait until that is done.", wire.CodeHostNotReady),
		row("An earlier activation failed, and a process activates only once.",
			"Find the first failure in the host's log, then start a new host with a new delivery.", wire.CodeReceiverUnavailable),
		row("Another operation has spent the configure grant. This is the embedded Identity's reason, seen only in a detail.",
			"Start a new host with a new delivery.", wire.CodeDeliveryUnavailable),
		row("Orchestrator did not admit the action, or withdrew its admission.", "Check the run's policy; the detail has Orchestrator's reason.",
			wire.CodeActionDenied, wire.CodeActionAdmissionChanged),
	}
}

func suspension() []Entry {
	return []Entry{
		row("The session is suspended, or is being suspended.", "Resume it on a new host; locally, run `agentctl resume`.", wire.CodeSessionSuspended),
		row("The workspace changed while the session was suspended.",
			"Undo the changes and run `agentctl resume`, or keep them with `agentctl resume --accept-changes`.", wire.CodeResumeContentReceiptInvalid),
		row("The suspend request is malformed, or names another volume.", "Correct the member that the detail names. The host is still serving.",
			wire.CodeSuspendRequestInvalid, wire.CodeWorkspaceFlushRequestMissing, wire.CodeWorkspaceFlushScopeInvalid),
		row("The resume request disagrees with the suspension's manifest, or came out of order.",
			"On a new host, verify the workspace, then configure, then activate, all from the same manifest.",
			wire.CodeResumeRequestInvalid, wire.CodeResumeContentUnsupported, wire.CodeResumeVerifyWorkspaceRequired,
			wire.CodeResumeWorkspaceInvalid, wire.CodeResumeBootstrapRequestInvalid),
		row("Orchestrator no longer holds this suspend or resume as the current one.", "Start the operation again.",
			wire.CodeSuspendAuthorityChanged, wire.CodeResumeAuthorityChanged),
		row("The saved configuration is not the one that the suspension recorded.",
			"Check Events' store, or go on by ordinary activation with `agentctl resume --accept-changes`.", wire.CodeResumeConfigurationChanged),
		row("Turns were still running at the drain deadline.",
			"The host is still serving. Let them end or cancel them, then suspend again, or raise `AgentHost__Timeouts__Drain`.",
			wire.CodeDrainDeadlineExceeded),
	}
}

func bindings() []Entry {
	return []Entry{
		row("Turn, tool and credit limits are enforced by a workflow's admission, and this registration has no workflow.",
			"Drop `--unbound`, or drop the limit.", wire.CodeNumericLimitsUnsupported, wire.CodeUsageAffinityUnavailable),
		row("The registration's observation endpoint is not the configured Orchestrator's.", "Check `AgentHost__OrchestratorAddress`.", wire.CodeUsageAudienceInvalid),
		row("The activation or the placement names an MCP server, whose tools this host cannot guard.", "Remove the MCP server from the run.",
			wire.CodeMCPServerBindingChanged, wire.CodeMCPToolInterceptionUnavailable),
		row("The registration's model is missing from the host's table, disabled there, or pinned to another version of it.",
			"Make `AgentHost__ModelBindings__*` and `AgentHost__ModelBindingsRevision` match what Orchestrator accepted.",
			wire.CodeModelReferenceUnavailable, wire.CodeModelDisabled, wire.CodeModelSourceModeMismatch, wire.CodeModelBindingPinMismatch,
			wire.CodeBYOKBindingPinRequired),
		row("The model credential expired before Identity renewed it.",
			"Bring Identity back; the host keeps trying. Then send under a new ID.", wire.CodeModelCredentialUnavailable),
		row("The credential is no GitHub user token, or GitHub does not accept it for Copilot.", "Give `--model-key-env` a GitHub App user token (`ghu_…`) of an account that has Copilot.",
			wire.CodeCopilotAccessTokenInvalid),
		row("The account's catalog does not offer the model.", "Choose another `--model`, or enable it in the account's policy.", wire.CodeSDKModelUnavailable),
		row("The model does not support that reasoning effort.",
			"Choose another `--reasoning-effort`, or add it to the model binding's `SupportedReasoningEfforts`.", wire.CodeReasoningEffortUnsupported),
		row("The binding limits prompt tokens, and the model's own capacity is unknown.",
			"Set `PromptCapacityTokens` on the model binding, or drop `--max-prompt-tokens`.", wire.CodeModelPromptCapacityUnavailable),
		row("Events cannot price this model, so a credit limit cannot be enforced.", "Choose a priced model, or drop `--hard-credit-limit`.",
			wire.CodeCostPreflightUnpriced),
		row("Events quoted a price for another session or model.", checkOwner, wire.CodeCostPreflightSourceMismatch),
	}
}

func limits() []Entry {
	return []Entry{
		row("The queue of waiting turns is full, or too many requests or streams are open.",
			"Repeat the message later under the same ID, or raise `--max-pending`.", wire.CodeA2APendingCapacityExceeded),
		row("The prompt and the context that it needs exceed the prompt capacity. At activation: no prompt would fit.",
			"Shorten the prompt, or raise `--max-prompt-tokens` or the context size of the model's server.",
			wire.CodePromptCapacityExceeded),
		row("The run has spent its hard credit limit.", "Raise `--hard-credit-limit`.", wire.CodeCostBudgetExhausted),
		row("The run has used all its model turns.", "Raise `--max-model-turns`.", wire.CodeModelTurnLimitExhausted),
		row("The run has used all its tool calls, or the turn has reached the host's own limit.",
			"Raise `--max-tool-calls`, or `AgentHost__Limits__ToolCallsPerTurn` if the detail names the host's limit.", wire.CodeToolCallLimitExhausted),
		row("The turn made too many model requests, which usually means a loop.",
			"Split the task, or raise `AgentHost__Limits__ModelRequestsPerTurn`.", wire.CodeModelRequestLimitExhausted),
		row("Neither the model nor a tool made progress for too long.", "Check the provider, or raise `AgentHost__Timeouts__Silence`.", wire.CodeTurnSilenceExceeded),
		row("The turn was stopped, because the disk that holds the host's state was filling up.", "Free some space, or ask the agent to remove what it wrote.", wire.CodeDiskFull),
		row("The workspace could not be flushed or hashed: a folder is over 1,024 levels deep, a file cannot be read, or something is changing it.",
			"Remove or mend the path that the message names, and try again.", wire.CodeWorkspaceUnreadable),
		row("The turn ran for too long.", "Split the task, or raise `AgentHost__Timeouts__Turn`.", wire.CodeTurnTimeExceeded),
		row("The answer is over 8 MiB, or a piece of the provider's response is too large to meter.", "Ask for large output to be written to a file.", wire.CodeAnswerTooLarge),
		row("The journal has more than 250,000 events, too many to recover from.", "Start a new conversation, with another `--dir`.",
			wire.CodeJournalContextTooLarge),
	}
}

func tools() []Entry {
	return []Entry{
		row("The model asked for a tool, a permission or a detached shell that the host does not offer.",
			"Nothing: the model is told, and the turn goes on.",
			wire.CodeToolNotRegistered, wire.CodePermissionNotRegistered),
		row("The message allowed read-only tools alone.", "Send it without `readOnlyToolsOnly` if the agent should make changes.", wire.CodeToolReadOnly),
		row("The tool's path is outside the workspace.", "Copy the file into the workspace, or name its folder with `--allow-read` or `--allow-write`.",
			wire.CodeToolWorkspaceContainmentDenied),
		row("The tool call has a missing or repeated ID, belongs to no running turn, or asks to leave the sandbox.",
			"If it recurs, check that the provider gives each call its own ID.",
			wire.CodeNativeTurnUnavailable, wire.CodeNativeToolCallConflict, wire.CodeNativeToolCallUnavailable, wire.CodeNativeToolCallIdentityInvalid),
		row("A person refused the tool call, or nobody answered before the timeout or a drain.",
			"Ask again and approve it, or take the action out of `--ask`.",
			wire.CodeApprovalDenied, wire.CodeApprovalExpired),
		row("The approval matches no call that is waiting.", "Read the task again, and answer the call that it shows.", wire.CodeApprovalInvalid),
	}
}

func owners() []Entry {
	return []Entry{
		row("An owner, or the token issuer, is down or slow. The host heals once it is back.",
			"Wait, then repeat the message under the same ID. If the owner is back and the error stays, the turn had begun and has failed: use a new ID. With `database_unavailable`, first make room on the state folder's disk.",
			wire.CodeOwnerUnavailable, wire.CodeOwnerTimeout),
		row("At a credit limit, the record or the proof that nothing was sent could not be made, stored or found.",
			"If Orchestrator was down, repeat the message. For a read, check the message's ID and hash.",
			wire.CodeFixedCreditGuardUnavailable, wire.CodeFixedCreditNoSendUnavailable),
		row("Usage has not been acknowledged, and no turn starts until it is.",
			"Bring Orchestrator and Events back; the host keeps trying. If an owner refused it, that is final: "+
				"take the counts from `usage is unsettled` in the log, and replace the host.", wire.CodeUsagePersistenceFailed),
		row("The host has registered no session, or had no turn admitted. This is an embedded owner's reason, seen only in a detail.",
			replaceHost, wire.CodeUsageSourceUnavailable),
		row("An owner's reply cannot be read, or it refused the request's form or size with a 4xx status.",
			"Check the owner's address, and the status and reason in the detail. Its limits may be lower than the host's. With `database_damaged`, restore the state folder or use another `--dir`.", wire.CodeOwnerContractInvalid),
		row("An owner's reply is a redirect, lacks `Cache-Control: no-store`, or is too large.", "Check the owner's address, and any proxy in front of it.",
			wire.CodeOwnerRedirectRejected, wire.CodeOwnerCacheContractInvalid, wire.CodeOwnerResponseSizeInvalid),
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
		row("A startup phase took longer than its budget.", "Speed up the phase that the detail names, or raise its budget in Environment.",
			wire.CodeStartupTimeBudgetExceeded),
		row("The native runtime is missing or damaged, cannot be confined, or has stopped.",
			"If it stopped during a turn, send the next one: the host recovers the session. If it is missing or damaged, run `agentctl runtime install`. "+
				"If a folder or the kernel is at fault, see `--workspace`, `--allow-read` or `--allow-unconfined`.", wire.CodeNativeUnavailable),
		row("The native runtime is not the pinned version.", "Run `agentctl runtime install`, or rebuild the image.", wire.CodeNativeVersionMismatch),
		row("The model provider could not be reached, failed, or refused the request.",
			"Check `--model-url`, `--model` and the key that `--model-key-env` names, then send under a new ID.",
			wire.CodeModelRequestFailed),
		row("The provider's content filter stopped the request or the answer, or the model refused to answer. The input was taken out of the conversation.",
			"Ask in other words; the conversation goes on.", wire.CodeModelContentFiltered, wire.CodeModelRefused),
		row("The answer met the output limit three times in a row, and is not whole.",
			"Ask the model to go on, or raise `--max-output-tokens`.", wire.CodeAnswerIncomplete),
		row("The runtime did not confirm the end of the turn, and its processes may not have stopped.",
			"Replace the host, and look at the workspace before sending under a new ID.", wire.CodeNativeTurnIndeterminate),
		row("The host is stopping.",
			"Repeat the message, with the same ID, on its replacement. A turn that had begun then reads as interrupted.", wire.CodeShuttingDown),
		row("Something failed that has no code of its own.",
			"Look for the error's `traceId` in the host's log, which `agentctl` keeps as `host.log` in its `--dir`.", wire.CodeExecutionFailed),
	}
}
