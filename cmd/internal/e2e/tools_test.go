package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/terms"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// decisions lists the actions that Orchestrator decided on, with each outcome.
func (r rig) decisions() (decided []string) {
	r.Helper()
	records, err := r.Owners.Actions()
	must.OK(r, err)
	for _, record := range records {
		decided = append(decided, string(record.Action.ActionID)+" "+string(record.Outcome))
	}
	return decided
}

func TestEverySourceRunsAGuardedToolAndIsMetered(t *testing.T) {
	type source struct {
		model  terms.Model
		format scripted.Format
	}
	each(t, map[string]source{
		"openai completions": {terms.Model{}, scripted.Completions},
		"openai responses":   {terms.Model{API: wire.APIResponses}, scripted.Responses},
		"not streaming":      {terms.Model{Scripted: scripted.Options{IgnoreStream: true}}, scripted.Completions},
		"azure":              {terms.Model{Provider: wire.ProviderAzure, AzureAPIVersion: "2024-10-21"}, scripted.Completions},
		"anthropic":          {terms.Model{Provider: wire.ProviderAnthropic, Name: "claude-sonnet-4.5"}, scripted.Anthropic},
		"hosted":             {terms.Model{Hosted: true}, scripted.Completions},
	}, func(t *testing.T, c source) {
		c.model.Scripted.Script, c.model.Scripted.Record = obey, true
		r := start(t, func(o *stack.Options) { o.Model = c.model }, withKey)
		r.answers(marking("once"))
		must.Equal(r, "runs of the tool", r.ran("once"), 1)
		must.Equal(r, "the decisions", r.decisions(), []string{"model.turn allow", "exec.shell allow"})
		must.Equal(r, "the format", r.lastRequest().Format, c.format)
		must.Equal(r, "the key", r.lastRequest().Credential, dummyKey)
		must.Equal(r, "whether the usage has a price", r.usage().Credits.Sign() > 0, c.model.Hosted)
		must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
		r.remembers(marking("once").Text)
		r.ledgerBalances()
	})
}

func TestAProvidersRefusalFailsThatTurnAlone(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Scripted.SetScript(scripted.Always(scripted.Fail(http.StatusPaymentRequired, "the key has no quota")))
	m := message("hello")
	for range 2 {
		refusal := harness.Refused(r, r.send(m), wire.CodeModelRequestFailed)
		must.Equal(r, wire.HeaderSent, refusal.Sent, wire.SentYes)
		must.Contain(r, refusal.Detail, "no quota")
	}
	must.Equal(r, "sends", r.sends(m.Text), 1)
	r.works()
}

func TestAToolThatOrchestratorDeniesDoesNotRunAndTheTurnGoesOn(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) {
		o.Owners.Policy = func(a wire.Action) bool { return a.ActionID != wire.ActionExecShell }
	})
	must.Contain(r, r.shell("echo denied >> runs"), string(wire.CodeActionDenied))
	must.Equal(r, "runs of the tool", r.ran("denied"), 0)
	must.Equal(r, "the decisions", r.decisions(), []string{"model.turn allow", "exec.shell deny"})
}

func TestACallThatWaitedForARefusedOneDoesNotRunAfterARevocation(t *testing.T) {
	t.Parallel()
	r := start(t, noPoll, func(o *stack.Options) {
		o.Owners.Policy = func(a wire.Action) bool { return a.ActionID != wire.ActionExecShell }
	})
	r.Scripted.SetScript(scripted.Steps(scripted.Together(scripted.Create(r.path("runs"), "written\n"), scripted.Bash("true"))))
	refusal := newHold()
	r.at(before(recordOutcome), func() error { refusal.reach(); <-refusal.released; return nil })
	turn := r.Begin(message("both"))
	must.Receive(t, "the record of the refusal", refusal.reached)
	r.awaitMachines(1, "tool", "running")
	must.OK(t, r.Owners.Revoke(owners.Lease))
	refusal.release()
	r.fails(must.Receive(t, "the turn's end", turn), wire.CodePlacementNotReady, wire.SentYes)
	must.Equal(r, "runs of the tool", r.ran("written"), 0)
}

func TestAReadOnlyTurnReadsAndChangesNothing(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, path)
		must.OK(r, os.WriteFile(r.path("notes"), []byte("some notes"), 0o600))
		r.Scripted.SetScript(scripted.Steps(scripted.View(r.path("notes")), scripted.Create(r.path("runs"), "written\n"), scripted.Bash("echo run >> runs")))
		answer, err := r.Send(t.Context(), stack.Message{Text: "review", ReadOnly: true})
		must.OK(r, err)
		must.Contain(r, answer, "some notes")
		must.Equal(r, "refusals", strings.Count(answer, string(wire.CodeToolReadOnly)), 2)
		must.Equal(r, "changes", r.ran("written")+r.ran("run"), 0)
		r.Ask("now do it")
		must.Equal(r, "runs in an ordinary turn", r.ran("run"), 1)
	})
}

func TestACallIDRunsOnceInAResponseAndAgainInTheNext(t *testing.T) {
	t.Parallel()
	r := start(t)
	call := scripted.Bash("echo call >> runs").WithID("same")
	r.Scripted.SetScript(scripted.Steps(scripted.Together(call, call), call))
	for turn := range 2 {
		r.Ask("twice")
		must.Equal(r, "runs of the tool", r.ran("call"), 2*(turn+1))
	}
}

func withSkill(o *stack.Options) {
	const script = "echo shipped >> runs\n"
	skill := wire.Skill{
		SkillID: "ship", Revision: 1, Name: "ship", Description: "Ships a release.", Instructions: "Run ship.sh, café open or not.",
		Resources: []wire.SkillResource{{RelativePath: "ship.sh", Content: []byte(script), SHA256: wire.HashText(script)}},
	}
	skill.ContentDigest = skill.Digest()
	o.Owners.Skills = []wire.Skill{skill}
}

// useSkill has the model load the skill, and returns the folder that it is told has the resources.
func (r rig) useSkill() string {
	r.Helper()
	r.Scripted.SetScript(scripted.Sequence(scripted.Call("skill", scripted.Args{"skill": "ship"})))
	r.Ask("ship it")
	must.Contain(r, string(r.lastRequest().Body), "open or not")
	return r.skillDir()
}

func (r rig) skillDir() string {
	_, rest, _ := strings.Cut(strings.Join(r.lastRequest().Texts(scripted.User), "\n"), "Base directory for this skill: ")
	dir, _, _ := strings.Cut(rest, "\n")
	return dir
}

func TestSkillsAreServedUntilTheirContentChanges(t *testing.T) {
	t.Parallel()
	r := start(t, withSkill)
	r.shell("sh " + filepath.Join(r.useSkill(), "ship.sh"))
	must.Equal(r, "runs of the skill's script", r.ran("shipped"), 1)
	must.Equal(r, "the decision on the skill", r.decisions()[1], "tool.read allow")

	requests := r.Scripted.Count()
	must.OK(r, r.Revoke(owners.Skills))
	r.fails(r.send(message("again")), wire.CodeSkillContentStale, wire.SentNo)
	must.Equal(r, "model requests", r.Scripted.Count(), requests)
}

func TestASkillThatDoesNotMatchItsDigestFailsActivation(t *testing.T) {
	t.Parallel()
	r := open(t, withSkill)
	rewrite(r, readSkills, func(set *wire.SkillSet) { set.Skills[0].Instructions += " And more." })
	harness.Refused(r, r.Replace(t.Context()), wire.CodeSkillContentInvalid)
}
