package copilot_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

var tooLarge = scripted.Fail(http.StatusRequestEntityTooLarge, "")

// cramped is a server that takes requests of at most limit bytes, and counts those that it refuses.
func cramped(limit int, refusal scripted.Reply, refused *atomic.Int32, otherwise scripted.Script) scripted.Script {
	return func(q *scripted.Request) scripted.Reply {
		if len(q.Body) <= limit {
			return otherwise(q)
		}
		refused.Add(1)
		return refusal
	}
}

func words(n int) scripted.Reply { return scripted.Say(strings.Repeat("word ", n)) }

func TestAConversationThatOverflowsIsCompactedAndTheWindowRemembered(t *testing.T) {
	inEachFormat(t, func(r *rig, f format) {
		const tooLong = `{"message":"This model's maximum context length is 12000 tokens. However, you requested 13000 tokens."}`
		refusal := raw(http.StatusBadRequest, "application/json", `{"error":`+tooLong+`}`)
		if f.length == responses.length {
			refusal = stream(responseStart, f.failure(tooLong))
		}
		var refused atomic.Int32
		server := cramped(60_000, refusal, &refused, scripted.Always(words(1500)))
		for r.open(); refused.Load() == 0; {
			r.succeeds(server)
		}
		r.contains(r.lastBody(), "summarised by the scripted model")
		refused.Store(0)
		r.resume()
		for range 6 {
			r.succeeds(server)
		}
		equal(r, refused.Load(), 0)
	})
}

func TestALongTurnIsCompactedAsOftenAsItOverflows(t *testing.T) {
	t.Parallel()
	r := start(t)
	var refused atomic.Int32
	steps := make([]scripted.Reply, 9)
	for i := range steps {
		steps[i] = scripted.Bash("echo step >> log; yes word | head -3000")
	}
	tooLong := scripted.Fail(http.StatusBadRequest, "the request exceeds the available context size")
	r.succeeds(cramped(60_000, tooLong, &refused, scripted.Sequence(append(steps, scripted.Say("done"))...)))
	equal(t, r.read("log"), strings.Repeat("step\n", len(steps)))

	// What no compaction makes small enough fails its turn alone.
	o := r.try(strings.Repeat("HUGE ", 20_000), &guard{}, cramped(60_000, tooLong, &refused, fine))
	r.fails(o.err, wire.CodePromptCapacityExceeded, "available context size")
	r.goesOn(cramped(60_000, tooLong, &refused, fine))
	r.lacks(r.lastBody(), "HUGE")
}

func TestLongPromptsAreCompactedToo(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		r.open()
		server := cramped(50_000, tooLarge, new(atomic.Int32), fine)
		for turn := range 4 {
			prompt := fmt.Sprint(words(2500).Text, turn)
			r.check(r.try(prompt, &guard{}, server).err)
			r.contains(r.lastBody(), prompt)
		}
	})
}

func TestTheCapacityHoldsWhenTheProviderUnderstatesItsOutput(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		r.model.MaxPromptTokens = 12_000
		r.open()
		var refused atomic.Int32
		large := scripted.Create(r.path("large"), words(15_000).Text)
		for _, script := range []scripted.Script{scripted.Always(words(15_000)), scripted.Sequence(large, words(15_000)), fine} {
			r.succeeds(cramped(len("word ")*12_000, filter, &refused, script))
		}
		equal(r, refused.Load(), 0)
	})
}

func TestTheSummaryCoversTheWholeConversation(t *testing.T) {
	inEachFormat(t, func(r *rig, _ format) {
		r.open().ask("OLDEST prompt", scripted.Say("OLDEST answer "+words(2000).Text))
		large := scripted.Create(r.path("NEWEST"), words(15_000).Text)
		r.succeeds(cramped(50_000, tooLarge, new(atomic.Int32), scripted.Sequence(large, scripted.Say("done"))))
		var summarized string
		for _, request := range r.server.Requests() {
			if request.Compaction {
				summarized = string(request.Body)
			}
		}
		for _, part := range []string{"OLDEST prompt", "OLDEST answer", "NEWEST", "shortened"} {
			r.contains(summarized, part)
		}
	})
}

func TestATurnGoesOnWithoutASummaryAndSaysSo(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.ask("first", words(8000))
	var asked atomic.Int32
	o := r.try("next", &guard{}, cramped(50_000, tooLarge, new(atomic.Int32), func(q *scripted.Request) scripted.Reply {
		if q.Compaction {
			asked.Add(1)
			return stream(completions.text("Half"), completions.stop(completions.filtered))
		}
		return fine(q)
	}))
	r.check(o.err)
	equal(t, asked.Load(), 1)
	equal(t, slices.ContainsFunc(o.tools, func(p native.Progress) bool { return strings.Contains(p.Text, "older messages were left out") }), true)
}
