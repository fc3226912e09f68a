package strict

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	upstream "github.com/agenthost/agenthost/cmd/internal/owners/ownerstest/strict"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// awkward has each kind of character that .NET escapes in its own way, and so tests every hash that covers it.
const awkward = "Ship <it> & \"say\" 'so' + `ü😀`\\\r\n\tnow"

func inBoth(t *testing.T, scenario func(*testing.T, upstream.Revision)) {
	t.Parallel()
	for _, revision := range []upstream.Revision{upstream.Earlier, upstream.Later} {
		t.Run(string(revision), func(t *testing.T) {
			t.Parallel()
			scenario(t, revision)
		})
	}
}

func withLimits(o *stack.Options) { o.Owners.MaxModelTurns, o.Owners.MaxToolCalls = 20, 20 }

func TestAWorkflowStepFromStartToReplacement(t *testing.T) {
	for name, p := range map[string]provider{"hosted": {}, "BYOK": openAI} {
		t.Run(name, func(t *testing.T) {
			inBoth(t, func(t *testing.T, revision upstream.Revision) {
				r := start(t, revision, p, withLimits)
				must.Contain(r, r.ask(awkward, scripted.Create("made.txt", "by a tool"), scripted.Bash("cat made.txt")), "by a tool")
				must.OK(r, r.host.Refresh(r.Context()))
				r.ask("Before the suspend", scripted.Say(awkward))

				must.OK(r, r.suspend())
				must.Equal(r, "the resumed host's history", r.resume(), "nativecache")
				r.remembers("Before the suspend")
				r.ask("Before the crash")

				r.process.Kill()
				must.Value(r.stack.Owners.Register(r.spawn(), image))(r)
				must.Equal(r, "the new host's history", r.activate(nil), "nativecache")
				r.remembers("Before the crash")
			})
		})
	}
}

func TestASkillLoads(t *testing.T) {
	inBoth(t, func(t *testing.T, revision upstream.Revision) {
		skill := wire.Skill{SkillID: "ship", Revision: 1, Name: "ship", Description: "Ships a release.", Instructions: "Tag it first. " + awkward}
		for _, name := range []string{"\uFF21.md", "😀.md"} { // In UTF-16 the second comes first.
			skill.Resources = append(skill.Resources, wire.SkillResource{RelativePath: name, Content: []byte(awkward), SHA256: wire.HashText(awkward)})
		}
		skill.ContentDigest = skill.Digest()
		r := start(t, revision, openAI, func(o *stack.Options) { o.Owners.Skills = []wire.Skill{skill} })
		r.ask("Ship it", scripted.Call("skill", scripted.Args{"skill": "ship"}))
		r.remembers("Tag it first.")
	})
}

func TestTwoSkillsMayShareAName(t *testing.T) {
	t.Parallel()
	r := start(t, upstream.Later, openAI, func(o *stack.Options) {
		for _, id := range []string{"first", "second"} {
			skill := wire.Skill{SkillID: id, Revision: 1, Name: "ship", Description: "Ships.", Instructions: "The " + id + " way."}
			skill.ContentDigest = skill.Digest()
			o.Owners.Skills = append(o.Owners.Skills, skill)
		}
	})
	r.ask("Ship it", scripted.Call("skill", scripted.Args{"skill": "ship"}), scripted.Call("skill", scripted.Args{"skill": "skill1-ship"}))
	r.remembers("The first way.")
	r.remembers("The second way.")
}

func TestProviders(t *testing.T) {
	for name, p := range map[string]provider{
		"Azure at its usual URL": {kind: wire.ProviderAzure, path: "/", api: "completions"},
		"Azure under a path":     {kind: wire.ProviderAzure, path: "/openai", api: "completions"},
		"no path":                {kind: wire.ProviderAnthropic, api: "completions"},
		"a late close":           {kind: openAI.kind, path: openAI.path, api: openAI.api, linger: 200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, upstream.Earlier, p)
			for range 3 { // A late close is a race with the turn's end.
				must.Equal(r, "the answer", r.ask("Hello", scripted.Say("Hi")), "Hi")
			}
		})
	}
}

