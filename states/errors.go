package states

import "github.com/agenthost/agenthost/spec/wire"

// The refusals that the core makes by itself. They are shared, so never changed.
var (
	errNotReady         = wire.Errorf(wire.CodeHostNotReady, "the host has not been activated")
	errNotServing       = wire.Errorf(wire.CodeHostNotReady, "the host takes no turns")
	errBootstrapFailed  = wire.Errorf(wire.CodeReceiverUnavailable, "activation failed, and a process activates only once")
	errNothingDelivered = wire.Errorf(wire.CodeConfigurationConflict, "nothing has been delivered to /runtime/v1/configure")
	errDeliveryConflict = wire.Errorf(wire.CodeDeliveryConflict, "the host holds another delivery")
	errTooManyRequests  = wire.Errorf(wire.CodeA2APendingCapacityExceeded, "too many requests are open")
	errWithdrawn        = wire.Errorf(wire.CodeTurnCanceled, "the caller hung up while the request waited")
	errShuttingDown     = wire.Errorf(wire.CodeShuttingDown, "the host is stopping")

	errActivationConflict = wire.Errorf(wire.CodeConfigurationConflict, "the host was activated with another configuration, binding or operation")
	errRefreshConflict    = wire.Errorf(wire.CodeRefreshConflict, "the operation ID was used with another proof")
	errRotationLost       = wire.Errorf(wire.CodeRefreshCredentialUnavailable, "Identity rotated the observe grant, but its reply was lost; the host must be replaced")

	errMessageConflict = wire.Errorf(wire.CodeA2AMessageConflict, "the message ID was used with other content")
	errQueueFull       = wire.Errorf(wire.CodeA2APendingCapacityExceeded, "the queue of waiting turns is full")
	errCreditSpent     = wire.Errorf(wire.CodeCostBudgetExhausted, "the hard credit limit has been reached")
	errCanceled        = wire.Errorf(wire.CodeTurnCanceled, "the turn was canceled")
	errTurnNotFound    = wire.Errorf(wire.CodeTaskNotFound, "the host has no such turn")
	errNotCancelable   = wire.Errorf(wire.CodeTaskNotCancelable, "the turn's outcome is already decided")

	errTurnOver             = wire.Errorf(wire.CodeNativeTurnUnavailable, "no turn is running")
	errRepeatedCall         = wire.Errorf(wire.CodeNativeToolCallConflict, "the call ID was already used in this turn")
	errReadOnly             = wire.Errorf(wire.CodeToolReadOnly, "this turn may only read")
	errToolCallsPerTurn     = wire.Errorf(wire.CodeToolCallLimitExhausted, "the turn reached the host's limit on tool calls per turn")
	errModelRequestsPerTurn = wire.Errorf(wire.CodeModelRequestLimitExhausted, "the turn reached the host's limit on model requests per turn")
	errApprovalDenied       = wire.Errorf(wire.CodeApprovalDenied, "a person refused this call")
	errNobodyToAsk          = wire.Errorf(wire.CodeApprovalExpired, "the host is draining and no longer waits for approvals")
	errNotApproved          = wire.Errorf(wire.CodeApprovalDenied, "a person refused it")
	errUnattended           = wire.Errorf(wire.CodeApprovalExpired, "it needs a person's approval, and nobody could be asked")
	errNoSuchApproval       = wire.Errorf(wire.CodeApprovalInvalid, "no call with this ID and input hash is waiting for approval")

	errSuspended           = wire.Errorf(wire.CodeSessionSuspended, "the session is suspended or being suspended")
	errNoLastTurn          = wire.Errorf(wire.CodeNativeSuspendReceiptUnavailable, "Orchestrator takes a suspension only after a workflow turn that succeeded on this host")
	errSuspendConflict     = wire.Errorf(wire.CodeSuspendOperationConflict, "the session was suspended by another request")
	errAlreadyActive       = wire.Errorf(wire.CodeResumeRequestInvalid, "the host is already active; resume on a new one")
	errWorkspaceUnverified = wire.Errorf(wire.CodeResumeVerifyWorkspaceRequired, "call /runtime/v1/workspace/resume before activating")
)
