package progress

import (
	"errors"
	"io"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/cmd/internal/console/remedy"
	"github.com/agenthost/agenthost/cmd/internal/console/terminal"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

// linesVersion changes when a member goes or changes its meaning, but not when one is added.
const linesVersion = 1

// Lines presents a turn to a program, as one JSON object to a line. docs/scripts.md has the format.
type Lines struct {
	w     io.Writer
	began time.Time
	err   error

	state    protocol.TaskState
	approval string
	refused  []RefusedCall
}

// NewLines writes to w.
func NewLines(w io.Writer) *Lines { return &Lines{w: w, began: time.Now()} }

// Ending is how a command that runs a turn has ended.
type Ending string

// The endings. Only the first has the exit status 0.
const (
	Completed Ending = "completed"
	Failed    Ending = "failed"
	Canceled  Ending = "canceled"
	TimedOut  Ending = "timed_out"
)

// Result is what the last line is told. The rest of it follows from the events.
type Result struct {
	MessageID *wire.UUID `json:"messageId"`
	Answer    *string    `json:"answer"`
	Usage     *a2a.Usage `json:"usage"`
	// ChangedFiles is nil if they are not known.
	ChangedFiles *[]wire.ChangedFile `json:"changedFiles"`
}

// RefusedCall is a tool call that did not run, or a connection that was not made.
type RefusedCall struct {
	CallID  string `json:"callId,omitzero"`
	Tool    string `json:"tool"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
}

type failure struct {
	Code    wire.Code `json:"code,omitzero"`
	Message string    `json:"message"`
	Sent    wire.Sent `json:"sent,omitzero"`
	Remedy  string    `json:"remedy,omitzero"`
}

// emit goes on after a failure, since the turn does too. A file's name need not be UTF-8.
func emit[Members any](l *Lines, kind string, members Members) {
	line, err := json.Marshal(struct {
		Version int     `json:"version"`
		Type    string  `json:"type"`
		Members Members `json:",embed"`
	}{linesVersion, kind, members}, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = io.WriteString(l.w, terminal.EscapeJSON(string(line))+"\n")
	}
	if l.err == nil {
		l.err = err
	}
}

// Text implements [Presenter].
func (l *Lines) Text(text Text) {
	if text.Text != "" || text.Withdrawn {
		emit(l, "text", text)
	}
}

// Status implements [Presenter].
func (l *Lines) Status(state protocol.TaskState, note a2a.Note) {
	type stateLine struct {
		State string `json:"state"`
	}
	type textLine struct {
		Text string `json:"text"`
	}
	names := map[protocol.TaskState]string{protocol.TaskStateSubmitted: "queued", protocol.TaskStateWorking: "working"}
	if name := names[state]; name != "" && state != l.state {
		l.state = state
		emit(l, "state", stateLine{name})
	}
	if approval := note.Approval; approval != nil && approval.ID != l.approval {
		l.approval = approval.ID
		emit(l, "approval", *approval)
	}
	if to := note.RefusedConnection; to != "" {
		l.refused = append(l.refused, RefusedCall{Tool: "network", Subject: to, Reason: note.Notice})
	}
	switch {
	case note.Missed:
		emit(l, "missed", textLine{missed})
	case note.Retrying != "":
		emit(l, "retry", textLine{note.Retrying})
	case note.Notice != "":
		emit(l, "notice", textLine{note.Notice})
	case note.Tool != nil:
		l.tool(*note.Tool)
	}
}

func (l *Lines) tool(tool a2a.Tool) {
	if tool.Refused {
		tool.Text = reason(&tool)
		l.refused = append(l.refused, RefusedCall{tool.CallID, tool.Name, tool.Subject, tool.Text})
	}
	emit(l, "tool", tool)
}

// End writes the last line. It returns the first error in writing any.
func (l *Lines) End(ending Ending, result Result, err error) error {
	emit(l, "result", struct {
		Status Ending `json:"status"`
		Result
		RefusedCalls []RefusedCall `json:"refusedCalls"`
		Error        *failure      `json:"error"`
		Milliseconds int64         `json:"durationMs"`
	}{ending, result, l.refused, failureOf(err), time.Since(l.began).Milliseconds()})
	return l.err
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Message: err.Error()}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		f.Code, f.Sent, f.Remedy = refusal.Code, refusal.Sent, remedy.For(refusal.Code).Action
	}
	return f
}
