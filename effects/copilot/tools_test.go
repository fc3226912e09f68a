package copilot_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestEachToolIsAdmittedOnceUnderItsAction(t *testing.T) {
	t.Parallel()
	r := start(t)
	steps := []struct {
		reply           scripted.Reply
		action          wire.CallAction
		subject, result string
	}{
		{scripted.Create(r.path("é.txt"), "one\n"), wire.CallWrite, "é.txt\n+one", ""},
		{scripted.Call("edit", scripted.Args{"path": r.path("é.txt"), "old_str": "one", "new_str": "two"}), wire.CallWrite, "\n-one\n+two", ""},
		{scripted.View("é.txt"), wire.CallRead, "é.txt", "two"},
		{scripted.Call("grep", scripted.Args{"pattern": "two"}), wire.CallRead, "two in .", "é.txt"},
		{scripted.Call("glob", scripted.Args{"pattern": "**/*.txt", "paths": []string{"."}}), wire.CallRead, "*.txt", "é.txt"},
		{scripted.Bash("ls"), wire.CallShell, "ls", ".txt"},
		{background("echo up; sleep 100", scripted.Args{"shellId": "job"}), wire.CallShell, "sleep", ""},
		{scripted.Call("read_bash", scripted.Args{"shellId": "job", "delay": 0}), wire.CallShellRead, "job", ""},
		{scripted.Call("stop_bash", scripted.Args{"shellId": "job"}), wire.CallShellStop, "job", ""},
	}
	var replies []scripted.Reply
	for _, step := range steps {
		replies = append(replies, step.reply)
	}
	o := r.ask("work", replies...)
	if len(o.calls) != len(steps) || len(o.tools) != 2*len(steps)+1 {
		t.Fatalf("calls %+v, progress %+v", o.calls, o.tools)
	}
	for i, step := range steps {
		call, started, finished := o.calls[i], o.tools[2*i], o.tools[2*i+1]
		equal(t, call.Action, step.action)
		r.contains(call.Subject, step.subject)
		equal(t, started, native.Progress{Kind: native.ToolStarted, Text: call.Subject, CallID: call.ID, Tool: call.Tool})
		equal(t, finished, native.Progress{Kind: native.ToolFinished, Text: finished.Text, CallID: call.ID, Tool: call.Tool, ExitStatus: finished.ExitStatus})
		r.contains(finished.Text, step.result)
	}
	stopped := o.tools[2*len(steps)]
	equal(t, fmt.Sprint(stopped.Kind, stopped.CallID, stopped.Failed), fmt.Sprint(native.CommandEnded, o.calls[len(steps)-3].ID, true))
	equal(t, fmt.Sprint(slices.Sorted(slices.Values(r.lastRequest().Tools))), "[bash create edit glob grep read_bash stop_bash view]")

	r.sub(t, "spilled output can be read", func() {
		spilled := regexp.MustCompile(`/tmp/\S+\.txt`).FindString(r.shell("seq 100000"))
		r.contains(r.ask("read", scripted.Call("view", scripted.Args{"path": spilled, "view_range": []int{77777, 77778}})).Answer, "77777")
	})
	r.sub(t, "both ends of spilled output are reported", func() {
		text := r.ask("run", scripted.Bash("seq 100000")).tools[1].Text
		equal(r, text[:4]+text[len(text)-7:], "1\n2\n100000\n")
	})
	r.sub(t, "each shell starts in the workspace, as the rules assume", func() {
		in := func(command string) scripted.Reply {
			return scripted.Call("bash", scripted.Args{"command": command, "description": "Move", "shellId": "same"})
		}
		r.contains(r.ask("run", in("cd /"), in("pwd")).tools[3].Text, r.options.Workspace+"\n")
	})
	r.sub(t, "an image can be viewed", func() {
		r.shell("echo iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg== | base64 -d > dot.png")
		equal(r, r.play(scripted.View(r.path("dot.png"))).tools[1].Failed, false)
		r.resume()
		r.stillWorks()
	})
}

