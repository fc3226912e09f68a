package model

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/port/native"
)

// Each line has a status and a body, as a provider or a gateway sends them.
var wordings = map[faultKind]string{
	overflow: `400 {"error":{"message":"This model's maximum context length is 8192 tokens. However, your messages resulted in 16384 tokens.","code":"context_length_exceeded"}}
400 {"error":{"message":"Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 16384 tokens."}}
400 {"error":{"code":400,"message":"the request exceeds the available context size, try increasing it","type":"exceed_context_size_error","n_prompt_tokens":16384,"n_ctx":8192}}
400 {"object":"error","message":"The decoder prompt (length 16384) is longer than the maximum model length of 8192."}
400 {"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 16384 tokens > 8192 maximum"}}
400 [{"error":{"code":400,"message":"The input token count (16384) exceeds the maximum number of tokens allowed (8192)."}}]
400 {"error":"This model's maximum prompt length is 8192 but the request contains 16384 tokens."}
400 {"error":{"message":"prompt token count of 16384 exceeds the limit of 8192","code":"model_max_prompt_tokens_exceeded"}}
429 {"error":{"message":"Request too large for gpt-4o on tokens per min (TPM): Limit 8192, Requested 16384.","code":"rate_limit_exceeded"}}
400 {"error":"prompt too long; exceeded max context length by 4021 tokens"}
500 {"error":"the input length exceeds the context length"}
400 {"error":{"message":"litellm.ContextWindowExceededError: litellm.BadRequestError"}}
400 {"message":"Input is too long for requested model."}
400 {"error":"The number of tokens to keep from the initial prompt is greater than the context length."}
413 <html>nginx</html>`,
	filtered: `400 {"error":{"message":"The response was filtered due to the prompt triggering Azure OpenAI's content management policy.","innererror":{"code":"ResponsibleAIPolicyViolation"}}}
400 {"error":{"message":"Invalid prompt: your prompt was flagged as potentially violating our usage policy.","code":"invalid_prompt"}}
400 {"error":{"message":"litellm.ContentPolicyViolationError"}}
403 {"error":{"code":403,"message":"The model requires moderation, and your input was flagged"}}
400 {"error":{"message":"Content Exists Risk"}}`,
	exhausted: `429 {"error":{"message":"no credit","code":"insufficient_quota"}}
429 {"error":{"message":"litellm.RateLimitError: You exceeded your current quota, please check your plan and billing details."}}
400 {"type":"error","error":{"message":"Your credit balance is too low to access the Anthropic API."}}
400 {"error":{"message":"Budget has been exceeded! Current cost: 10.2, Max budget: 10.0","type":"budget_exceeded"}}
429 {"error":{"status":"RESOURCE_EXHAUSTED","details":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]}}
429 {"error":{"message":"Your prepayment credits are depleted.","status":"RESOURCE_EXHAUSTED"}}
403 {"error":{"code":403,"message":"Key limit exceeded (total limit)"}}
402 {"error":{"message":"Insufficient credits"}}`,
	transient: `429 {"error":{"message":"Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000. Please try again in 2s."}}
429 {"error":{"message":"You exceeded your current quota. Please retry in 20s.","status":"RESOURCE_EXHAUSTED"}}
429 {"error":{"type":"rate_limit_error","message":"This request would exceed the rate limit of 20,000 input tokens per minute. Reduce the prompt length or the maximum tokens requested, or try again later."}}
429 {"message":"Too many tokens, please wait before trying again."}
429 {"error":{"message":"litellm.RateLimitError: slow down. Received Model Group=m. Available Model Group Fallbacks=None, context_window_fallbacks=None, content_policy_fallbacks=None"}}
429 {"message":"Tokens per minute limit exceeded - too many tokens processed.","code":"token_quota_exceeded"}
529 {"type":"error","error":{"type":"overloaded_error"}}
503 {"error":{"message":"Loading model"}}
502 upstream: context deadline exceeded`,
	rejected: `400 {"error":{"message":"messages: text content blocks must be non-empty"}}
403 <html>Request blocked</html>`,
	lasting: `401 {"error":{"message":"Incorrect API key provided"}}
400 [{"error":{"message":"API key not valid.","details":[{"reason":"API_KEY_INVALID"}]}}]
404 {"error":{"code":"DeploymentNotFound"}}`,
}

func faultIn(line string) *fault {
	status, _ := strconv.Atoi(line[:3])
	return statusFault("/", status, http.Header{}, line[4:])
}

func TestProvidersWordings(t *testing.T) {
	for want, lines := range wordings {
		for line := range strings.Lines(lines) {
			if f := faultIn(line); f.kind != want {
				t.Errorf("got kind %d, want %d: %s", f.kind, want, line)
			}
		}
	}
}

func TestTheWindowFollowsTheStatedCounts(t *testing.T) {
	for line := range strings.Lines(wordings[overflow]) {
		m, _ := recoverMemory(&native.Config{}, "")
		m.overflowed(&request{body: make([]byte, 1000)}, faultIn(line))
		if want := map[bool]int{true: 500, false: 900}[strings.Contains(line, "16384")]; m.known.window != want {
			t.Errorf("got %d, want %d: %s", m.known.window, want, line)
		}
	}
}
