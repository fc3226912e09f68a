package meter

import (
	"fmt"
	"strings"
	"testing"
)

const anthropicStart = `{"message":{"usage":{"input_tokens":5,"cache_read_input_tokens":3,"cache_creation_input_tokens":2,"output_tokens":1}}}` + "\n"

func TestCounts(t *testing.T) {
	// Each line is an event. The order is input, output, cache read, cache write, reasoning, nano-AIU.
	for name, c := range map[string]struct {
		events, want string
		outcome      Outcome
	}{
		"completions": {
			events: `{"usage":null}` + "\n" + `{"usage":{"prompt_tokens":9,"completion_tokens":1}}` + "\n" +
				`{"usage":{"prompt_tokens":9,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":2},"completion_tokens_details":null},"copilot_usage":{"total_nano_aiu":70}}`,
			want: "9 4 2 ? ? 70",
		},
		"responses": {
			events: `{"response":{"usage":{"input_tokens":9,"output_tokens":4,"total_tokens":13,"input_tokens_details":{"cached_tokens":6},"output_tokens_details":{"reasoning_tokens":3}}}}`,
			want:   "9 4 6 ? 3 ?",
		},
		"anthropic":          {events: anthropicStart + `{"usage":{"output_tokens":8}}`, want: "10 8 3 2 ? ?"},
		"anthropic, cut":     {events: anthropicStart, want: "10 ? 3 2 ? ? unknown", outcome: Interrupted},
		"zeros at the end":   {events: anthropicStart + `{"usage":{"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":8}}`, want: "10 8 3 2 ? ?"},
		"a count that falls": {events: `{"usage":{"prompt_tokens":9,"completion_tokens":7}}` + "\n" + `{"usage":{"prompt_tokens":2,"completion_tokens":1}}`, want: "9 7 ? ? ? ?"},
		"the cache split off at the end": {
			events: `{"message":{"usage":{"input_tokens":10}}}` + "\n" + `{"usage":{"input_tokens":1,"cache_read_input_tokens":9,"output_tokens":8}}`, want: "10 8 9 ? ? ?",
		},
		"both spellings of the cache": {
			events: `{"usage":{"prompt_tokens":10,"completion_tokens":1,"total_tokens":11,"cache_read_input_tokens":9,"prompt_tokens_details":{"cached_tokens":9}}}`, want: "10 1 9 ? ? ?",
		},
		"the cache beside the prompt":  {events: `{"usage":{"prompt_tokens":10,"completion_tokens":1,"total_tokens":16,"cached_tokens":5}}`, want: "15 1 5 ? ? ?"},
		"reasoning in the total alone": {events: `{"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":42}}`, want: "10 32 ? ? ? ?"},
		"a little reasoning apart": {
			events: `{"usage":{"prompt_tokens":10,"completion_tokens":20,"total_tokens":35,"completion_tokens_details":{"reasoning_tokens":5}}}`, want: "10 25 ? ? 5 ?",
		},
		"reasoning apart, with no total": {events: `{"usage":{"prompt_tokens":10,"completion_tokens":2,"reasoning_tokens":30}}`, want: "10 32 ? ? 30 ?"},
		"in the choice":                  {events: `{"choices":[{"usage":{"prompt_tokens":1,"completion_tokens":2}}]}`, want: "1 2 ? ? ? ?"},
		"Groq's place":                   {events: `{"x_groq":{"usage":{"prompt_tokens":1,"completion_tokens":2}}}`, want: "1 2 ? ? ? ?"},
		"a running count, cut":           {events: `{"usage":{"prompt_tokens":9,"completion_tokens":1}}`, want: "9 ? ? ? ? ? unknown", outcome: Interrupted},
		"zeros for an answer":            {events: `{"usage":{"prompt_tokens":0,"completion_tokens":0}}`, want: "? ? ? ? ? ? unknown"},
		"no output for an answer":        {events: `{"usage":{"prompt_tokens":1,"completion_tokens":0}}`, want: "1 ? ? ? ? ? unknown"},
		"no output for no answer":        {events: `{"usage":{"prompt_tokens":1,"completion_tokens":0}}`, want: "1 0 ? ? ? ?", outcome: Empty},
		"refused":                        {events: `{"error":{"n_prompt_tokens":9}}`, want: "0 0 ? ? ? 0", outcome: Refused},
		"a report in the text":           {events: `{"choices":[{"delta":{"content":"{\"usage\":{\"prompt_tokens\":1}}","usage":{"prompt_tokens":1}}}]}`, want: "? ? ? ? ? ? unknown"},
		"whole floats":                   {events: `{"usage":{"prompt_tokens":100.0,"completion_tokens":7.00}}`, want: "100 7 ? ? ? ?"},
		"a fraction":                     {events: `{"usage":{"prompt_tokens":1.5,"completion_tokens":7}}`, want: "? ? ? ? ? ? unknown"},
		"absurd":                         {events: `{"usage":{"prompt_tokens":10000000000000,"completion_tokens":2}}`, want: "? 2 ? ? ? ? unknown"},
		"negative":                       {events: `{"usage":{"prompt_tokens":-1,"completion_tokens":2}}`, want: "? 2 ? ? ? ? unknown"},
	} {
		var m Meter
		for event := range strings.Lines(c.events) {
			m.Read([]byte(event))
		}
		u := m.Usage(c.outcome)
		got := strings.Join([]string{
			show(u.InputTokens), show(u.OutputTokens), show(u.CacheReadTokens), show(u.CacheWriteTokens), show(u.ReasoningTokens), show(u.NanoAIU),
		}, " ")
		if !u.Counted() {
			got += " unknown"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func show[T any](count *T) string {
	if count == nil {
		return "?"
	}
	return fmt.Sprint(*count)
}
