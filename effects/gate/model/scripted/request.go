package scripted

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
)

// Format is the wire format that a request arrived in.
type Format string

// The wire formats. Azure and hosted Copilot use these under other paths.
const (
	Completions Format = "completions"
	Responses   Format = "responses"
	Anthropic   Format = "anthropic"
)

// Role says who wrote a message.
type Role string

// The roles. Every format's tool results are given the role Tool.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry of the conversation that the model was shown.
type Message struct {
	Role Role
	// Text is free of the runtime's decorations; Request.Body has them.
	Text string
	// Calls are the tools that an Assistant message asked for.
	Calls []ToolCall
	// CallID names the call that a Tool message answers.
	CallID string
}

// Request is one model call, whatever its wire format.
type Request struct {
	Format Format
	// Target is the path and query that were called.
	Target string
	Header http.Header
	Body   []byte
	// Credential is the bearer token or API key, without its scheme.
	Credential string
	Model      string
	Stream     bool
	// Tools names the tools on offer.
	Tools    []string
	Messages []Message

	// Prompt is the last user message.
	Prompt string
	// Results are the tool results since Prompt.
	Results []Message
	// Step counts the model's replies since Prompt.
	Step int
	// EarlierTurns counts the user messages before Prompt.
	EarlierTurns int
	// Compaction is set when the runtime asks for a summary of the history.
	Compaction bool
}

// Texts returns the text of every message with the given role, in order.
func (r *Request) Texts(role Role) []string {
	var texts []string
	for _, m := range r.Messages {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// OutputLimit returns the most output that the request asks for, or zero if it does not say.
func (r *Request) OutputLimit() int64 {
	var limits struct {
		Tokens     int64 `json:"max_tokens"`
		Completion int64 `json:"max_completion_tokens"`
		Output     int64 `json:"max_output_tokens"`
	}
	_ = json.Unmarshal(r.Body, &limits) // The server has read it already.
	return max(limits.Tokens, limits.Completion, limits.Output)
}

// add appends a message. Formats that spread one reply over several items get
// one Assistant message, and a user message of decorations alone is dropped.
func (r *Request) add(m Message) {
	if m.Role == "developer" {
		m.Role = System
	}
	if m.Role == User {
		if m.Text = undecorated(m.Text); m.Text == "" {
			return
		}
	}
	if n := len(r.Messages); m.Role == Assistant && n > 0 && r.Messages[n-1].Role == Assistant {
		last := &r.Messages[n-1]
		last.Text += m.Text
		last.Calls = append(last.Calls, m.Calls...)
		return
	}
	r.Messages = append(r.Messages, m)
}

// findTurn fills in the fields that describe the running turn.
func (r *Request) findTurn() {
	prompts := 0
	for _, m := range r.Messages {
		switch m.Role {
		case User:
			r.Prompt, r.Results, r.Step, r.EarlierTurns = m.Text, nil, 0, prompts
			prompts++
		case Assistant:
			r.Step++
		case Tool:
			r.Results = append(r.Results, m)
		}
	}
	r.Compaction = r.Header.Get("X-Interaction-Type") == "conversation-compaction"
}

var reminder = regexp.MustCompile(`(?s)\s*<system_reminder>.*?</system_reminder>`)

// undecorated removes the clock and the reminders that the runtime wraps
// around a user's text.
func undecorated(text string) string {
	if strings.Contains(text, "<system_reminder>") {
		text = reminder.ReplaceAllString(text, "")
	}
	if strings.HasPrefix(strings.TrimSpace(text), "<current_datetime>") {
		_, text, _ = strings.Cut(text, "</current_datetime>")
		text = strings.TrimPrefix(text, "\n\n")
	}
	return text
}

func credential(h http.Header) string {
	if _, token, ok := strings.Cut(h.Get("Authorization"), " "); ok {
		return token
	}
	return h.Get("Api-Key") + h.Get("X-Api-Key")
}
