package copilot

import (
	"fmt"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/effects/gate/tool"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// A tool call passes two callbacks. The hook sees every call, and at best
// answers "ask". That makes the runtime raise one permission request in place of
// its own, which it would skip for commands that it thinks harmless. The request
// is approved only if it repeats a call that the hook saw, and the guard agrees.

// callKey ties a permission request to the call that the hook screened.
type callKey struct {
	id, tool string
	input    wire.Hash
}

func keyOf(call tool.Call) callKey { return callKey{call.ID, call.Tool, call.InputHash} }

// screenCall is the hook. It never returns an error, which some versions of the
// runtime take for consent.
func (s *session) screenCall(input sdk.PreToolUseHookInput, _ sdk.HookInvocation) (output *sdk.PreToolUseHookOutput, _ error) {
	output = &sdk.PreToolUseHookOutput{PermissionDecision: "deny"}
	defer func() {
		if failure := recover(); failure != nil {
			output.PermissionDecisionReason = fmt.Sprint("the host failed to check the call: ", failure)
		}
	}()
	if err := s.screen(input); err != nil {
		output.PermissionDecisionReason = err.Error()
		return output, nil
	}
	return &sdk.PreToolUseHookOutput{PermissionDecision: "ask", PermissionDecisionReason: "the host checks each call"}, nil
}

func (s *session) screen(input sdk.PreToolUseHookInput) error {
	if input.SessionID != s.id {
		return wire.Errorf(wire.CodeToolNotRegistered, "the call belongs to another session")
	}
	t := s.turn.Load()
	if !t.enter() {
		return errTurnOver
	}
	defer t.leave()
	call, err := s.inspect(tool.Invocation{ID: input.ToolCallID, Tool: input.ToolName, Arguments: input.ToolArgs})
	if err != nil {
		return err
	}
	if err := s.scope.Check(call); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screened[keyOf(call)]++
	return nil
}

// leaveToEvents declines to answer for the SDK, which would ask twice about an
// event that arrives twice. The session answers once, from its own event stream.
func leaveToEvents(sdk.PermissionRequest, sdk.PermissionInvocation) (rpc.PermissionDecision, error) {
	return &rpc.PermissionDecisionNoResult{}, nil
}

// answerPermission leaves a request to the abort once the turn is over, since even a refusal would start the rest of its batch.
func (s *session) answerPermission(t *turn, request *sdk.PermissionRequestedData) {
	if !t.enter() {
		return
	}
	permissions := s.sdk.RPC.Permissions // The session is reopened only between turns.
	decision := s.decide(t, request.PermissionRequest)
	if t.leave(); t.ctx.Err() != nil {
		return
	}
	answer := &rpc.PermissionDecisionRequest{RequestID: request.RequestID, Result: decision}
	if _, err := permissions.HandlePendingPermissionRequest(s.alive, answer); err != nil {
		t.stop(unavailable(s.alive, "answer a permission request", err))
	}
}

// decide sees to it that a batch starts on a fresh check. The runtime holds its approved calls until
// the last is decided, however long that takes. An approval ends with a check, but a refusal does not.
func (s *session) decide(t *turn, request sdk.PermissionRequest) rpc.PermissionDecision {
	t.undecided.Add(1)
	refusal := s.permit(t, request)
	last := t.undecided.Add(-1) == 0
	if refusal == nil {
		return &rpc.PermissionDecisionApproveOnce{}
	}
	if last && t.is((*transcript).approvedAny) {
		if err := t.guard.Recheck(t.ctx); err != nil {
			t.stop(err) // An approval cannot be taken back.
		}
	}
	// Of a plain rejection, the runtime would tell the model that the user had refused.
	return &rpc.PermissionDecisionDeniedByPermissionRequestHook{Message: new(refusal.Error())}
}

func (s *session) permit(t *turn, request sdk.PermissionRequest) error {
	hook, ok := request.(*sdk.PermissionRequestHook)
	if !ok || hook.ToolCallID == nil || (hook.ManagedApprovalRequired != nil && *hook.ManagedApprovalRequired) {
		return wire.Errorf(wire.CodePermissionNotRegistered, "the host grants no such permission")
	}
	call, err := s.inspect(tool.Invocation{ID: *hook.ToolCallID, Tool: hook.ToolName, Arguments: hook.ToolArgs})
	if err != nil {
		return err
	}
	if !t.claim(keyOf(call)) {
		return wire.Errorf(wire.CodeNativeToolCallUnavailable, "the request matches no tool call")
	}
	// This may wait, so it comes before the check of authority.
	if call.Action == wire.CallShell || call.Action == wire.CallWrite || call.Action == wire.CallMCP {
		tell := func(notice string) { t.guard.Report(native.Progress{Kind: native.Notice, Text: notice}) }
		if err := s.process.confined.BeforeWrite(t.ctx, tell); err != nil {
			return err
		}
	}
	if err := t.guard.AdmitTool(t.ctx, call.ToolCall); err != nil {
		return err
	}
	// A person may have taken minutes, and a background shell can move links.
	if err := s.scope.Check(call); err != nil {
		return err
	}
	if call.Action == wire.CallMCP {
		t.approved.Store(keyOf(call), struct{}{})
	}
	return t.startTool(call.ToolCall)
}

// claim uses up one screening of the call, if there is one.
func (t *turn) claim(key callKey) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	waiting := t.screened[key]
	if waiting > 1 {
		t.screened[key]--
	} else {
		delete(t.screened, key)
	}
	return waiting > 0
}

func (t *turn) startTool(call native.ToolCall) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return errTurnOver
	}
	t.transcript.startTool(call)
	return nil
}
