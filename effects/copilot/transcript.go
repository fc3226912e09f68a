package copilot

import (
	"errors"
	"slices"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/gate/tool"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// The runtime gives these two failures no code.
const (
	emptyAnswerMessage = "No response was returned"
	overBudgetMessage  = "prompt budget"
)

const truncationNotice = "The conversation is too long for the model and could not be summarized, so older messages were left out."

// detailBytes is how much of the runtime's own error the caller is told.
const detailBytes = 400

// transcript folds a turn's events into progress and a result.
type transcript struct {
	report  func(native.Progress)
	inspect func(tool.Invocation) (tool.Call, error)
	// temp is the runtime's TMPDIR.
	temp string

	phase      phase
	compacting bool
	shell      bool
	// approved is set once a call of the model's latest response may run.
	approved bool
	// tools are the calls that have not finished, by their IDs.
	tools map[string]*openCall
	// commands has the ID of each call whose command still runs, by the ID of its shell.
	commands map[string]string

	// streamed is text that has been reported but is in no message yet.
	streamed strings.Builder
	// answer is all that the model has said since it was last given anything: a
	// response may be several messages, and one that met the output limit is continued.
	answer    string
	messageID string
	turnID    string
	startID   string
	eventIDs  []string
	receipt   *sdk.SessionEvent
	failure   *sdk.SessionErrorData
}

type phase int

const (
	queued   phase = iota // the runtime has not taken up the prompt
	working               // the agent's loop runs
	answered              // the loop has ended, but shells may still run
	idle
)

func (t *transcript) begun() bool       { return t.phase != queued }
func (t *transcript) finished() bool    { return t.phase >= answered && !t.compacting }
func (t *transcript) atRest() bool      { return t.phase == idle }
func (t *transcript) usedShell() bool   { return t.shell }
func (t *transcript) approvedAny() bool { return t.approved }

// movesTurn reports whether an event can change begun, finished or atRest.
func movesTurn(event sdk.SessionEvent) bool {
	switch event.Data.(type) {
	case *sdk.UserMessageData, *sdk.AssistantIdleData, *sdk.SessionIdleData, *sdk.SessionCompactionCompleteData:
		return true
	}
	return false
}

func (t *transcript) add(event sdk.SessionEvent) error {
	if event.Ephemeral == nil || !*event.Ephemeral {
		t.eventIDs = append(t.eventIDs, event.ID)
	}
	switch data := event.Data.(type) {
	case *sdk.UserMessageData:
		t.phase = working
	case *sdk.SystemNotificationData:
		t.answer = ""
	case *sdk.AssistantTurnStartData:
		t.phase, t.turnID, t.startID, t.approved = working, data.TurnID, event.ID, false
	case *sdk.AssistantMessageDeltaData:
		return t.addText(data.DeltaContent)
	case *sdk.AssistantMessageData:
		return t.addMessage(data)
	case *sdk.AssistantTurnRetryData, *sdk.AssistantTurnEndData:
		t.withdraw()
	case *sdk.ToolExecutionStartData:
		if t.tools == nil {
			t.tools = map[string]*openCall{}
		}
		t.tools[data.ToolCallID], t.answer = &openCall{Invocation: tool.Invocation{ID: data.ToolCallID, Tool: data.ToolName, Arguments: data.Arguments}}, ""
	case *sdk.ToolExecutionCompleteData:
		t.finishTool(data)
	case *sdk.SessionCompactionStartData:
		t.compacting = true
	case *sdk.SessionCompactionCompleteData:
		t.compacting = false
	case *sdk.SessionTruncationData:
		t.report(native.Progress{Kind: native.Notice, Text: truncationNotice})
	case *sdk.SessionCompletionReceiptData:
		t.receipt = &event
	case *sdk.SessionErrorData:
		t.failure = data
	case *sdk.AssistantIdleData:
		// After an abort this can trail session.idle, even into the next turn.
		if t.phase == working {
			t.phase = answered
		}
	case *sdk.SessionIdleData:
		t.phase = idle
	}
	return nil
}

var errAnswerTooLarge = wire.Errorf(wire.CodeAnswerTooLarge, "the answer is longer than %d MiB", wire.MaxAnswerBytes>>20)

func (t *transcript) addText(text string) error {
	if t.streamed.Len()+len(text) > wire.MaxAnswerBytes {
		return errAnswerTooLarge
	}
	if text != "" {
		t.streamed.WriteString(text)
		t.report(native.Progress{Kind: native.TextAdded, Text: text})
	}
	return nil
}

func (t *transcript) withdraw() {
	if t.streamed.Len() > 0 {
		t.report(native.Progress{Kind: native.TextWithdrawn, Withdrawn: t.streamed.Len()})
		t.streamed.Reset()
	}
}

// addMessage makes the reported text agree with a finished message, whether all
// of it was streamed, or none, or more: one response can be several messages.
func (t *transcript) addMessage(message *sdk.AssistantMessageData) error {
	t.answer += message.Content
	t.messageID = message.MessageID
	if len(t.answer) > wire.MaxAnswerBytes {
		return errAnswerTooLarge
	}
	if later, ok := strings.CutPrefix(t.streamed.String(), message.Content); ok {
		t.streamed.Reset()
		t.streamed.WriteString(later)
		return nil
	}
	if !strings.HasPrefix(message.Content, t.streamed.String()) {
		t.withdraw()
	}
	t.report(native.Progress{Kind: native.TextAdded, Text: message.Content[t.streamed.Len():]})
	t.streamed.Reset()
	return nil
}

func resultText(data *sdk.ToolExecutionCompleteData) string {
	switch {
	case data.Error != nil:
		return data.Error.Message
	case data.Result != nil:
		return data.Result.Content
	}
	return ""
}

// openCall is a call as the runtime announced it, before anybody decided on it.
type openCall struct {
	tool.Invocation
	ran bool
}

func (t *transcript) startTool(call native.ToolCall) {
	t.approved, t.shell = true, t.shell || call.Action == wire.CallShell
	if open := t.tools[call.ID]; open != nil {
		open.ran = true
	}
	t.report(native.Progress{Kind: native.ToolStarted, Text: call.Subject, CallID: call.ID, Tool: call.Tool})
}

func (t *transcript) finishTool(data *sdk.ToolExecutionCompleteData) {
	end := native.Progress{Kind: native.ToolFinished, Text: outputOf(t.temp, data), CallID: data.ToolCallID}
	if shell := data.ShellExecution; shell != nil {
		end.ExitStatus = new(int(shell.ExitCode))
	} else if shell := shellExit(data); shell != nil { // The runtime's own reads have only this.
		end.ExitStatus = new(int(shell.ExitCode))
	}
	end.Failed = !data.Success || end.ExitStatus != nil && *end.ExitStatus != 0
	if open := t.tools[data.ToolCallID]; open != nil {
		delete(t.tools, data.ToolCallID)
		if end.Tool = open.Tool; !open.ran {
			if open.Tool == "read_bash" && data.Success { // The runtime's own, to tell the model of a command's end.
				t.followCommand(end, data)
				return
			}
			call, _ := t.inspect(open.Invocation) // The result says what is wrong with it.
			end.Refused = &call.ToolCall
		}
	}
	t.report(end)
	t.followCommand(end, data)
}

// result explains a finished turn.
func (t *transcript) result() (native.Result, *wire.Error) {
	switch {
	case t.receipt != nil && (t.failure == nil || strings.HasPrefix(t.failure.Message, emptyAnswerMessage)):
		return t.evidence()
	case t.failure != nil && strings.Contains(t.failure.Message, overBudgetMessage):
		return native.Result{}, wire.Errorf(wire.CodePromptCapacityExceeded, "%s", t.failure.Message)
	case t.failure != nil:
		return native.Result{}, wire.Errorf(wire.CodeModelRequestFailed, "the native runtime gave up on the model").Quoting(head(t.failure.Message, detailBytes))
	}
	return native.Result{}, wire.Errorf(wire.CodeExecutionFailed, "the native runtime ended the turn with no completion receipt")
}

func (t *transcript) evidence() (native.Result, *wire.Error) {
	var invalid error
	parse := func(text string) wire.UUID {
		id, err := uuid.Parse(text)
		invalid = errors.Join(invalid, err)
		return id
	}
	receipt := t.receipt.Data.(*sdk.SessionCompletionReceiptData)
	result := native.Result{
		Answer:         t.answer,
		MessageID:      parse(t.messageID),
		StartEventID:   parse(t.startID),
		EndEventID:     parse(receipt.EventRange.EndEventID),
		ReceiptEventID: parse(t.receipt.ID),
		TurnID:         t.turnID,
		CompletedAt:    t.receipt.Timestamp,
		EventIDs:       slices.Clip(t.eventIDs),
		ToolsSucceeded: receipt.SuccessfulToolCount,
		ToolsFailed:    receipt.FailedToolCount,
	}
	if invalid != nil {
		return native.Result{}, wire.Errorf(wire.CodeExecutionFailed, "the turn's evidence is incomplete: %w", invalid)
	}
	return result, nil
}

// head returns at most the first limit bytes of text, as valid UTF-8.
func head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
