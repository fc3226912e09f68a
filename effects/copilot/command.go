package copilot

import (
	"cmp"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/effects/port/native"
)

// A shell command may outlive the call that started it, which then finishes with no exit
// status. The command's own end is reported under that call's ID, once it is known.

// followCommand takes the end of any call.
func (t *transcript) followCommand(end native.Progress, data *sdk.ToolExecutionCompleteData) {
	facts, _ := cmp.Or(data.Result, new(sdk.ToolExecutionCompleteResult)).StructuredContent.(map[string]any)
	shell, _ := facts["shellId"].(string)
	switch starter, running := t.commands[shell]; {
	case !data.Success:
	case end.Tool == "bash":
		if delete(t.commands, shell); end.ExitStatus == nil {
			t.commands[shell] = end.CallID
		}
		if running { // Only the ID of a shell that has ended can be used again.
			t.report(native.Progress{Kind: native.CommandEnded, CallID: starter})
		}
	case running && (end.Tool == "stop_bash" || end.ExitStatus != nil):
		delete(t.commands, shell)
		end.Kind, end.CallID, end.Failed = native.CommandEnded, starter, end.Failed || end.ExitStatus == nil
		t.report(end)
	}
}

// endedUnseen is for a closed turn's shell that ended by itself. The runtime gives its exit status only to the agent.
func (t *turn) endedUnseen(shell string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if starter, running := t.transcript.commands[shell]; running {
		t.guard.Report(native.Progress{Kind: native.CommandEnded, CallID: starter})
	}
}
