package turn

import (
	"context"
	"strings"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// Receipts are what goes with the answer.
func (t *Turn) Receipts() wire.Receipts { return t.receipts }

func (t *Turn) isChild() bool { return t.request.Message.Metadata.ChildDispatch != nil }

// ForOrchestrator says that the answer goes back over Orchestrator's own route. If that
// may be Agentweaver's, the answer is made one that it takes.
func (t *Turn) ForOrchestrator() {
	t.fitted = t.isChild() || t.authority.Plain() && !t.authority.Foreign(t.request.Message.Metadata)
}

// AnswerID is the event ID of the answer's start, and the ID of the message that carries it.
// An answer in one piece lies where Agentweaver looks, if the owners may be its own.
func (t *Turn) AnswerID(answer string) wire.UUID {
	if (t.authority.Plain() || t.isChild()) && len(wire.SplitAnswer(answer)) == 1 {
		return wire.AssistantEventID(t.id())
	}
	return wire.AnswerEventID(t.request.Message.ContextID, t.id(), 0)
}

// IssueReceipt makes the receipt of a child's turn or a root's, once the owners have all of it. A root's
// turn that no valid receipt can describe gets none: it is paid for, and not every caller needs one.
func (t *Turn) IssueReceipt(context.Context) error {
	if t.isChild() {
		t.receipts.ChildCompletion = new(wire.NewChildCompletion(t.request, t.accounted, t.promptAck, t.answerAck))
		return nil
	}
	cache, events := t.conversation.LastCache(), t.result.EventIDs
	if t.answerParts() != 1 || cache.Position < t.answerAck.Position || len(events) > wire.MaxTurnEvents {
		return nil
	}
	baseline := t.conversation.Session().Cursor()
	t.receipts.RootCompletion = &wire.RootCompletion{
		ContractVersion: wire.ContractVersion, RequestID: t.id(), PromptHash: t.request.PromptHash(),
		Registration: t.authority.Registration, Source: *t.authority.Source(), ObserveGrant: t.authority.Grant(),

		NativeTurn: t.observation(), NativeCursorBeforeHash: wire.HashText(t.cursor), NativeCursorAfterHash: wire.HashText(t.result.Cursor),
		NativeEventIntervalHash: wire.HashText(strings.Join(events, "\n")), NativeEventCount: len(events),
		SuccessfulToolCount: t.result.ToolsSucceeded, FailedToolCount: t.result.ToolsFailed,

		UserMaterial: t.promptAck, AssistantMaterial: t.answerAck, CacheMaterial: cache,
		CacheBaselineCursor: baseline, CacheBaselineCursorHash: wire.HashText(baseline),
		CacheBaselineAfterCursorHash: wire.HashText(baseline), CacheBaselineIsComplete: true,
	}
	return nil
}

// Replay takes from Events the answer to the message that the host's predecessor completed.
func (t *Turn) Replay(ctx context.Context) error {
	answer, receipt, err := t.conversation.Replay(ctx, t.request.PromptHash())
	if err == nil {
		t.result.Answer, t.receipts.RootReplay = answer, &receipt
	}
	return err
}

// countingGuard counts the tool calls that are admitted, for the receipts that say that there was none.
type countingGuard struct {
	gated.Guard
	turn *Turn
}

func (g countingGuard) AdmitTool(ctx context.Context, call native.ToolCall) error {
	err := g.Guard.AdmitTool(ctx, call)
	if err == nil {
		g.turn.conversation.Calls.Tools.Add(1)
	}
	return err
}
