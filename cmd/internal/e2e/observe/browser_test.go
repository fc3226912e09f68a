//go:build browser

package observe

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

const turnDiagram = `svg[data-diagram="turn"] `

func open(t *testing.T, s *harness.Stack) *chromium {
	page := inspect(t, s)
	c := startChromium(t)
	c.do("Page.navigate", params{"url": page})
	c.await("#state", "ready")
	return c
}

func TestThePageFollowsAHostLive(t *testing.T) {
	thinking := func(d time.Duration, reply scripted.Reply) scripted.Reply {
		done := make(chan struct{})
		time.AfterFunc(d, func() { close(done) })
		reply.Hold = done
		return reply
	}
	s := harness.Start(t, func(r *scripted.Request) scripted.Reply {
		switch {
		case strings.HasPrefix(r.Prompt, "What"):
			return thinking(150*time.Millisecond, scripted.Say("It parses the configuration and starts the server."))
		case r.Step == 0:
			return thinking(160*time.Millisecond, scripted.Create(strings.Fields(r.Prompt)[0]+".txt", "hello\n"))
		case r.Step == 1:
			return thinking(90*time.Millisecond, scripted.Bash("sleep 0.2; wc -w *.txt"))
		default:
			return thinking(120*time.Millisecond, scripted.Say("Done. The tests pass."))
		}
	}, func(o *stack.Options) { o.OwnerLatency = 8 * time.Millisecond })
	c := open(t, s)
	c.await(`svg[data-diagram="bootstrap"] .lit`, "ready")
	c.await("#turns", "no turn yet")

	s.Ask("What does main.go do?")
	s.Ask("Add a test for the parser, and run it")
	c.await("#journal", "Done. The tests pass.")
	c.await("#usage", "input tokens400")
	c.await(turnDiagram+".lit", "completed")
	c.await("#timeline .label", "exec.shell")
	c.screenshot("idle", 1500, 1200, "light")

	var healed atomic.Bool
	s.Owners.Intercept(func(_ context.Context, call *ownerstest.Call) error {
		if call.Pattern == wire.PatternMaterial && s.Scripted.Count() > 4 && !healed.Load() {
			return errors.New("down")
		}
		return nil
	})
	outcome := s.Begin(stack.Message{Text: "Rename the flag, and run the tests again"})
	c.await("#lines .alarm", "Events")
	c.await(turnDiagram+".lit", "answered")
	c.await(turnDiagram+".pending", "account")
	c.screenshot("outage", 1720, 1150, "light")
	c.screenshot("outage-dark", 1500, 1000, "dark")
	c.screenshot("outage-narrow", 700, 1800, "light")
	healed.Store(true)
	must.Do(<-outcome)
	c.await("#lines", "idle")

	c.eval(`document.querySelector(".turn:last-child").click()`)
	c.await(`.turn[aria-pressed="true"]`, "What does main.go do?")
	c.eval(`document.querySelector('button[data-machine="registration"]').click()`)
	must.Do(s.Revoke(owners.Lease))
	if err := <-s.Begin(stack.Message{Text: prompt}); err == nil {
		t.Fatal("a host without its lease ran a turn")
	}
	c.await("svg.chosen .lit", "revoked")
	if len(c.complaints) > 0 {
		t.Errorf("the page complained: %q", c.complaints)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const markup = `</pre></script><script>window.pwned=1</script><img src=x onerror="window.pwned=1"><svg onload=alert(1)><a href="javascript:alert(1)">x</a>`
	s := harness.Start(t, func(r *scripted.Request) scripted.Reply {
		if r.Step == 0 {
			return scripted.Bash("printf 'tool: %s\\a' '" + markup + "'").WithID("<b>call</b>")
		}
		return scripted.Report(r)
	})
	c := open(t, s)
	s.Ask("prompt: " + markup + "\u202eevil" + strings.Repeat("W", 20_000))
	c.await("#journal .assistant pre", "tool: "+markup+`\u0007`)
	c.await("#journal .user pre", "prompt: "+markup+`\u202eevil`)
	c.await("#journal .user", "agentctl journal has the rest")
	c.await(".turn .prompt", "prompt: "+markup)
	if harm := c.eval(`[window.pwned, document.querySelectorAll("main :is(script, img, a), article svg").length]`); harm != ",0" || len(c.complaints) > 0 {
		t.Errorf("text became markup: %s, %q", harm, c.complaints)
	}
	c.screenshot("hostile", 1500, 1500, "light")

	// The policy is a second guard, should the page ever treat text as markup.
	if threw := c.eval(`document.body.innerHTML = "<b>x</b>"`); !strings.Contains(threw, "TrustedHTML") {
		t.Errorf("the page may turn a string into markup: %s", threw)
	}
}
