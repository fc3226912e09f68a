package a2a

import (
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/effects/tasks"
	"github.com/agenthost/agenthost/spec/wire"
)

// readDecision reads the answer to a task's approval. Consent must name it: a
// bare "yes" that comes late, or twice, would approve a call that nobody has seen.
func readDecision(task tasks.Task, text string) (none tasks.Answer, _ error) {
	if task.Approval == nil {
		return none, wire.Errorf(wire.CodeApprovalInvalid, "%w: the task is %s and waits for no answer; leave out taskId to start a new turn",
			protocol.ErrUnsupportedOperation, task.State)
	}
	approval, words := approvalOf(task.Approval), strings.Fields(text)
	reply, reason := strings.ToLower(strings.Join(words[:min(len(words), 2)], " ")), strings.Join(words[min(len(words), 2):], " ")
	if reply == string(wire.ConsentNo) || reply == "no" {
		return tasks.Answer{Consent: wire.ConsentNo}, nil
	}
	for _, consent := range approval.Takes() {
		if reply == approval.Reply(consent) && (reason == "" || consent == wire.ConsentNo) {
			return tasks.Answer{Consent: consent, Words: wire.Abridge(reason)}, nil
		}
	}
	return none, wire.Errorf(wire.CodeApprovalInvalid, `read the task's status, and answer "%s ID" or "%s ID" with the ID that it gives`, wire.ConsentOnce, wire.ConsentNo)
}