func TestHostedBindings(t *testing.T) {
	for name, option := range map[string]harness.Option{
		"a minimal effort": func(o *stack.Options) {
			o.Model.Effort = "minimal"
			o.Model.Scripted.Catalog = []scripted.CatalogEntry{{ID: scripted.Name, MaxPromptTokens: 100_000, Multiplier: 1, Efforts: []string{"minimal"}}}
		},
		"a prompt's capacity": func(o *stack.Options) { o.Owners.MaxPromptTokens = 100_000 },
		"a credit limit with no price": func(o *stack.Options) {
			o.Owners.HardCreditLimit, o.Owners.Unpriced = new(must.Get(wire.ParseDecimal("10.50"))), true
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, upstream.Earlier, provider{}, option)
			must.Equal(r, "the answer", r.ask("Hello", scripted.Say("Hi")), "Hi")
		})
	}
}

func TestAnAnswerIsOneThatOrchestratorTakes(t *testing.T) {
	inBoth(t, func(t *testing.T, revision upstream.Revision) {
		r := start(t, revision, openAI)
		must.Contain(r, r.ask("A long one", scripted.Say("Start"+strings.Repeat("😀", 9000))), "Start😀")
		must.Contain(r, r.ask("In colour", scripted.Say("\x1b[31mred")), "red")
		r.ask("Say nothing", scripted.Say(" "))
	})
}

func TestASuspendThatTheOwnersWouldRefuseLeavesTheHostServing(t *testing.T) {
	inBoth(t, func(t *testing.T, revision upstream.Revision) {
		r := start(t, revision, openAI)
		must.Contain(r, fmt.Sprint(r.suspend()), string(wire.CodeNativeSuspendReceiptUnavailable))
		r.ask("Still there?")
		must.OK(r, r.suspend())
	})
}

func TestAResumeWithNoCacheRebuildsFromTheJournal(t *testing.T) {
	inBoth(t, func(t *testing.T, revision upstream.Revision) {
		r := start(t, revision, openAI)
		r.ask("Before the suspend")
		must.OK(r, r.suspend())
		r.stack.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
			if strings.HasSuffix(call.Path, "/SdkCache") {
				return ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)
			}
			return nil
		})
		must.Equal(r, "the resumed host's history", r.resume(), "journalrebuild")
		r.remembers("Before the suspend")
	})
}

func TestARefreshDuringATurn(t *testing.T) {
	inBoth(t, func(t *testing.T, revision upstream.Revision) {
		r := start(t, revision, openAI)
		r.model.SetScript(func(*scripted.Request) scripted.Reply {
			if err := r.host.Refresh(r.Context()); err != nil {
				r.Error(err)
			}
			return scripted.Say("Hi")
		})
		must.Equal(r, "the answer", must.Value(r.host.Send(r.Context(), uuid.New(), "Hello"))(r), "Hi")
	})
}

func asRoot(o *stack.Options) { o.Owners.Unbound = true }

func TestARootsAnswerIsFittedAndItIsNotSuspended(t *testing.T) {
	t.Parallel()
	r := start(t, upstream.Later, openAI, asRoot)
	must.Contain(r, r.ask("A long one", scripted.Say(strings.Repeat("word ", 4000))), "The answer is cut here")
	must.Contain(r, fmt.Sprint(r.suspend()), string(wire.CodeNativeSuspendReceiptUnavailable))
	r.remembers("A long one")
}

func TestARootIsReplacedAndItsTurnIsNotRunAgain(t *testing.T) {
	for name, options := range map[string][]harness.Option{"with no limits": {asRoot}, "with limits": {asRoot, withLimits}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, id := start(t, upstream.Later, openAI, options...), uuid.New()
			r.ask("Look around", scripted.View("."))
			r.model.SetScript(scripted.Always(scripted.Say("The plan")))
			must.Value(r.host.Send(r.Context(), id, awkward))(r)
			requests, replaced := r.model.Count(), r.host

			r.process.Kill()
			must.Value(r.stack.Owners.RegisterReplacement(r.spawn(), image))(r)
			must.Equal(r, "the new host's history", r.activate(replaced), "nativecache")
			must.Equal(r, "the answer", must.Value(r.host.Send(r.Context(), id, awkward))(r), "The plan")
			must.Equal(r, "the model's requests", r.model.Count(), requests)
			r.remembers("The plan")
		})
	}
}
