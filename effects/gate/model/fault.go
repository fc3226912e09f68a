package model

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/spec/wire"
)

// faultKind tells what can be done about a request that gave no answer.
type faultKind int

const (
	// transient may pass, so the request is made again.
	transient faultKind = iota
	// unreachable is transient too, but is given fewer attempts.
	unreachable
	// lasting has nothing to do with what the conversation holds.
	lasting
	// exhausted is a quota or a balance that has run out.
	exhausted
	// overflow is a request that is too long for the model.
	overflow
	// rejected may be due to something in the request, and filtered and declined are.
	rejected
	filtered
	declined
	// oversize is a response that the host will not hold.
	oversize
)

// blamesConversation reports whether later requests would fail too, as long as they hold what this one held.
func (k faultKind) blamesConversation() bool {
	return k == rejected || k == filtered || k == declined
}

var faultCodes = map[faultKind]wire.Code{
	overflow: wire.CodePromptCapacityExceeded,
	filtered: wire.CodeModelContentFiltered,
	declined: wire.CodeModelRefused,
	oversize: wire.CodeAnswerTooLarge,
}

// detailBytes is how much of a provider's words the caller is told.
const detailBytes = 400

// fault is why a request gave no answer.
type fault struct {
	kind faultKind
	// what continues "the model endpoint". words are the provider's own, and may repeat the prompt.
	what, words string
	// report is the provider's whole error in lower case, codes and nested causes included.
	report string
	// status and header are those of an HTTP error.
	status int
	header http.Header
}

func (f *fault) error() *wire.Error {
	err := wire.Errorf(cmp.Or(faultCodes[f.kind], wire.CodeModelRequestFailed), "the model endpoint %s", f.what)
	if f.words == "" {
		return err
	}
	return err.Quoting(head(f.words, detailBytes))
}

// anyOf compiles at the first use, since every start of every program would wait for it.
func anyOf(patterns ...string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) })
	return func(text string) bool { return compiled().MatchString(text) }
}

// Providers agree on no code for these, and gateways change both status and code, so the words decide.
var (
	saysOverflow = anyOf(
		`context.(length|window|size|limit)`,                                  // OpenAI, Azure, vLLM, llama.cpp, Ollama, LM Studio, OpenRouter, Mistral
		`contextwindowexceeded`,                                               // LiteLLM
		`(prompt|input)( \(.{1,20}\))? (is )?too (long|large)`,                // Anthropic, Bedrock, Ollama, vLLM
		`max(imum)?.(model|prompt|allowed.input|input|sequence).(len|tokens)`, // vLLM, xAI, Copilot
		`(input|prompt).{0,30}exceeds? (the )?(configured |max|limit|length)`, // Gemini, OpenAI, Z.ai
		`exceeded model token limit`,                                          // Moonshot
		`reduce the length of the messages`,                                   // Groq
		`range of input length`,                                               // Alibaba
		`max_new_tokens. must be <=`,                                          // Text Generation Inference
		`string_above_max_length|tokens_limit_reached|too many (input )?tokens in`,
		`request.(entity.|body.)?too.large`, // also a request that is larger than a whole minute's quota
	)
	saysFiltered = anyOf(
		`content.?(filter|policy|management policy|exists risk)`,                  // OpenAI, Azure, LiteLLM, DeepSeek
		`responsibleai|invalid_prompt|(usage|cyber|bio).polic|flagged|moderation`, // Azure, OpenAI, OpenRouter
		`guardrail|prohibited_content|data_?inspection_?failed|(unsafe or sensitive|inappropriate) content`,
	)
	saysExhausted = anyOf(
		`insufficient.(quota|balance|credit|funds)|exceeded_current_quota|billing_(hard_limit|not_active|error)`,
		`credit balance is too low|credits are depleted|budget.{0,10}exceeded|exceeded.{0,10}budget|arrearage`,
		`(usage|spend|spending).(limit|cap\b)|key limit exceeded|per.?day`,
	)
	// Gemini and Cerebras say this of a minute's quota too, and OpenAI only of the account's.
	saysOverQuota = anyOf(`exceeded your current quota|quota_exceeded`)
	// Gemini and xAI answer a wrong key with 400, which would blame the conversation.
	saysWrongKey = anyOf(`api_key_invalid|(incorrect|invalid).api.key`)
	saysBusy     = anyOf(`overloaded|rate.?limit|"(code|status)": ?"?429\b`)
	// LiteLLM ends any error with its lists of fallbacks, whose names sound like causes.
	fallbackLists = regexp.MustCompile(`(context.window|content.policy).fallbacks`)
	saysWait      = anyOf(`per.?min|retry ?(in|delay|after)|resource_exhausted`)
	saysTransient = anyOf(
		`server.(error|is busy|had an error)|api_error|internal|unavailable|time.?out|timed out|try again|disconnected`,
		`"(code|status)": ?"?5\d\d\b`,
	)
)

