// Package meter adds up what a provider reports of a request's cost. It knows
// OpenAI's two formats and Anthropic's, and tells them apart by what they contain.
package meter

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// Meter reads one response. The zero value is ready to use.
type Meter struct {
	counts counts
	// input and output are the highest totals so far. A running count never falls.
	input, output *int64
	nanoAIU       *wire.Decimal
}

// Outcome is what became of a request.
type Outcome int

const (
	// Answered is a response with output that reached its end.
	Answered Outcome = iota
	// Empty is one that reached its end, and need have no output.
	Empty
	// Interrupted is one that did not reach its end, or went on after it was counted, so its last count of output may be too low.
	Interrupted
	// Refused is a request that the provider turned away.
	Refused
)

// report is every place where a format puts its usage.
type report struct {
	Usage   *counts `json:"usage"`
	Copilot struct {
		NanoAIU *wire.Decimal `json:"total_nano_aiu"`
	} `json:"copilot_usage"`
	// Message opens an Anthropic stream, and Response closes a Responses stream.
	Message  *report `json:"message"`
	Response *report `json:"response"`
	// Groq and Moonshot have places of their own.
	Groq    *report `json:"x_groq"`
	Choices []struct {
		Usage *counts `json:"usage"`
	} `json:"choices"`
}

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Read takes the data of one event, or a response that is not streamed. It reports whether that counted the output.
func (m *Meter) Read(document []byte) (counted bool) {
	// Nearly every event is a piece of text, which is not worth decoding.
	if !bytes.Contains(document, []byte(`_tokens"`)) && !bytes.Contains(document, []byte(`_nano_aiu"`)) {
		return false
	}
	var r report
	if json.Unmarshal(document, &r, lenient) != nil {
		return false // The counts stay unknown.
	}
	if r.Message != nil && r.Message.Usage != nil {
		r.Message.Usage.Output = nil // Only a placeholder until the stream ends.
	}
	for _, choice := range r.Choices {
		counted = m.update(choice.Usage) || counted
	}
	for _, part := range []*report{r.Message, r.Response, r.Groq, &r} {
		if part != nil {
			counted = m.update(part.Usage) || counted
			m.nanoAIU = cmp.Or(part.Copilot.NanoAIU, m.nanoAIU)
		}
	}
	return counted
}

// update takes the counts that a later report states. Reports are running totals,
// never increments, and gateways write zero for what they do not repeat.
func (m *Meter) update(later *counts) (counted bool) {
	if later == nil {
		return false
	}
	fields := m.counts.fields()
	for i, field := range later.fields() {
		if stated := *field; stated != nil && *stated <= maxCount && (*stated > 0 || *stated == 0 && *fields[i] == nil) {
			*fields[i] = stated
		}
	}
	input, output := m.counts.totals()
	m.input, m.output = higher(m.input, input), higher(m.output, output)
	return largest(later.Completion, later.Output, later.Total).orZero() > 0
}

func higher(a, b *int64) *int64 {
	if a == nil || b != nil && *b > *a {
		return b
	}
	return a
}

// Usage returns what the request cost. What is not known is nil.
func (m *Meter) Usage(outcome Outcome) gated.Usage {
	u := gated.Usage{
		InputTokens: m.input, OutputTokens: m.output, NanoAIU: m.nanoAIU,
		CacheReadTokens: (*int64)(m.counts.cacheRead()), CacheWriteTokens: (*int64)(m.counts.cacheWrite()), ReasoningTokens: (*int64)(m.counts.reasoning()),
	}
	if outcome == Refused {
		u.InputTokens, u.OutputTokens = cmp.Or(u.InputTokens, new(int64(0))), cmp.Or(u.OutputTokens, new(int64(0)))
		u.NanoAIU = cmp.Or(u.NanoAIU, new(wire.NewDecimal(0, 0)))
		return u
	}
	// No prompt and no answer is free, so such a zero stands for a count that the server lacks.
	none := func(count *int64) bool { return count != nil && *count == 0 }
	if none(u.InputTokens) {
		u.InputTokens = nil
	}
	if outcome == Interrupted || outcome == Answered && none(u.OutputTokens) {
		u.OutputTokens, u.ReasoningTokens = nil, nil
	}
	return u
}
