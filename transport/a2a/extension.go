package a2a

import (
	"fmt"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/spec/wire"
)

// Extension is the URI of the host's one extension, and its key in metadata.
const Extension = "urn:agenthost:turn:v1"

// HeaderLastEventID continues a stream after the event with that ID.
const HeaderLastEventID = "Last-Event-ID"

// Options is what a message may say under [Extension].
type Options struct {
	DeliveryMode wire.DeliveryMode `json:"deliveryMode,omitzero"`
	ReadOnly     bool              `json:"readOnlyToolsOnly,omitzero"`
	// Budget is the turn's own. It never widens the conversation's.
	wire.Budget
}

// Note is what a task or an event says under [Extension].
type Note struct {
	// EventID repeats the event's SSE ID, which stock clients do not pass on.
	EventID string `json:"eventId,omitzero"`
	// Withdrawn marks text that replaces a response which the model did not finish.
	Withdrawn bool `json:"withdrawn,omitzero"`
	// Missed tells a reader that the events before this one are no longer kept.
	Missed   bool      `json:"missed,omitzero"`
	Tool     *Tool     `json:"tool,omitzero"`
	Approval *Approval `json:"approval,omitzero"`
	// Retrying is why a model request is being made again.
	Retrying string `json:"retrying,omitzero"`
	// Notice is a sentence from the host, such as that it killed a process.
	Notice string `json:"notice,omitzero"`
	// RefusedConnection is the HOST:PORT of a notice that is about one.
	RefusedConnection string `json:"refusedConnection,omitzero"`

	Usage *Usage   `json:"usage,omitzero"`
	Error *Failure `json:"error,omitzero"`
}

// NoteOf reads the note of a task or an event that a client has received.
func NoteOf(event protocol.MetadataCarrier) (note Note, _ error) {
	if err := convert(event.Meta()[Extension], &note); err != nil {
		return Note{}, fmt.Errorf("read the metadata under %s: %w", Extension, err)
	}
	return note, nil
}

// convert gives a type to metadata, which a2a-go decodes without one.
func convert[T any](metadata any, to *T, options ...json.Options) error {
	text, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, to, options...)
}

// ToolPhase is how far a tool call has come.
type ToolPhase string

// The phases. A call that is refused fails without having started.
const (
	ToolStarted   ToolPhase = "started"
	ToolSucceeded ToolPhase = "succeeded"
	ToolFailed    ToolPhase = "failed"
)

// Tool is the start or the end of a tool call.
type Tool struct {
	CallID string    `json:"callId"`
	Name   string    `json:"name"`
	Phase  ToolPhase `json:"phase"`
	// Text is the beginning of the command, path or diff at the start, and the beginning and end of the result at the end.
	Text string `json:"text"`
	// ExitStatus is that of a shell command which has ended.
	ExitStatus *int `json:"exitStatus,omitzero"`
	// Refused is set for a call that did not run. Subject is then its command, path or diff, and Text the reason.
	Refused bool   `json:"refused,omitzero"`
	Subject string `json:"subject,omitzero"`
}

// Approval is a tool call or a connection that waits for a person.
type Approval struct {
	ID        string          `json:"id"`
	CallID    string          `json:"callId"`
	Tool      string          `json:"tool"`
	Action    wire.CallAction `json:"action"`
	InputHash wire.Hash       `json:"inputHash"`
	// Subject is the exact command, path or diff, or HOST:PORT.
	Subject string `json:"subject"`
	// Rule is the one that asks. Always has the patterns that the answer "always" allows, and is empty if it cannot be given.
	Rule      string    `json:"rule,omitzero"`
	Always    []string  `json:"always,omitzero"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Takes lists the answers that the approval can be given.
func (a Approval) Takes() []wire.Consent {
	takes := []wire.Consent{wire.ConsentOnce, wire.ConsentNo, wire.ConsentUnattended}
	if len(a.Always) > 0 {
		takes = append(takes, wire.ConsentAlways)
	}
	return takes
}

// Reply returns the text of the message that answers the approval.
func (a Approval) Reply(consent wire.Consent) string { return string(consent) + " " + a.ID }

// question asks in words, for a client that does not know the extension.
func (a Approval) question() string {
	once, no := a.Reply(wire.ConsentOnce), a.Reply(wire.ConsentNo)
	if a.Action == wire.CallConnect {
		who := a.Tool
		if who == "network" {
			who = "a tool"
		}
		return fmt.Sprintf("Answer %q, %q or %q to %s's connection to %s", once, a.Reply(wire.ConsentAlways), no, who, a.Subject)
	}
	always := ""
	if len(a.Always) > 0 {
		always = fmt.Sprintf(", or %q to allow %s from now on", a.Reply(wire.ConsentAlways), strings.Join(a.Always, " and "))
	}
	return fmt.Sprintf("Answer %q or %q to this call of %s (%s)%s:\n\n%s", once, no, a.Tool, a.Action, always, a.Subject)
}

// Usage is what a turn's model requests cost.
type Usage struct {
	InputTokens  int64 `json:"inputTokens"`
	OutputTokens int64 `json:"outputTokens"`
	// UncountedRequests are those whose cost the provider did not report.
	UncountedRequests int `json:"uncountedRequests,omitzero"`
	// EstimatedTokens are what budgets count for those, beside the tokens above.
	EstimatedTokens int64 `json:"estimatedTokens,omitzero"`
	// Cost covers the estimated tokens too. It is nil if the model has no price.
	Cost *wire.Decimal `json:"cost,omitzero"`
}

// Failure is why a task did not complete.
type Failure struct {
	Code wire.Code `json:"code"`
	// Status is the HTTP status that Agentweaver's route gives the code.
	Status int       `json:"status"`
	Detail string    `json:"detail,omitzero"`
	Sent   wire.Sent `json:"sent,omitzero"`
}

// Err returns the failure as an error.
func (f Failure) Err() *wire.Error { return &wire.Error{Code: f.Code, Detail: f.Detail, Sent: f.Sent} }