// classify returns the kind that a provider's words show, or else the kind that its status does.
func classify(report string, otherwise faultKind) faultKind {
	switch report = fallbackLists.ReplaceAllString(report, ""); {
	case saysOverflow(report):
		return overflow
	case saysFiltered(report):
		return filtered
	case saysExhausted(report), saysOverQuota(report) && !saysWait(report):
		return exhausted
	case saysWrongKey(report):
		return lasting
	}
	return otherwise
}

// statusFault explains a response whose status is no success.
func statusFault(path string, status int, header http.Header, body string) *fault {
	f := &fault{
		what:  fmt.Sprintf("%s answered %d %s", path, status, http.StatusText(status)),
		words: providerMessage([]byte(body)), report: strings.ToLower(body), status: status, header: header,
	}
	switch {
	case status < http.StatusBadRequest:
		f.kind, f.words = lasting, ""
		f.what = fmt.Sprintf("answered %d with a redirect to %q, which the host does not follow", status, head(header.Get("Location"), detailBytes))
	case status == http.StatusPaymentRequired && header.Get("Retry-After") != "": // OpenRouter holds credit for requests in flight.
		f.kind = transient
	case status == http.StatusPaymentRequired:
		f.kind = exhausted
	case status == http.StatusRequestEntityTooLarge:
		f.kind = overflow
	case status == http.StatusBadRequest, status == http.StatusForbidden, status == http.StatusUnprocessableEntity:
		f.kind = classify(f.report, rejected)
	case header.Get("X-Should-Retry") != "false" && (status >= http.StatusInternalServerError ||
		status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status == http.StatusConflict):
		f.kind = classify(f.report, transient)
	default:
		f.kind = classify(f.report, lasting)
	}
	return f
}

// reportedFault explains an error that came with the status 200.
func reportedFault(report []byte) *fault {
	f := &fault{what: "reported an error", words: providerMessage(report), report: strings.ToLower(string(report))}
	if f.kind = classify(f.report, rejected); f.kind == rejected && (saysBusy(f.report) || saysTransient(f.report)) {
		f.kind = transient
	}
	return f
}

// free reports whether the provider turned the request away. After a gateway's
// failure the model may have run all the same.
func (f *fault) free() bool {
	switch f.status {
	case 0:
		return f.report != "" && (f.kind != transient || saysBusy(f.report))
	case http.StatusRequestTimeout, http.StatusBadGateway, http.StatusGatewayTimeout, 520, 524: // Cloudflare's two
		return f.kind != transient
	}
	return true
}

// crashed reports whether the server itself failed. Local ones answer so, every time, to a history that they cannot read.
func (f *fault) crashed() bool {
	return f.kind == transient && f.status == http.StatusInternalServerError
}

// wait is how long the provider asks to be left alone, in seconds.
func (f *fault) wait() float64 {
	if milliseconds, err := strconv.ParseFloat(f.header.Get("Retry-After-Ms"), 64); err == nil {
		return milliseconds / 1000
	}
	if date, err := http.ParseTime(f.header.Get("Retry-After")); err == nil {
		return time.Until(date).Seconds()
	}
	seconds, _ := strconv.ParseFloat(f.header.Get("Retry-After"), 64) // What cannot be read asks for nothing.
	return seconds
}

// providerMessage finds the sentence in an error, however deep a provider puts it.
func providerMessage(body jsontext.Value) string {
	if list := as[[]jsontext.Value](body); len(list) == 1 {
		body = list[0]
	}
	members := objectIn(body)
	for _, name := range []string{"error", "message", "detail"} {
		if !blank(members[name]) {
			return providerMessage(members[name])
		}
	}
	return cmp.Or(as[string](body), string(bytes.TrimSpace(body)))
}
