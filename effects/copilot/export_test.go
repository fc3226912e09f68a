package copilot

import (
	"context"

	sdk "github.com/github/copilot-sdk/go"
)

// PID is the runtime's process ID as the host sees it, which tools do not.
func (r *Runtime) PID() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.warm != nil {
		return r.warm.process.confined.PID()
	}
	return r.session.process.confined.PID()
}

// RunMCP does what the SDK does at each event that asks for a custom tool.
func (r *Runtime) RunMCP(callID, tool string, arguments map[string]any) string {
	s := r.session
	result, _ := s.runMCP(sdk.ToolInvocation{SessionID: s.id, ToolCallID: callID, ToolName: tool, Arguments: arguments, TraceContext: context.Background()})
	return result.TextResultForLLM
}

// ResumeWhole gives the runtime a log with nothing left out.
func (r *Runtime) ResumeWhole(log []byte) error {
	s := r.session
	if err := s.reopen("resume", func() { s.cache.past, s.cache.unread = nil, log }); err != nil {
		return err
	}
	return nil
}
