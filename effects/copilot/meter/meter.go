// Package meter reads a provider's usage report out of a model response as it
// streams by. It knows OpenAI's two formats and Anthropic's, as server-sent
// events or as one JSON document, and tells them apart by what they contain.
package meter

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// MaxDocumentBytes bounds one event, or a response that is not streamed. It
// holds the largest answer even if every character is escaped.
const MaxDocumentBytes = 8 * wire.MaxAnswerBytes

// ErrTooLarge means that a document passed MaxDocumentBytes.
var ErrTooLarge = fmt.Errorf("the response holds a document of more than %d MiB", MaxDocumentBytes>>20)

// Meter is written one response body. The zero value is ready to use.
type Meter struct {
	framing  framing
	line     []byte // the line that is not yet complete
	document []byte // the data of the current event, or the whole response
	counts   counts
	nanoAIU  *wire.Decimal
}

type framing int

const (
	undecided framing = iota
	events
	whole
)

// Write takes the next bytes of the response, split anywhere.
func (m *Meter) Write(p []byte) (int, error) {
	if len(m.line)+len(m.document)+len(p) > MaxDocumentBytes {
		return 0, ErrTooLarge
	}
	written := len(p)
	if m.framing == undecided {
		// Servers mislabel their content type, so the first character decides.
		if p = bytes.TrimLeft(p, " \t\r\n\ufeff"); len(p) == 0 {
			return written, nil
		}
		m.framing = events
		if p[0] == '{' {
			m.framing = whole
		}
	}
	if m.framing == whole {
		m.document = append(m.document, p...)
		return written, nil
	}
	for piece := range bytes.Lines(p) {
		if m.line = append(m.line, piece...); piece[len(piece)-1] == '\n' {
			m.endLine()
		}
	}
	return written, nil
}

// Finish returns the counts that the response reported. The others are nil.
func (m *Meter) Finish() native.Usage {
	m.endLine()
	m.endDocument()
	usage := m.counts.usage()
	usage.NanoAIU = m.nanoAIU
	return usage
}

func (m *Meter) endLine() {
	if data, ok := bytes.CutPrefix(m.line, []byte("data:")); ok {
		m.document = append(m.document, data...)
	} else if m.framing == events && len(bytes.TrimSpace(m.line)) == 0 {
		m.endDocument()
	}
	m.line = m.line[:0]
}

// report is every place where a format puts its usage.
type report struct {
	Usage   *counts `json:"usage"`
	Copilot struct {
		NanoAIU *wire.Decimal `json:"total_nano_aiu"`
	} `json:"copilot_usage"`
	// Message opens an Anthropic stream, and Response closes a Responses stream.
	Message  *report `json:"message"`
	Response *report `json:"response"`
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func (m *Meter) endDocument() {
	document := m.document
	m.document = m.document[:0]
	// Nearly every event is a piece of text, which is not worth decoding.
	if !bytes.Contains(document, []byte(`_tokens"`)) && !bytes.Contains(document, []byte(`_nano_aiu"`)) {
		return
	}
	var r report
	if json.Unmarshal(document, &r, lenient) != nil {
		return // The counts stay unknown.
	}
	if r.Message != nil && r.Message.Usage != nil {
		r.Message.Usage.Output = nil // Only a placeholder until the stream ends.
	}
	for _, part := range []*report{r.Message, r.Response, &r} {
		if part != nil {
			m.counts.update(part.Usage)
			m.nanoAIU = cmp.Or(part.Copilot.NanoAIU, m.nanoAIU)
		}
	}
}

// counts is the union of the formats' usage objects.
type counts struct {
	Prompt            *int64  `json:"prompt_tokens"`
	Completion        *int64  `json:"completion_tokens"`
	PromptDetails     details `json:"prompt_tokens_details"`
	CompletionDetails details `json:"completion_tokens_details"`

	Input         *int64  `json:"input_tokens"`
	Output        *int64  `json:"output_tokens"`
	InputDetails  details `json:"input_tokens_details"`
	OutputDetails details `json:"output_tokens_details"`

	// Anthropic leaves these two out of Input.
	CacheRead     *int64 `json:"cache_read_input_tokens"`
	CacheCreation *int64 `json:"cache_creation_input_tokens"`
}

type details struct {
	Cached     *int64 `json:"cached_tokens"`
	CacheWrite *int64 `json:"cache_write_tokens"`
	Reasoning  *int64 `json:"reasoning_tokens"`
}

func (c *counts) fields() []**int64 {
	return []**int64{
		&c.Prompt, &c.Completion, &c.Input, &c.Output, &c.CacheRead, &c.CacheCreation,
		&c.PromptDetails.Cached, &c.PromptDetails.CacheWrite, &c.CompletionDetails.Reasoning,
		&c.InputDetails.Cached, &c.InputDetails.CacheWrite, &c.OutputDetails.Reasoning,
	}
}

// update takes the counts that a later report states. Reports are running
// totals, never increments.
func (c *counts) update(later *counts) {
	if later == nil {
		return
	}
	fields := c.fields()
	for i, count := range later.fields() {
		if *count != nil && **count >= 0 {
			*fields[i] = *count
		}
	}
}

func (c *counts) usage() native.Usage {
	input := c.Input
	for _, cached := range []*int64{c.CacheRead, c.CacheCreation} {
		if input != nil && cached != nil {
			input = new(*input + *cached)
		}
	}
	return native.Usage{
		InputTokens:      cmp.Or(c.Prompt, input),
		OutputTokens:     cmp.Or(c.Completion, c.Output),
		CacheReadTokens:  cmp.Or(c.PromptDetails.Cached, c.InputDetails.Cached, c.CacheRead),
		CacheWriteTokens: cmp.Or(c.PromptDetails.CacheWrite, c.InputDetails.CacheWrite, c.CacheCreation),
		ReasoningTokens:  cmp.Or(c.CompletionDetails.Reasoning, c.OutputDetails.Reasoning),
	}
}