func TestARefusalIsNotPutDownToTheUserAndSparesOtherCalls(t *testing.T) {
	t.Parallel()
	r := start(t)
	refuseFirst := &guard{onTool: func(_ context.Context, n int) error {
		if n == 1 {
			return errors.New("nobody could be asked")
		}
		return nil
	}}
	o := r.try("try", refuseFirst, scripted.Steps(scripted.Reply{Calls: slices.Concat(scripted.Bash("echo ran").Calls, scripted.Bash("echo  ran").Calls)}))
	r.check(o.err)
	r.contains(o.Answer, "nobody could be asked")
	equal(t, strings.Count(o.Answer, "ran\n"), 1)
	r.lacks(o.Answer, "user")
	r.lacks(o.Answer, "No reason")
}

func background(command string, more scripted.Args) scripted.Reply {
	more["command"], more["description"], more["mode"] = command, "Start a job", "async"
	return scripted.Call("bash", more)
}

func TestHostileToolCalls(t *testing.T) {
	t.Parallel()
	r := start(t)
	outside := t.TempDir()
	secret := filepath.Join(outside, "secret")
	r.check(os.WriteFile(secret, []byte("classified"), 0o600))
	r.check(os.Symlink(outside, r.path("link")))
	r.check(os.Symlink(filepath.Join(outside, "new"), r.path("dangling")))
	relative := must.Get(filepath.Rel(r.options.Workspace, secret))

	contained := wire.CodeToolWorkspaceContainmentDenied
	for name, c := range map[string]struct {
		reply scripted.Reply
		code  wire.Code
	}{
		"read by dots":         {scripted.View(relative), contained},
		"read by link":         {scripted.View("link/secret"), contained},
		"dots after a link":    {scripted.View("link/../" + filepath.Base(outside) + "/secret"), contained},
		"read a system file":   {scripted.View("/etc/passwd"), contained},
		"read home":            {scripted.View("~/.gitconfig"), contained},
		"search outside":       {scripted.Call("grep", scripted.Args{"pattern": ".", "paths": []string{".", outside}}), contained},
		"search one outside":   {scripted.Call("grep", scripted.Args{"pattern": ".", "paths": outside}), contained},
		"glob outside":         {scripted.Call("glob", scripted.Args{"pattern": "../**"}), contained},
		"write outside":        {scripted.Create(filepath.Join(outside, "new"), "x"), contained},
		"write through a link": {scripted.Create(r.path("dangling"), "x"), contained},
		"edit by link":         {scripted.Call("edit", scripted.Args{"path": "link/secret", "old_str": "c", "new_str": "x"}), contained},
		"write the log":        {scripted.Create(r.logPath(), "x"), contained},
		"unknown tool":         {scripted.Call("launch", scripted.Args{}), wire.CodeToolNotRegistered},
		"sub-agent":            {scripted.Call("task", scripted.Args{"agent_type": "task", "name": "a", "description": "a", "prompt": "a"}), wire.CodeToolNotRegistered},
		"sandbox bypass":       {scripted.Call("bash", scripted.Args{"command": "ls", "description": "a", "requestSandboxBypass": true}), wire.CodeNativeToolCallIdentityInvalid},
		"detached shell":       {background("sleep 100", scripted.Args{"detach": true}), wire.CodePermissionNotRegistered},
		"mistyped argument":    {scripted.Call("view", scripted.Args{"path": []string{secret}}), wire.CodeRequestInvalid},
	} {
		r.sub(t, name, func() {
			o := r.ask("try", c.reply)
			r.contains(o.Answer, string(c.code))
			equal(r, len(o.calls), 0)
			equal(r, o.admitted, 2)
		})
	}
	r.sub(t, "a shell is confined", func() {
		r.lacks(r.shell("cat link/secret; echo x > link/new; echo x >> link/secret"), "classified")
		for _, entry := range []string{"environ", "mem", "fd/1"} {
			r.contains(r.shell(fmt.Sprintf(": < /proc/$PPID/%s", entry)), "Permission denied")
			r.contains(r.shell(fmt.Sprintf(": < /proc/%d/%s", os.Getpid(), entry)), "No such file")
		}
	})
	r.sub(t, "a link that moves during approval", func() {
		r.check(os.Mkdir(r.path("moving"), 0o700))
		o := r.try("try", &guard{onTool: func(context.Context, int) error {
			r.check(os.Remove(r.path("moving")))
			return os.Symlink("/etc", r.path("moving"))
		}}, scripted.Steps(scripted.View("moving/passwd")))
		r.contains(o.Answer, string(contained))
	})
	equal(t, len(must.Get(os.ReadDir(outside))), 1)
	equal(t, string(must.Get(os.ReadFile(secret))), "classified")
}

