package model

import (
	"bytes"
	"cmp"
	"time"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/spec/wire"
)

// The gate has no tokenizer. Its estimates count bytes, and are meant to be a little high.
const (
	// denseBytesPerToken is less than prose or code takes, and about what Chinese does.
	denseBytesPerToken = 3
	imageTokens        = 1600
	// unseenTokensPerSecond stands for the reasoning of a response that broke off, which providers bill and may not stream.
	unseenTokensPerSecond = 100
	// minOutput is the least that is worth paying for a prompt.
	minOutput = 256
	// minSummary is the least for a summary. The runtime gives some models no more than this.
	minSummary = 8192
)

// sample is a prompt that the provider has counted.
type sample struct{ guess, counted int64 }

// guess estimates a prompt's tokens from nothing but the request.
func (r *request) guess() int64 {
	images := bytes.Count(r.body, []byte(`;base64,`)) + bytes.Count(r.body, []byte(`"type":"base64"`))
	return int64(r.size()/denseBytesPerToken + images*imageTokens)
}

// promptTokens corrects a guess by the last count. A prompt mostly repeats the one before, so only what it adds stays a guess.
func (m *memory) promptTokens(guess int64) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.sample
	if guess < last.guess {
		return last.counted * guess / last.guess
	}
	return last.counted + guess - last.guess
}

func (m *memory) counted(s sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sample = s
}

// estimate describes the request to the guard, before it leaves.
func (x *exchange) estimate() gated.Estimate {
	r := x.request
	x.guess = r.guess()
	e := gated.Estimate{Prompt: x.memory.promptTokens(x.guess), MinOutput: minOutput, MaxOutput: cmp.Or(r.outputLimit(), r.ceiling)}
	switch {
	case r.compacting: // A summary that was cut short would take the place of the whole conversation.
		e.MinOutput = minSummary
	case r.thinkingBudget() > 0:
		e.MinOutput += minThinking
	}
	e.MinOutput = min(e.MinOutput, e.MaxOutput)
	return e
}

// estimated stands in for the counts of a response, in case the provider gave none.
func (x *exchange) estimated(took time.Duration) wire.Tokens {
	output := int64(x.reply.written+denseBytesPerToken-1) / denseBytesPerToken
	if x.reply.ending == unended {
		output += took.Milliseconds() * unseenTokensPerSecond / 1000
	}
	return wire.Tokens{Input: x.prompt, Output: min(output, cmp.Or(x.request.outputLimit(), output))}
}
