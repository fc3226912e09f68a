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

	"github.com/agenthost/agenthost/effects/port/gated"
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
	afterCR  bool   // the last byte ended a line, and an LF may belong to it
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
	m.writeEvents(p)
	return written, nil
}

// writeEvents splits lines as server-sent events do: at CRLF, LF or CR.
func (m *Meter) writeEvents(p []byte) {
	for len(p) > 0 {
		end := bytes.IndexAny(p, "\r\n")
		if end < 0 {
			m.line, m.afterCR = append(m.line, p...), false
			return
		}
		if restOfCRLF := m.afterCR && end == 0 && p[0] == '\n'; !restOfCRLF {
			m.line = append(m.line, p[:end]...)
			m.endLine()
		}
		p, m.afterCR = p[end+1:], p[end] == '\r'
	}
}

// Finish returns the counts that the response reported. The others are nil.
func (m *Meter) Finish() gated.Usage {
	m.endLine()
	m.endDocument()
	usage := m.counts.usage()
	usage.NanoAIU = m.nanoAIU
	return usage
}

func (m *Meter) endLine() {
	if data, ok := bytes.CutPrefix(m.line, []byte("data:")); ok {
		m.document = append(append(m.document, data...), '\n')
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

// count is a number of tokens. Some gateways write it as 100.0.
type count int64

// maxCount is far above any real request. A count beyond it is unknown, since
// the owners would refuse it, and refused usage stops every later turn.
const maxCount = 1e11

func (c *count) UnmarshalJSON(number []byte) error {
	if whole, fraction, _ := bytes.Cut(number, []byte(".")); len(bytes.Trim(fraction, "0")) == 0 {
		number = whole
	}
	return json.Unmarshal(number, (*int64)(c))
}

// counts is the union of the formats' usage objects.
type counts struct {
	Prompt            *count  `json:"prompt_tokens"`
	Completion        *count  `json:"completion_tokens"`
	PromptDetails     details `json:"prompt_tokens_details"`
	CompletionDetails details `json:"completion_tokens_details"`

	Input         *count  `json:"input_tokens"`
	Output        *count  `json:"output_tokens"`
	InputDetails  details `json:"input_tokens_details"`
	OutputDetails details `json:"output_tokens_details"`

	// Anthropic leaves these two out of Input.
	CacheRead     *count `json:"cache_read_input_tokens"`
	CacheCreation *count `json:"cache_creation_input_tokens"`
}

type details struct {
	Cached     *count `json:"cached_tokens"`
	CacheWrite *count `json:"cache_write_tokens"`
	Reasoning  *count `json:"reasoning_tokens"`
}

func (c *counts) fields() []**count {
	return []**count{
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
	for i, stated := range later.fields() {
		if *stated != nil && 0 <= **stated && **stated <= maxCount {
			*fields[i] = *stated
		}
	}
}

func (c *counts) usage() gated.Usage {
	input := c.Input
	for _, cached := range []*count{c.CacheRead, c.CacheCreation} {
		if input != nil && cached != nil {
			input = new(*input + *cached)
		}
	}
	return gated.Usage{
		InputTokens:      (*int64)(cmp.Or(c.Prompt, input)),
		OutputTokens:     (*int64)(cmp.Or(c.Completion, c.Output)),
		CacheReadTokens:  (*int64)(cmp.Or(c.PromptDetails.Cached, c.InputDetails.Cached, c.CacheRead)),
		CacheWriteTokens: (*int64)(cmp.Or(c.PromptDetails.CacheWrite, c.InputDetails.CacheWrite, c.CacheCreation)),
		ReasoningTokens:  (*int64)(cmp.Or(c.CompletionDetails.Reasoning, c.OutputDetails.Reasoning)),
	}
}
