//go:build browser

package observe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// The model of these tests never repeats what a tool said, so all output on the page is from the audit trail.
const answer = "That is done."

// plans makes the calls that are listed under a prompt, one at a time, and then answers.
func plans(byPrompt map[string][]scripted.Reply) scripted.Script {
	return func(r *scripted.Request) scripted.Reply {
		for prompt, steps := range byPrompt {
			if strings.HasSuffix(r.Prompt, prompt) && r.Step < len(steps) {
				return steps[r.Step]
			}
		}
		return scripted.Say(answer)
	}
}

func TestThePageShowsWhatEachTurnDid(t *testing.T) {
	const mend, explain, refused = "Make the tests pass, and push", "What does this project do?", "Ask the provider for too much"
	s := harness.Start(t, plans(map[string][]scripted.Reply{
		mend: {
			scripted.Bash("sh test.sh"), scripted.Bash("sed -i s/Helo/Hello/ greeting.txt && sh test.sh"), scripted.Bash("git push origin main"),
			scripted.Say("The greeting had a typo. The tests pass now, but I was not allowed to push."),
		},
		explain: {scripted.Bash("seq 101 150")},
		refused: {scripted.Fail(http.StatusBadRequest, "no such model")},
	}), func(o *stack.Options) {
		o.Model.Options.Price = &wire.Price{Input: wire.NewDecimal(3, 0), Output: wire.NewDecimal(15, 0)}
		o.Deny = []string{"exec.shell(git push *)"}
		must.Do(os.WriteFile(filepath.Join(o.Workspace, "greeting.txt"), []byte("Helo, world\n"), 0o600))
		test := `if grep -q Hello greeting.txt; then echo "ok: 1 test"; else echo "FAIL: the greeting is $(cat greeting.txt)"; exit 3; fi`
		must.Do(os.WriteFile(filepath.Join(o.Workspace, "test.sh"), []byte(test), 0o600))
	})
	stopControl := serveControl(t, s)
	address := inspectDir(t, s.Dir)
	p := visit(t, address)
	p.await("#conversation", "There is no turn yet.", "started, with no history")
	failure := wire.AsError(<-s.Begin(stack.Message{Text: refused}))
	s.Ask(explain)
	s.Ask(mend)

	requireTurns := func(when string) {
		p.await(newest+"> header", "completed", "400 tokens in, 40 out", "cost 0.0018")
		p.await(newest+".prompt", mend)
		p.await(newest+".call.alarm:nth-child(1)", "sh test.sh", "failed", "exit 3", "FAIL: the greeting is Helo, world")
		p.await(newest+".call.good:nth-child(2)", "sed -i", "succeeded", "exit 0", "ok: 1 test")
		p.await(newest+".call.alarm:nth-child(3)", "git push origin main", "refused by the rule exec.shell(git push *)")
		p.await(newest+".answer", "The greeting had a typo.")
		p.press(newest, "Changes")
		p.await(newest+".diff .removed", "-Helo, world")
		p.await(newest+".diff .added", "+Hello, world")
		p.look(when)

		const second = ".turn:nth-of-type(2) "
		p.await(second+"> header", "200 tokens in, 20 out")
		p.await(second+".output", "101", "150")
		must.Equal(t, "whether a long output came with the page", strings.Contains(p.text(second+".output"), "125"), false)
		p.press(second, "All of it")
		p.await(second+".output", "125")
		p.await(second+".input", `"seq 101 150"`)
		p.press(second, "Changes")
		p.await(second, "No change to the workspace")
		p.await(".turn.alarm", refused, "failed", string(failure.Code), "no such model")
	}
	requireTurns("running")
	p.press(newest, "Where the time went")
	p.await(newest+".timeline .label", "exec.shell")

	must.OK(t, errors.Join(stopControl(), s.Close()))
	p.do("Page.navigate", params{"url": address})
	p.await("#state", "stopped")
	p.await(".host-event", "was stopped")
	requireTurns("stopped")
}

func TestThePageSaysWhatIsAskedAndKeepsTheRunningTurnFirst(t *testing.T) {
	const tidy = "Tidy up"
	s := harness.Start(t, plans(map[string][]scripted.Reply{tidy: {scripted.Bash("rm -rf build")}}), func(o *stack.Options) { o.Ask = []string{"exec.shell"} })
	p := open(t, s)
	s.Begin(stack.Message{Text: tidy})
	p.await(newest+".question", "exec.shell", "rm -rf build")
	p.await(newest+"> header", "needs approval")
	const top = "node.getBoundingClientRect().top"
	before := p.of(newest, top)
	for i := range 8 {
		s.Begin(stack.Message{Text: fmt.Sprint("Later, number ", i)})
	}
	p.await("#queue", "8 turns waiting")
	must.Equal(t, "the running turn's place", p.of(newest, top), before)
	p.await(newest+".prompt", tidy)
	p.look("approval")
	p.press("#queue", "waiting")
	p.await("#queue .prompt", "Later, number 0", "Later, number 7")
	p.look("queue")

	s.Kill()
	p.await(newest, "interrupted", "not answered")
	must.Equal(t, "the question and the queue", p.text(".question, .unrecorded"), "")
}

