// Package native is the port through which the host drives a native agent
// session. It holds no code, so that the runner does not depend on the SDK.
package native

import (
	"context"
	"errors"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
)

// ErrLogRejected means that the runtime could not resume from Config.Log.
var ErrLogRejected = errors.New("the runtime rejected the cached log")

// Runtime opens sessions. At most one is open at a time.
type Runtime interface {
	// Versions reports the pinned SDK and runtime versions. It starts nothing.
	Versions() Versions
	// Open starts a session. It makes no model request and runs no tool.
	Open(ctx context.Context, config Config) (Session, error)
}

// Versions names the code that reads and writes a session's log.
type Versions struct{ SDK, Runtime string }

// Config is everything that a session is made from.
type Config struct {
	SessionID string
	Model     Model
	Skills    []wire.Skill
	// Log is a cached native log to resume from. If it is empty, History is
	// rebuilt into one; if both are, the session is fresh.
	Log     []byte
	History []Exchange
}

// Model is the one source that a session may call.
type Model struct {
	ID string
	// Provider is nil for hosted Copilot.
	Provider *wire.Provider
	Effort   wire.ReasoningEffort
	// MaxPromptTokens narrows the model's own capacity. Zero leaves it alone.
	MaxPromptTokens int
	// Credential returns the current key. It is for the account and catalog
	// reads that opening a hosted session needs; turns get theirs from Guard.
	Credential func() wire.Secret
}

// Exchange is one past turn. Rebuilt exchanges are marked as history, and the
// oldest are left out if they do not all fit the prompt capacity.
type Exchange struct {
	Prompt, Answer string
	// Answered is false for a turn that failed or was interrupted.
	Answered bool
}

// Session is one conversation with the runtime.
type Session interface {
	// Facts describes the session as it was opened.
	Facts() Facts
	// Fits refuses a prompt that cannot fit the capacity, even with all history
	// compacted. Not to be called during Send.
	Fits(ctx context.Context, prompt string) error
	// Send runs one turn, whose prompt Fits. Ending ctx aborts it. When Send returns,
	// however it ended, every process of the turn is gone, every model request has been
	// metered, and guard is not called again. Errors are *wire.Error with Sent set.
	Send(ctx context.Context, prompt string, guard Guard) (Result, error)
	// Cursor names the last event of the conversation. It moves only in Send,
	// and is safe to call at any time.
	Cursor() string
	// ReadLog returns what the native log has gained since the last call, or
	// since Config.Log. The bytes come from the events that the SDK delivered. It
	// fails, and the session is lost, if the runtime's own file does not match
	// them. Not to be called during Send.
	ReadLog(ctx context.Context) ([]byte, error)
	// Lost is closed once the session cannot take another turn: the runtime
	// died, an abort went unconfirmed, the log was tampered with, the context
	// outgrew its capacity, or it is closed.
	Lost() <-chan struct{}
	// Close stops the runtime and everything that it started. It is idempotent.
	Close() error
}

// Facts is what only the open session knows about its model.
type Facts struct {
	// CatalogHash covers the catalog entry, or the provider settings for BYOK.
	CatalogHash wire.Hash
	// Multiplier is nil for BYOK.
	Multiplier *wire.Decimal
	// MaxPromptTokens is Model.MaxPromptTokens narrowed by the catalog, or zero.
	MaxPromptTokens int
}

// Guard decides and records for one turn. Its methods are called concurrently.
type Guard interface {
	// AdmitModelRequest blocks until the request may leave, and returns its key.
	// ctx ends when the request is over.
	AdmitModelRequest(ctx context.Context) (wire.Secret, error)
	// AdmitTool blocks until the call is approved for one use, or refused.
	AdmitTool(ctx context.Context, call ToolCall) error
	// Meter is called exactly once for each model request that left the host.
	Meter(usage Usage)
	// Report passes on provisional progress, in order. It never blocks.
	Report(progress Progress)
}

// ToolCall is a known tool, in this session, whose paths stay in the workspace.
type ToolCall struct {
	ID, Tool  string
	Action    wire.ActionID
	InputHash wire.Hash
	// Subject is the exact command, path or diff, for a person to judge.
	Subject string
}

// Usage is what the provider reported for one request. A nil count is unknown.
type Usage struct {
	ID       wire.UUID
	At       time.Time
	Duration time.Duration

	InputTokens, OutputTokens         *int64
	CacheReadTokens, CacheWriteTokens *int64
	ReasoningTokens                   *int64
	NanoAIU                           *wire.Decimal
}

// Counted reports whether the provider said what the request cost.
func (u Usage) Counted() bool { return u.InputTokens != nil && u.OutputTokens != nil }

// Result is a finished turn, with evidence from the SDK's connection.
type Result struct {
	Answer string

	MessageID, StartEventID, EndEventID, ReceiptEventID wire.UUID
	TurnID, Cursor                                      string
	CompletedAt                                         time.Time
}

// ProgressKind tells what a Progress reports.
type ProgressKind string

// The kinds of progress.
const (
	// TextAdded carries more of the assistant's text.
	TextAdded ProgressKind = "text"
	// TextWithdrawn takes back the text of a model response that is being
	// retried: the last Withdrawn bytes that were added.
	TextWithdrawn ProgressKind = "withdrawn"
	// ToolStarted follows the call's approval; Text is its subject.
	ToolStarted ProgressKind = "toolStarted"
	// ToolFinished carries the start of the result, or why the call was refused.
	ToolFinished ProgressKind = "toolFinished"
)

// Progress is one provisional event of a running turn.
type Progress struct {
	Kind         ProgressKind
	Text         string
	Withdrawn    int
	CallID, Tool string
	Failed       bool
}