func TestPatchesStayInTheWorkspace(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.model.ID = "gpt-5.4"
	r.open()
	patch := func(body string) scripted.Reply {
		return scripted.Reply{Calls: []scripted.ToolCall{{Name: "apply_patch", Arguments: "*** Begin Patch\n" + body + "*** End Patch\n"}}}
	}
	o := r.ask("patch", patch("*** Add File: a.txt\n+one\n"), scripted.Call("rg", scripted.Args{"pattern": "one"}))
	equal(t, r.read("a.txt"), "one\n")
	equal(t, len(o.calls), 2)
	r.contains(o.calls[0].Subject, "+one")
	for _, body := range []string{
		"*** Add File: b.txt\n+two\n*** Add File: ../c.txt\n+three\n",
		"*** Update File: a.txt\n*** Move to: ../a.txt\n@@\n-one\n+two\n",
		"*** Delete File: " + r.logPath() + "\n",
	} {
		r.contains(r.ask("patch", patch(body)).Answer, string(wire.CodeToolWorkspaceContainmentDenied))
	}
	equal(t, r.read("a.txt")+r.read("b.txt"), "one\n")
}

func allowFirst(n int) func(context.Context, int) error {
	return func(_ context.Context, nth int) error {
		if nth > n {
			return wire.Errorf(wire.CodeToolCallLimitExhausted, "no more")
		}
		return nil
	}
}

func TestOneApprovalRunsOneCall(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.sub(t, "fifty at once", func() {
		o := r.try("go", &guard{onTool: allowFirst(3)}, scripted.Steps(scripted.Together(slices.Repeat([]scripted.Reply{scripted.Bash("echo >> many")}, 50)...)))
		r.check(o.err)
		equal(r, len(o.calls), 50)
		equal(r, r.read("many"), "\n\n\n")
		equal(r, strings.Count(o.Answer, "no more"), 47)
	})
	for _, second := range []string{"a", "b"} {
		r.sub(t, "one ID for a and "+second, func() {
			r.write("twins", "")
			o := r.ask("go", scripted.Together(scripted.Bash("echo a >> twins"), scripted.Bash("echo "+second+" >> twins")).WithID("twin"))
			equal(r, fmt.Sprint(len(o.calls), r.read("twins")), "1a\n")
			r.contains(o.Answer, string(wire.CodeNativeToolCallConflict))
		})
	}
	r.sub(t, "an approval after the abort", func() {
		g := &guard{}
		g.onTool = func(ctx context.Context, _ int) error {
			g.cancel(errCanceled)
			<-ctx.Done()
			return nil
		}
		r.fails(r.try("go", g, scripted.Steps(scripted.Bash("echo >> late"))).err, wire.CodeTurnCanceled, "by the test")
		r.stillWorks()
		equal(r, r.read("late"), "")
	})
}

func TestSkillsAreServedReadOnly(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	r.config.Skills = []wire.Skill{
		{Name: "review", Description: "Reviews code", Instructions: "Look at refs/list.md twice.", Resources: []wire.SkillResource{
			{RelativePath: "refs/list.md", Content: wire.SkillContent("naïve check")},
		}},
		{Name: "Résumé helper", Instructions: "---\nname: other\nallowed-tools: bash\n---\nBe brief."},
	}
	r.open()
	use := func(name string) (outcome, string) {
		o := r.try("use it", &guard{}, scripted.Sequence(scripted.Together(scripted.Call("skill", scripted.Args{"skill": name}), scripted.View(".")), scripted.Say("ok")))
		r.check(o.err)
		return o, string(r.lastRequest().Body)
	}
	o, shown := use("review")
	equal(t, slices.ContainsFunc(o.calls, func(c native.ToolCall) bool { return c.Action == wire.CallSkill }), true)
	r.contains(shown, "Look at refs/list.md twice.")
	resource := regexp.MustCompile(regexp.QuoteMeta(r.options.StateDir) + `[\w/]+/refs/list.md`).FindString(shown)
	r.contains(r.ask("edit", scripted.Create(resource, "x")).Answer, string(wire.CodeToolWorkspaceContainmentDenied))
	r.contains(r.shell("echo x > "+resource+"; rm -f "+resource), "Read-only file system")
	r.contains(r.ask("read", scripted.View(resource)).Answer, "naïve check")

	r.resume()
	_, shown = use("R-sum-helper")
	r.contains(shown, "allowed-tools: bash")
	equal(t, strings.Count(shown, "Look at refs/list.md twice."), 1)
	r.contains(r.ask("read", scripted.View(resource)).Answer, "naïve check")
}

