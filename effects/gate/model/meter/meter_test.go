package meter

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const anthropicStart = "event: message_start\n" +
	`data: {"message":{"usage":{"input_tokens":5,"cache_read_input_tokens":3,"cache_creation_input_tokens":2,"output_tokens":1}}}` + "\n\n"

func TestCountsAreReadHoweverTheBodyIsSplit(t *testing.T) {
	// The order is input, output, cache read, cache write, reasoning, nano-AIU.
	for name, c := range map[string]struct{ body, want string }{
		"completions": {
			`data: {"usage":null}` + "\n\n" + `data: {"usage":{"prompt_tokens":9,"completion_tokens":1}}` + "\n\n" +
				`data: {"usage":{"prompt_tokens":9,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":2},` +
				`"completion_tokens_details":null},"copilot_usage":{"total_nano_aiu":70}}` + "\n\ndata: [DONE]\n\n",
			"9 4 2 ? ? 70",
		},
		"responses": {
			`data: {"response":{"usage":{"input_tokens":9,"output_tokens":4,"output_tokens_details":{"reasoning_tokens":3}}}}` + "\n\n",
			"9 4 ? ? 3 ?",
		},
		"anthropic":            {anthropicStart + `data: {"usage":{"output_tokens":8}}` + "\n\n", "10 8 3 2 ? ?"},
		"anthropic, cut":       {anthropicStart + `data: {"usage":{"output_tokens":8`, "10 ? 3 2 ? ?"},
		"one document":         {"\n{\n\n\"usage\": {\"prompt_tokens\": 1, \"completion_tokens\": 0}\n}", "1 0 ? ? ? ?"},
		"CRLF, in two lines":   {": hi\r\n\r\ndata:{\"usage\":\r\ndata:{\"prompt_tokens\":1,\"completion_tokens\":2}}\r\n", "1 2 ? ? ? ?"},
		"a report in the text": {`data: {"choices":[{"delta":{"content":"{\"usage\":{\"prompt_tokens\":1}}","usage":{"prompt_tokens":1}}}]}` + "\n\n", "? ? ? ? ? ?"},
		"CR alone":             {`data: {"usage":{"prompt_tokens":1}}` + "\r\r" + `data: {"usage":{"completion_tokens":2}}` + "\r\rdata: [DONE]\r\r", "1 2 ? ? ? ?"},
		"whole floats":         {`{"usage":{"prompt_tokens":100.0,"completion_tokens":7.00}}`, "100 7 ? ? ? ?"},
		"a fraction":           {`{"usage":{"prompt_tokens":1.5,"completion_tokens":7}}`, "? ? ? ? ? ?"},
		"absurd":               {`{"usage":{"prompt_tokens":10000000000000,"completion_tokens":2}}`, "? 2 ? ? ? ?"},
		"negative":             {`{"usage":{"prompt_tokens":-1,"completion_tokens":2}}`, "? 2 ? ? ? ?"},
		"nothing":              {"", "? ? ? ? ? ?"},
	} {
		for _, size := range []int{1, 7, 1 << 10} {
			var m Meter
			for piece := range slices.Chunk([]byte(c.body), size) {
				if _, err := m.Write(piece); err != nil {
					t.Fatal(err)
				}
			}
			u := m.Finish()
			got := strings.Join([]string{
				show(u.InputTokens), show(u.OutputTokens), show(u.CacheReadTokens), show(u.CacheWriteTokens), show(u.ReasoningTokens), show(u.NanoAIU),
			}, " ")
			if got != c.want {
				t.Errorf("%s, in pieces of %d: got %s, want %s", name, size, got, c.want)
			}
		}
	}
}

func show[T any](count *T) string {
	if count == nil {
		return "?"
	}
	return fmt.Sprint(*count)
}

func TestADocumentIsBounded(t *testing.T) {
	var m Meter
	if _, err := m.Write(make([]byte, MaxDocumentBytes+1)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
