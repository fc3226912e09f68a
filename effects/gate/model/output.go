package model

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Under a budget every request bounds its response. Where neither the user nor the runtime has, the gate
// asks for a ceiling, and halves that until the provider takes it.
const (
	highestCeiling = 32_768
	lowestCeiling  = 4096
)

// minThinking is the least thinking budget that Anthropic takes.
const minThinking = 1024

// countsReasoning matches OpenAI's models that refuse max_tokens, which many other servers need.
var countsReasoning = regexp.MustCompile(`^(o\d|gpt-([5-9]|\d\d\b))`)

// limitMember names the member that bounds the response to a request, reasoning included.
func (s *source) limitMember(members object, d *dialect) string {
	if d == completions && (members["max_completion_tokens"] != nil || countsReasoning.MatchString(cmp.Or(s.profile.Family, s.profile.ID))) {
		return "max_completion_tokens"
	}
	return d.outputLimit
}

// outputLimit is the bound that the request states, or zero.
func (r *request) outputLimit() int64 {
	return max(as[int64](r.members["max_tokens"]), as[int64](r.members["max_completion_tokens"]), as[int64](r.members["max_output_tokens"]))
}

func (r *request) thinkingBudget() int64 {
	return as[int64](objectIn(r.members["thinking"])["budget_tokens"])
}

// capOutput makes a request ask for no more than a budget has allotted.
func (c *call) capOutput(r *request, limit int64) {
	stated := r.outputLimit()
	if limit == 0 || limit == stated {
		return
	}
	r.atCeiling = stated == 0
	if r.thinkingBudget() >= limit { // Anthropic refuses a request that could be all thinking.
		thinking := objectIn(r.members["thinking"])
		thinking["budget_tokens"] = encode(max(limit/2, minThinking))
		r.members["thinking"] = encode(thinking)
	}
	name := c.source.limitMember(r.members, c.dialect)
	c.memory.consult(c.trial, func(known *knowledge) {
		delete(r.members, c.dialect.outputLimit)
		delete(r.members, name)
		r.members[cmp.Or(known.replaced[name], name)] = encode(limit)
		r.body = withProvidersIDs(encode(r.members), known.aliases)
	})
}

var saysOutputLimit = anyOf(`max.?(completion|output|new)?.?tokens`)

// lowerCeiling answers a provider whose model writes less than the gate asked for, or that has no room for it beside the prompt.
func (c *call) lowerCeiling(r *request, f *fault) string {
	wrongName := saysUnsupported(f.report) && strings.Contains(f.report, "max_completion_tokens")
	tooHigh := f.kind == overflow || (f.kind == rejected || f.kind == lasting) && saysOutputLimit(f.report) && !wrongName
	if !r.atCeiling || !tooHigh || r.outputLimit() <= lowestCeiling {
		return ""
	}
	for c.trial.Ceiling = r.ceiling; c.trial.Ceiling >= r.outputLimit(); {
		c.trial.Ceiling /= 2
	}
	return "with at most " + strconv.FormatInt(c.trial.Ceiling, 10) + " tokens of output"
}
