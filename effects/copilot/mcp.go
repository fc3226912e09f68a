package copilot

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/effects/gate/tool"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// The runtime knows nothing of MCP. It is given each server's tools as custom
// tools, whose calls pass the guard like any other and then come back to runMCP.

// definitionBytesPerToken gives definitions about half of the room in a prompt.
const definitionBytesPerToken = 2

// offerMCP brings the runtime's tools up to date before a turn, and returns the prompt with what the model should know of them.
func (s *session) offerMCP(t *turn, prompt string) (string, error) {
	last := s.offered()
	offer, err := s.servers.Offer(t.ctx, mcp.Turn{
		Room: s.toolRoom * definitionBytesPerToken, Admit: t.admitServer, Recheck: t.guard.Recheck,
		Waiting: func() {
			t.guard.Report(native.Progress{Kind: native.Notice, Text: "Waiting for MCP servers to start."})
		},
	})
	if t.ctx.Err() != nil {
		return "", interruption(t.ctx)
	}
	if err != nil {
		return "", err
	}
	var summaries []string
	for _, trouble := range offer.Troubles {
		notice := trouble.Summary
		if !slices.Contains(last.Troubles, trouble) {
			notice += " " + trouble.Detail
		}
		t.guard.Report(native.Progress{Kind: native.Notice, Text: notice})
		summaries = append(summaries, trouble.Summary)
	}
	if summaries != nil {
		prompt += "\n\n<system_reminder>In this turn: " + strings.Join(summaries, " ") + " The user has been told.</system_reminder>"
	}
	s.offer.Store(&offer)
	if offer.SameTools(last) {
		return prompt, nil
	}
	ctx, cancel := withBudget(s.alive, s.options.StartBudget, "take the MCP tools")
	defer cancel()
	err = s.sdk.SetTools(ctx, s.customTools())
	if err == nil {
		s.capacity, err = measureCapacity(ctx, s.sdk)
	}
	if err != nil {
		failure := unavailable(ctx, "offer the MCP tools", err)
		s.lose(failure)
		return "", failure
	}
	return prompt, s.Fits(t.ctx, prompt)
}

// offered is what the latest turn had.
func (s *session) offered() mcp.Offer {
	if offer := s.offer.Load(); offer != nil {
		return *offer
	}
	return mcp.Offer{}
}

func (s *session) customTools() (tools []sdk.Tool) {
	for _, t := range s.offered().Tools {
		tools = append(tools, sdk.Tool{Name: t.Name, Description: t.Description, Parameters: t.Schema, Handler: s.runMCP})
	}
	return tools
}

func (s *session) mcpTool(name string) (mcp.Tool, bool) {
	tools := s.offered().Tools
	if i := slices.IndexFunc(tools, func(t mcp.Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i], true
	}
	return mcp.Tool{}, false
}

func (s *session) inspect(invocation tool.Invocation) (tool.Call, error) {
	_, invocation.MCP = s.mcpTool(invocation.Tool)
	return invocation.Inspect()
}

// runMCP is the handler. The model would not be told why of a Go error, so it returns none.
func (s *session) runMCP(invocation sdk.ToolInvocation) (sdk.ToolResult, error) {
	result, err := s.callMCP(invocation)
	if err != nil {
		result = mcp.Result{Failed: true, Text: err.Error()}
	}
	if result.Failed {
		// The model reads the one, and the log has the other.
		return sdk.ToolResult{ResultType: "failure", TextResultForLLM: result.Text, Error: result.Text}, nil
	}
	answer := sdk.ToolResult{ResultType: "success", TextResultForLLM: result.Text}
	for _, image := range result.Images {
		answer.BinaryResultsForLLM = append(answer.BinaryResultsForLLM,
			sdk.ToolBinaryResult{Type: "image", MIMEType: image.MediaType, Data: base64.StdEncoding.EncodeToString(image.Data)})
	}
	return answer, nil
}

func (s *session) callMCP(invocation sdk.ToolInvocation) (mcp.Result, error) {
	t := s.turn.Load()
	if !t.enter() {
		return mcp.Result{}, errTurnOver
	}
	defer t.leave()
	call, err := s.inspect(tool.Invocation{ID: invocation.ToolCallID, Tool: invocation.ToolName, Arguments: invocation.Arguments})
	if err != nil {
		return mcp.Result{}, err
	}
	// The runtime may send an event twice, and the SDK then runs this again.
	offered, ok := s.mcpTool(call.Tool)
	if !ok || invocation.SessionID != s.id || !t.spend(keyOf(call)) {
		return mcp.Result{}, wire.Errorf(wire.CodeNativeToolCallUnavailable, "the call has no approval")
	}
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer context.AfterFunc(invocation.TraceContext, cancel)()
	result := offered.Call(ctx, invocation.Arguments)
	if result.Notice != "" {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.reportLocked(native.Progress{Kind: native.Notice, Text: result.Notice})
	}
	return result, nil
}

// spend uses up the call's approval, if it has one.
func (t *turn) spend(key callKey) bool {
	_, approved := t.approved.LoadAndDelete(key)
	return approved
}
