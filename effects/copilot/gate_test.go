package copilot

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/spec/wire"
)

func TestRecentIDsAreBounded(t *testing.T) {
	var ids recentIDs
	for i := range 3 * recentLimit {
		if !ids.add(strconv.Itoa(i)) || ids.add(strconv.Itoa(max(i-recentLimit, 0))) {
			t.Fatalf("wrong answer at %d", i)
		}
	}
	if held := len(ids.newer) + len(ids.older); held > 2*recentLimit {
		t.Errorf("%d IDs are held", held)
	}
}

// The real runtime raises none of these while the hook answers "ask".
func TestCallbacksThatMatchNoCallAreRefused(t *testing.T) {
	s := &session{id: "ours"}
	running := newTurn(t.Context(), nil) // To call the guard would panic.
	s.turn.Store(running)
	ls := map[string]any{"command": "ls"}
	if err := s.screen(sdk.PreToolUseHookInput{SessionID: "theirs", ToolCallID: "b", ToolName: "bash", ToolArgs: ls}); err == nil {
		t.Error("another session's call passed")
	}
	if err := s.screen(sdk.PreToolUseHookInput{SessionID: "ours", ToolCallID: "a", ToolName: "bash", ToolArgs: ls}); err != nil {
		t.Fatal(err)
	}
	for request, want := range map[sdk.PermissionRequest]wire.Code{
		&sdk.PermissionRequestShell{ToolCallID: new("a"), RequestSandboxBypass: new(true)}:                          wire.CodePermissionNotRegistered,
		&sdk.PermissionRequestHook{ToolCallID: new("b"), ToolName: "bash", ToolArgs: ls}:                            wire.CodeNativeToolCallUnavailable,
		&sdk.PermissionRequestHook{ToolCallID: new("a"), ToolName: "bash", ToolArgs: map[string]any{"command": ""}}: wire.CodeNativeToolCallUnavailable,
	} {
		if err := s.permit(running, request); wire.CodeOf(err) != want {
			t.Errorf("%+v: got %v, want %s", request, err, want)
		}
	}
}

// The runtime is told to use no WebSocket. If it did, the SDK's default would dial it past the gate.
func TestNothingLeavesOutsideTheGate(t *testing.T) {
	handler := new(process).requestHandler()
	if handler.OpenWebSocket == nil {
		t.Fatal("WebSockets are left to the SDK")
	}
	if socket, err := handler.OpenWebSocket(&sdk.CopilotRequestContext{URL: "ws://127.0.0.1/responses"}); socket != nil || err == nil {
		t.Errorf("got %v, %v; want a refusal", socket, err)
	}
	response, err := handler.Transport.RoundTrip(httptest.NewRequest(http.MethodPost, "http://127.0.0.1/responses", nil))
	if err != nil || response.StatusCode != http.StatusPaymentRequired {
		t.Errorf("with no session: got %v, %v; want a refusal", response, err)
	}
}
