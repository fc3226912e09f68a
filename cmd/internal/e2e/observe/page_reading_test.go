//go:build browser

package observe

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
)

func TestThePageKeepsFocusScrollAndSelection(t *testing.T) {
	const count = "Count, and then think"
	thought := make(chan struct{})
	s := harness.Start(t, plans(map[string][]scripted.Reply{
		count: {scripted.Bash("seq 1 200"), {Calls: scripted.Bash("echo more").Calls, Hold: thought}},
	}))
	for range 8 {
		s.Ask(prompt)
	}
	p := open(t, s)
	outcome := s.Begin(stack.Message{Text: count})
	p.await(newest+".call.good", "seq 1 200")
	p.press(newest, "All of it")
	p.press(newest, "Where the time went")
	p.await(newest+".output", "100")

	p.eval(`window.turn = document.querySelector(".turn")`)
	p.eval(`window.button = turn.querySelector(":scope > .folds > :last-child"), button.focus()`)
	p.eval(`getSelection().selectAllChildren(turn.querySelector(".subject"))`)
	p.eval(`turn.querySelector(".output").scrollTop = 500, document.querySelector("#diagrams").scrollTop = 30, scrollTo(0, 300)`)
	const place = `[document.activeElement === button, getSelection().toString().trim(), turn.querySelector(".output").scrollTop,
		document.querySelector("#diagrams").scrollTop, Math.round(turn.querySelector(".output").getBoundingClientRect().top)]`
	before := p.eval(place)
	must.Contain(t, before, "true,seq 1 200,500,30,")

	p.awaitRefresh()
	must.Equal(t, "the reader's place while the turn runs", p.eval(place), before)
	close(thought)
	must.OK(t, <-outcome)
	s.Ask("One more")
	p.await(newest, "One more", answer)
	must.Equal(t, "the reader's place after another turn", p.eval(place), before)
}

func TestThePageFitsItsScreenAndItsReader(t *testing.T) {
	const hebrew, arabic = "תקן את main.go, בבקשה!", "تم إصلاح main.go بنجاح."
	s := harness.Start(t, plans(map[string][]scripted.Reply{hebrew: {scripted.Bash("echo שלום"), scripted.Say(arabic + "\nIt builds now.")}}))
	s.Ask(strings.Repeat("A long prompt, in English. ", 8))
	s.Ask(hebrew)
	p := open(t, s)
	p.await(newest+".answer", arabic)
	p.look("directions")

	// edge tells at which side of its box a character is drawn.
	edge := func(selector string, index int) string {
		return p.of(selector, fmt.Sprintf(`{
			const range = new Range(), box = node.getBoundingClientRect();
			range.setStart(node.firstChild, %d), range.setEnd(node.firstChild, %[1]d + 1);
			const { left, right } = range.getBoundingClientRect();
			return left - box.left < 2 ? "left" : box.right - right < 2 ? "right" : "neither";
		}`, index))
	}
	for _, size := range [][2]int{{390, 844}, {1280, 800}} {
		p.resize(size[0], size[1])
		inView := "(box => box.width > 300 && box.top > 0 && box.bottom < innerHeight)(node.getBoundingClientRect())"
		must.Equal(t, fmt.Sprint("whether both prompts show at ", size), p.of(newest+".prompt", inView)+p.of(".turn:nth-of-type(2) .prompt", inView), "truetrue")
		must.Equal(t, "where the prompt, the answer, its second line and the command begin",
			[]string{edge(newest+".prompt", 0), edge(newest+".answer", 0), edge(newest+".answer", len([]rune(arabic))+1), edge(newest+".subject", 0)},
			[]string{"right", "right", "left", "left"})
	}

	// A zone in which the turn began in the first hour of a day, which some clocks call 24.
	began := must.Get(time.Parse(time.RFC3339, p.of(newest+"time", "node.dateTime")))
	east := (36-began.Hour())%24 - 12
	p.do("Emulation.setTimezoneOverride", params{"timezoneId": fmt.Sprintf("Etc/GMT%+d", -east)})
	p.do("Emulation.setLocaleOverride", params{"locale": "en_GB"})
	p.do("Page.reload", nil)
	local := began.In(time.FixedZone("", east*3600))
	p.await(newest+"time", local.Format("2 Jan"), local.Format("2006, 00:04:05"))
}
