package model

import (
	"testing"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestABudgetCapsTheOutputInTheProvidersOwnTerms(t *testing.T) {
	const thinks = `{"max_tokens":16000,"thinking":{"budget_tokens":8000,"type":"enabled"}}`
	for name, c := range map[string]struct {
		dialect     *dialect
		model, body string
		learnt      note
		limit       int64
		want        string
	}{
		"completions":            {completions, "gpt-4o", `{}`, note{}, 500, `{"max_tokens":500}`},
		"a model that reasons":   {completions, "o3", `{"max_tokens":9000}`, note{}, 500, `{"max_completion_tokens":500}`},
		"a name that was mended": {completions, "mine", `{}`, note{Replaced: map[string]string{"max_tokens": "max_completion_tokens"}}, 500, `{"max_completion_tokens":500}`},
		"the other way round":    {completions, "o3", `{}`, note{Replaced: map[string]string{"max_completion_tokens": "max_tokens"}}, 500, `{"max_tokens":500}`},
		"responses":              {responses, "gpt-5", `{}`, note{}, 500, `{"max_output_tokens":500}`},
		"thinking that fits":     {anthropic, "claude", thinks, note{}, 9000, `{"max_tokens":9000,"thinking":{"budget_tokens":8000,"type":"enabled"}}`},
		"thinking that does not": {anthropic, "claude", thinks, note{}, 8000, `{"max_tokens":8000,"thinking":{"budget_tokens":4000,"type":"enabled"}}`},
		"the least thinking":     {anthropic, "claude", thinks, note{}, minThinking + minOutput, `{"max_tokens":1280,"thinking":{"budget_tokens":1024,"type":"enabled"}}`},
		"no budget":              {completions, "gpt-4o", `{}`, note{}, 0, `{}`},
	} {
		s := &session{source: &source{profile: native.Model{ID: c.model}}, memory: must.Value(recoverMemory(&native.Config{}, ""))(t)}
		call := &call{turn: &turn{session: s}, dialect: c.dialect, original: native.ModelRequest{Body: []byte(c.body)}, trial: c.learnt}
		r := must.Value(call.prepare())(t)
		call.capOutput(r, c.limit)
		must.Equal(t, name, string(r.body), c.want)
	}
}
