package copilot_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/wire"
)

const sentence = "The quick brown fox jumps over the lazy dog. "

func TestCapacity(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.MaxPromptTokens = 2000
	r.fails(r.tryOpen(), wire.CodePromptCapacityExceeded, "too small for any turn")

	r.model.MaxPromptTokens = 10_000
	r.open()
	r.fails(r.session.Fits(t.Context(), strings.Repeat(sentence, 700)), wire.CodePromptCapacityExceeded, "at least")
	r.stillWorks()
	// Only the runtime can tell how many tokens one long word has.
	requests := r.server.Count()
	r.fails(r.session.Fits(t.Context(), strings.Repeat("qzxjvk", 4000)), wire.CodePromptCapacityExceeded, "at least")
	r.check(r.session.Fits(t.Context(), strings.Repeat(sentence, 200)))
	equal(t, r.server.Count(), requests)
	r.stillWorks()

	r.model.MaxPromptTokens = 0
	prompt := strings.Repeat(sentence, wire.MaxPromptBytes/len(sentence)) + "End."
	r.open().ask(prompt, scripted.Say("read"))
	equal(t, r.lastRequest().Prompt, prompt)
}

func TestAContextThatOutgrowsTheCapacityIsTakenBack(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.MaxPromptTokens = 8000
	r.config.Skills = []wire.Skill{{Name: "huge", Instructions: strings.Repeat(sentence, 1000)}}
	r.open().stillWorks()
	huge := scripted.Call("skill", scripted.Args{"skill": "huge"})
	r.fails(r.try("write", &guard{}, scripted.Sequence(huge)).err, wire.CodePromptCapacityExceeded, "")
	r.stillWorks()
	r.resume()
	r.stillWorks()
}

func TestCompactionIsAdmittedAndMetered(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.MaxPromptTokens = 12_000
	r.open()
	var admitted int
	var metered []outcome
	for range 20 {
		o := r.ask(strings.Repeat(sentence, 40), scripted.Reply{Text: strings.Repeat(sentence, 40), NoUsage: true})
		admitted, metered = admitted+o.admitted, append(metered, o)
	}
	if !slices.ContainsFunc(r.server.Requests(), func(q *scripted.Request) bool { return q.Compaction }) {
		t.Fatal("nothing was compacted")
	}
	var input int64
	for _, o := range metered {
		input += total(o.usage).Input
		equal(t, len(o.usage), o.admitted)
	}
	equal(t, admitted, r.server.Count())
	equal(t, input, r.server.Total().Input)
	r.resume()
	r.stillWorks()
	r.contains(string(r.lastRequest().Body), "summarised by the scripted model")
}
