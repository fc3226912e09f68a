package copilot_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestTheRuntimeIsRidOfWhatItHasSummarizedAndTheModelSeesTheSame(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.MaxPromptTokens = 14_000
	r.config.Skills = []wire.Skill{{Name: "style", Instructions: "Write in capitals."}}
	for i := range 60 {
		r.config.History = append(r.config.History, native.Exchange{Prompt: fmt.Sprint("question ", i), Answer: "ok", Answered: true})
	}
	r.write("long", strings.Repeat(sentence, 100))
	r.check(r.open().try("begin", &guard{}, scripted.Sequence(scripted.Call("skill", scripted.Args{"skill": "style"}), scripted.Bash("echo early output"), scripted.Say("begun"))).err)
	for turn := 0; bytes.Count(r.cache, []byte(`"outcome":"applied"`)) < 3; turn++ {
		if turn == 50 {
			t.Fatal("nothing was compacted")
		}
		view := scripted.View(r.path("long"))
		r.check(r.try(fmt.Sprint("read ", turn), &guard{}, scripted.Sequence(view, view, scripted.Say("read"))).err)
	}
	whole := slices.Clone(r.cache)
	// The runtime counts the prompts that it does not quote, and it was given fewer.
	count := regexp.MustCompile(`\d+ messages omitted`)
	shown := func() string {
		before := r.server.Count()
		r.ask("next", scripted.Say("ok"))
		requests := r.server.Requests()[before:]
		own := slices.IndexFunc(requests, func(q *scripted.Request) bool { return !q.Compaction })
		return count.ReplaceAllString(fmt.Sprint(conversation(requests[own].Messages)), "")
	}

	live := shown()
	r.contains(live, "question 0")
	r.lacks(r.lastBody(), filepath.Dir(r.logPath())) // What the model kept there would be gone.
	r.contains(string(whole), "early output")
	r.lacks(string(must.Get(os.ReadFile(r.logPath()))), "early output")
	r.lacks(string(must.Get(os.ReadFile(r.logPath()))), "question 20")

	r.cache = whole
	r.resume()
	r.lacks(string(must.Get(os.ReadFile(r.logPath()))), "early output")
	equal(t, shown(), live)

	r.check(r.runtime.ResumeWhole(whole))
	r.contains(string(must.Get(os.ReadFile(r.logPath()))), "early output")
	equal(t, shown(), live)
}

func TestUnansweredPromptsOutlastASummaryHoweverMany(t *testing.T) {
	t.Parallel()
	r := start(t)
	for range 3 {
		r.ask("an old request", words(4000))
	}
	var unanswered []string
	for i := range 42 {
		unanswered = append(unanswered, fmt.Sprint("attempt ", i))
		r.try(unanswered[i], &guard{}, scripted.Always(scripted.Fail(http.StatusUnauthorized, "")))
	}
	r.model.MaxPromptTokens = 14_000
	r.resume()
	for _, prompt := range []string{"compact", "go on"} {
		r.ask(prompt, scripted.Say("ok"))
		unanswered = append(unanswered, prompt)
		shown := r.lastRequest().Texts(scripted.User)
		r.contains(shown[0], scripted.Summary)
		equal(t, strings.Join(shown[1:], "|"), strings.Join(unanswered, "|"))
	}
}
