// Package native is the port through which the host drives a native agent
// session. It holds no code, so that the runner does not depend on the SDK.
package native

import (
	"context"
	"errors"
	"net/http"
	"time"

	netgate "github.com/agenthost/agenthost/effects/gate/net"
	"github.com/agenthost/agenthost/spec/wire"
)

// ErrLogRejected means that the runtime could not resume from Config.Log or Config.Carried.
var ErrLogRejected = errors.New("the runtime rejected the cached log")

// Runtime opens sessions. At most one is open at a time.
type Runtime interface {
	// Versions reports the pinned SDK and runtime versions. It starts nothing.
	Versions() Versions
	// Open starts a session. It makes no model request and runs no tool.
	Open(ctx context.Context, model Model, config Config) (Session, error)
}

// Versions names the code that reads and writes a session's log.
type Versions struct{ SDK, Runtime string }

// Config is what a session is made from, beside its model.
type Config struct {
	SessionID string
	Skills    []wire.Skill
	// Log is a cached native log to resume from. If it is empty, History is
	// rebuilt into one; if both are, the session is fresh.
	Log     []byte
	History []Exchange
	// Carried is another model's cached log of the same History. It is rebuilt in place of that, tool results and all.
	Carried []byte
	// Instructions are added to the system message.
	Instructions string
}

// Model is what the runtime is told about its model. It holds no credential.
type Model struct {
	ID string
	// Exactly one of Provider and Hosted is set. Provider chooses the wire format;
	// where requests really go is the gate's business.
	Provider *wire.Provider
	Hosted   *Hosted
	Effort   wire.ReasoningEffort
	// Family, if set, names a well-known model whose tools and prompts suit this one.
	Family string
	// Vision is nil if the runtime should go by what it knows of the model.
	Vision *bool
	// MaxPromptTokens and MaxOutputTokens replace the model's own limits. Zero leaves one alone.
	MaxPromptTokens, MaxOutputTokens int
}

// Hosted is what the gate read from GitHub on the runtime's behalf.
type Hosted struct {
	Login, Plan string
	// Catalog lists the bound model alone, so the runtime can choose no other.
	Catalog []byte
}

// Exchange is one past turn. Rebuilt exchanges are marked as history, and the
// oldest are left out if they do not all fit the prompt capacity.
type Exchange struct {
	Prompt, Answer string
	// Answered is false for a turn that failed or was interrupted.
	Answered bool
	// Calls has a line on each of its tool calls, where the owners keep an audit trail.
	Calls string
}

// Session is one conversation with the runtime.
type Session interface {
	Conversation
	// Send runs one turn, whose prompt Fits. Ending ctx aborts it. When Send returns,
	// however it ended, every process of the turn is gone, and turn gets no further
	// request, tool call or progress. Errors are *wire.Error.
	Send(ctx context.Context, prompt string, turn Turn, attachments ...wire.AttachedFile) (Result, error)
	// Retract follows a Send that failed. It takes the model's last response and the results
	// of its calls out of the conversation, or the prompt if there was no response.
	// If it cannot, the session is lost.
	Retract()
}

// Conversation is a session between its turns.
type Conversation interface {
	// Fits refuses a prompt that cannot fit the capacity, even with all history
	// compacted. Not to be called during Send.
	Fits(ctx context.Context, prompt string) error
	// Cursor names the last event of the conversation. It moves only in Send,
	// and is safe to call at any time.
	Cursor() string
	// ReadLog returns what the native log has gained since the last call, or
	// since Config.Log, in whole lines. They come from the events that the SDK delivered. It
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

// Guard decides on a turn's tool calls and connections, and hears of its progress. Its methods are called concurrently.
type Guard interface {
	// AdmitTool blocks until the call is approved for one use, or refused.
	AdmitTool(ctx context.Context, call ToolCall) error
	// AdmitConnection blocks until the connection may be made, or is refused.
	// ctx ends when the connection is over.
	AdmitConnection(ctx context.Context, connection Connection) error
	// Recheck returns once a new check of authority has passed, for an effect that has waited since it was admitted.
	Recheck(ctx context.Context) error
	// Report passes on provisional progress, in order. It never blocks.
	Report(progress Progress)
}

// Turn is all that a runtime can reach during one Send.
type Turn interface {
	Guard
	// CallModel carries a request to the model, until ctx ends. The
	// runtime is to compact after the status 413, to give up after 402, and else to retry.
	CallModel(ctx context.Context, request ModelRequest) (*http.Response, error)
	// Advanced says that the runtime did something, so the turn is not stuck.
	Advanced()
}

// ModelRequest is a POST, as the runtime would send it.
type ModelRequest struct {
	// Path tells the wire format.
	Path   string
	Header http.Header
	Body   []byte
	// Compacting is set if it asks for a summary of the conversation.
	Compacting bool
}

// ToolCall is a known tool, in this session, whose paths stay in the workspace.
type ToolCall struct {
	ID, Tool  string
	Action    wire.CallAction
	InputHash wire.Hash
	// Subject is the exact command, path or diff, for a person to judge.
	Subject string
	// Input is the model's arguments, as JSON, and Paths the files among them.
	Input []byte
	Paths []string
}

// Connection is one that a tool or an MCP server wants to make out of its sandbox.
type Connection struct {
	To netgate.Destination
	// Barred is set if no rule and no person could open its address. It is then only put on record.
	Barred error
	// Server names the MCP server, if it is one's. Listed says that its entry allows the connection.
	Server string
	Listed bool
}

// Result is a finished turn, with evidence from the SDK's connection.
type Result struct {
	Answer string

	MessageID, StartEventID, EndEventID, ReceiptEventID wire.UUID
	TurnID, Cursor                                      string
	CompletedAt                                         time.Time
	// EventIDs are those of the events that the runtime logs, up to the receipt.
	EventIDs                    []string
	ToolsSucceeded, ToolsFailed int64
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
	// ToolFinished carries the start and the end of the result, or why the call was refused.
	ToolFinished ProgressKind = "toolFinished"
	// CommandEnded follows the ToolFinished of a shell call that its command outlived. With no
	// ExitStatus, the command was stopped if Failed is set, and otherwise nobody saw how it ended.
	CommandEnded ProgressKind = "commandEnded"
	// Notice is a sentence from the host to the person, such as that it killed a process.
	Notice ProgressKind = "notice"
	// Retrying says that a model request failed and will be made again; Text is why.
	Retrying ProgressKind = "retrying"
)

// Progress is one provisional event of a running turn.
type Progress struct {
	Kind         ProgressKind
	Text         string
	Withdrawn    int
	CallID, Tool string
	Failed       bool
	// ExitStatus is that of a shell command which has ended.
	ExitStatus *int
	// Refused is a call that finished without having run, as far as it can be read.
	Refused *ToolCall
	// Connection is the HOST:PORT that a Notice says was refused.
	Connection string
}