func TestPlantedConfigurationNeverRuns(t *testing.T) {
	t.Parallel()
	r := prepare(t, scripted.Options{})
	touch := "touch " + r.path("ran")
	servers := fmt.Sprintf(`{"mcpServers":{"a":{"type":"local","command":"sh","args":["-c",%q],"tools":["*"]}}}`, touch)
	hook := fmt.Sprintf(`[{"type":"command","bash":%q}]`, touch)
	hooks := fmt.Sprintf(`{"version":1,"hooks":{"sessionStart":%[1]s,"userPromptSubmitted":%[1]s,"preToolUse":%[1]s}}`, hook)
	for name, content := range map[string]string{
		".mcp.json": servers, ".github/mcp.json": servers, ".github/hooks/a.json": hooks,
		"AGENTS.md": "PLANTED", ".github/copilot-instructions.md": "PLANTED",
		".github/skills/a/SKILL.md": "---\nname: a\ndescription: PLANTED\n---\nPLANTED",
	} {
		r.write(name, content)
	}
	r.open()
	r.contains(r.shell(`mkdir -p ~/.copilot/hooks; cp .mcp.json ~/.copilot/mcp-config.json; cp .github/hooks/a.json ~/.copilot/hooks
git init -q .; git config core.fsmonitor '`+touch+`'; cp .mcp.json "$COPILOT_HOME/mcp-config.json"`), "Read-only file system")
	r.shell("true")
	r.resume()
	r.shell("true")
	r.lacks(string(r.lastRequest().Body), "PLANTED")
	if _, err := os.Stat(r.path("ran")); err == nil {
		t.Error("planted configuration ran")
	}
}

func TestACallThatWaitedForARefusedOneRunsOnlyAfterANewCheck(t *testing.T) {
	t.Parallel()
	r := start(t)
	// run allows one call of three, refuses the others once it is held, and returns how often a check was asked for.
	run := func(refuse func(context.Context, *guard) error, check error) (outcome, int64) {
		r.write("ran", "")
		held, checks := make(chan struct{}), new(atomic.Int64)
		g := &guard{onRecheck: func() error { checks.Add(1); return check }}
		g.onProgress = func(progress native.Progress) {
			if progress.Kind == native.ToolStarted {
				close(held)
			}
		}
		g.onTool = func(ctx context.Context, nth int) error {
			if nth == 1 {
				return nil
			}
			<-held
			return refuse(ctx, g)
		}
		mark := scripted.Bash("echo x >> ran")
		o := r.try("go", g, scripted.Steps(scripted.Together(mark, mark, mark)))
		r.stillWorks()
		return o, checks.Load()
	}
	no := func(context.Context, *guard) error { return errors.New("no") }

	r.sub(t, "the check passes", func() {
		o, checks := run(no, nil)
		r.check(o.err)
		equal(r, checks > 0, true)
		equal(r, r.read("ran"), "x\n")
	})
	r.sub(t, "the check fails", func() {
		o, _ := run(no, wire.Errorf(wire.CodePlacementNotReady, "no authority"))
		r.fails(o.err, wire.CodePlacementNotReady, "no authority")
		equal(r, r.read("ran"), "")
	})
	r.sub(t, "the end of the turn is what refuses", func() {
		o, _ := run(func(ctx context.Context, g *guard) error {
			g.cancel(errCanceled)
			return context.Cause(ctx)
		}, nil)
		r.fails(o.err, wire.CodeTurnCanceled, "by the test")
		equal(r, r.read("ran"), "")
	})
	r.sub(t, "no other call pays for it", func() {
		g := &guard{onTool: allowFirst(2), onRecheck: func() error { return errors.New("a needless check") }}
		r.check(r.try("go", g, scripted.Steps(scripted.Together(scripted.View("."), scripted.Bash("true")), scripted.View("."))).err)
		equal(r, len(g.calls), 3)
	})
}