func TestThePageFollowsTheMachinesThroughAnOutage(t *testing.T) {
	const turnDiagram = `svg[data-diagram="turn"] `
	s := harness.Start(t, script)
	p := open(t, s)
	p.await(`svg[data-diagram="bootstrap"] .lit`, "ready")
	var healed atomic.Bool
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternMaterial && s.Scripted.Count() > 1 && !healed.Load() {
			return errors.New("down")
		}
		return nil
	})
	outcome := s.Begin(stack.Message{Text: prompt})
	p.await("#alarms", "Events")
	p.await("#state.alarm", "stalled")
	p.await(turnDiagram+".lit", "answered")
	p.await(turnDiagram+".pending", "account")
	p.press(newest, "Where the time went")
	p.look("outage")
	healed.Store(true)
	must.OK(t, <-outcome)
	p.await("#waits", "idle")
	p.await(turnDiagram+".lit", "completed")
}

func TestThePageGoesBackToTheStartAndARefreshReadsOnlyTheEnd(t *testing.T) {
	const turns, calls, busy = 70, 45, "Look at every file"
	var reads []scripted.Reply
	for i := range calls {
		reads = append(reads, scripted.View(fmt.Sprintf("file-%d.", i)))
	}
	s := harness.Start(t, plans(map[string][]scripted.Reply{busy: reads}))
	for i := range turns {
		s.Ask(fmt.Sprintf("Turn %d.", i))
	}
	s.Ask(busy)
	if entries := must.Value(s.Status())(t).JournalPosition; entries <= 200 {
		t.Fatalf("the journal has only %d entries", entries)
	}
	p := open(t, s)
	p.await(newest, "file-44.", "25 earlier calls")
	p.press(newest, "25 earlier calls")
	p.press(newest, "Show 5 earlier calls")
	p.await(newest, "file-0.")
	for shown := 20; shown < turns; shown += 20 {
		p.await(fmt.Sprintf(".turn:nth-of-type(%d)", shown), "Turn")
		p.press("#conversation >", "Show earlier turns")
	}
	p.await("#conversation", "Turn 0.", "The conversation begins here.")

	// More than a page goes by while the tab is hidden.
	p.eval(`Object.defineProperty(document, "hidden", { value: true, configurable: true })`)
	for i := range 25 {
		s.Ask(fmt.Sprintf("Turn %d.", turns+i))
	}
	p.eval("delete document.hidden")
	p.await(newest, "Turn 94.")
	p.awaitRefresh()
	must.Equal(t, "the turns and calls", p.eval(`[".turn", ".call"].map(kind => document.querySelectorAll(kind).length)`), fmt.Sprint(turns+1+25, ",", calls))
	refreshed := `fetch(performance.getEntriesByType("resource").at(-1).name).then(r => r.json()).then(view => view.conversation.entries.length)`
	must.Equal(t, "the entries that a refresh reads", p.eval(refreshed), "2")
}

func TestThePageShowsTurnsThatAHostTurnedAway(t *testing.T) {
	s := harness.Start(t, plans(nil), func(o *stack.Options) { o.Owners = owners.Options{MaxModelTurns: 1} })
	p := open(t, s)
	first := stack.Message{ID: uuid.New(), Text: prompt}
	must.OK(t, errors.Join(<-s.Begin(first), <-s.Begin(first)))
	harness.Refused(t, <-s.Begin(stack.Message{Text: prompt}), wire.CodeModelTurnLimitExhausted)
	p.press("#queue", "1 turn not run")
	p.await(".unrecorded", "refused", string(wire.CodeModelTurnLimitExhausted))
}

func TestThePageKeepsMarkupAsText(t *testing.T) {
	const markup = `</pre></script><script>window.ran=1</script><img src=x onerror="window.ran=1"><svg onload=alert(1)><a href="javascript:alert(1)">x</a>`
	s := harness.Start(t, scripted.Steps(
		scripted.Bash("printf 'tool: %s\\a' '"+markup+"' | tee '<img src=x>'; seq -f %0999g 600 > long").WithID("<b>call</b>"), scripted.Say("answer: "+markup)))
	p := open(t, s)
	s.Ask("prompt: " + markup + "\u202eevil" + strings.Repeat("W", 20_000) + "the end")
	p.await(newest+"> header", "completed")
	p.await(".output", "tool: "+markup+`\u0007`)
	p.await(".answer", "answer: "+markup)
	p.await(".prompt", "prompt: "+markup+`\u202eevil`)
	p.press(newest, "Changes")
	p.await(".diff", "<img src=x>", "+tool: "+markup)
	p.await(newest+".advice", "agentctl diff")
	p.press(newest, "Input")
	p.await(".input", "window.ran=1")
	p.look("markup")
	p.press(newest, "The whole prompt")
	p.await(".prompt", "Wthe end")
	must.Equal(t, "what ran, and the elements that text became", p.eval(`[window.ran, document.querySelectorAll("#conversation :is(script, img, a, svg)").length]`), ",0")

	// The policy is a second guard, should the page ever treat text as markup.
	must.Contain(t, p.eval(`document.body.innerHTML = "<b>x</b>"`), "TrustedHTML")
	must.Equal(t, "the complaints, with the one about that", len(p.complaints) <= 1, true)
	p.complaints = nil
}
