package meter

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json"
)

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

func (c *count) orZero() int64 {
	if c == nil {
		return 0
	}
	return int64(*c)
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

	Total *count `json:"total_tokens"`

	// Anthropic leaves these two out of Input.
	CacheRead     *count `json:"cache_read_input_tokens"`
	CacheCreation *count `json:"cache_creation_input_tokens"`

	// DeepSeek, Moonshot and SGLang put these beside the totals.
	CacheHit  *count `json:"prompt_cache_hit_tokens"`
	Cached    *count `json:"cached_tokens"`
	Reasoning *count `json:"reasoning_tokens"`
}

type details struct {
	Cached     *count `json:"cached_tokens"`
	CacheWrite *count `json:"cache_write_tokens"`
	Reasoning  *count `json:"reasoning_tokens"`
	Thinking   *count `json:"thinking_tokens"`
}

func (c *counts) fields() []**count {
	return []**count{
		&c.Prompt, &c.Completion, &c.Input, &c.Output, &c.Total, &c.CacheRead, &c.CacheCreation, &c.CacheHit, &c.Cached, &c.Reasoning,
		&c.PromptDetails.Cached, &c.PromptDetails.CacheWrite, &c.CompletionDetails.Reasoning,
		&c.InputDetails.Cached, &c.InputDetails.CacheWrite, &c.OutputDetails.Reasoning, &c.OutputDetails.Thinking,
	}
}

// largest picks among the places where one count may stand. Some servers fill all but one with zero.
func largest(places ...*count) (found *count) {
	for _, place := range places {
		if found == nil || place.orZero() > found.orZero() {
			found = place
		}
	}
	return found
}

func (c *counts) cacheRead() *count {
	return largest(c.PromptDetails.Cached, c.InputDetails.Cached, c.CacheRead, c.CacheHit, c.Cached)
}

func (c *counts) cacheWrite() *count {
	return largest(c.PromptDetails.CacheWrite, c.InputDetails.CacheWrite, c.CacheCreation)
}

func (c *counts) reasoning() *count {
	return largest(c.CompletionDetails.Reasoning, c.OutputDetails.Reasoning, c.OutputDetails.Thinking, c.Reasoning)
}

// totals returns the input with its cached tokens, and the output with its reasoning,
// whether or not the provider counts them in. Together they are at least its own total.
func (c *counts) totals() (input, output *int64) {
	stated, written := largest(c.Prompt, c.Input), largest(c.Completion, c.Output)
	in, out := stated.orZero(), written.orZero()
	cached, unexplained := c.cacheRead().orZero()+c.cacheWrite().orZero(), c.Total.orZero()-in-out
	cacheApart := c.Prompt == nil && cmp.Or(c.CacheRead, c.CacheCreation) != nil && c.InputDetails.Cached == nil
	if cacheApart || cached > in || unexplained == cached && unexplained != c.reasoning().orZero() {
		in += cached
	}
	if reasoning := c.reasoning().orZero(); reasoning > out {
		out += reasoning
	}
	if stated != nil {
		input, out = &in, max(out, c.Total.orZero()-in)
	}
	if written != nil || stated != nil && c.Total.orZero() > in {
		output = &out
	}
	return input, output
}
