package nativetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/model"
	"github.com/agenthost/agenthost/effects/native"
	"github.com/agenthost/agenthost/spec/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestEachToolIsAdmittedOnceUnderItsAction(t *testing.T) {
	t.Parallel()
	r := start(t)
	steps := []struct {
		reply           model.Reply
		action          wire.ActionID
		subject, result string
	}{
		{model.Create(r.path("é.txt"), "one\n"), wire.ActionToolWrite, "é.txt\n+one", ""},
		{model.Call("edit", model.Args{"path": r.path("é.txt"), "old_str": "one", "new_str": "two"}), wire.ActionToolWrite, "\n-one\n+two", ""},
		{model.View("é.txt"), wire.ActionToolRead, "é.txt", "two"},
		{model.Call("grep", model.Args{"pattern": "two"}), wire.ActionToolRead, "two in .", "é.txt"},
		{model.Call("glob", model.Args{"pattern": "**/*.txt", "paths": []string{"."}}), wire.ActionToolRead, "*.txt", "é.txt"},
		{model.Bash("ls"), wire.ActionExecShell, "ls", ".txt"},
		{background("echo up; sleep 100", model.Args{"shellId": "job"}), wire.ActionExecShell, "sleep", ""},
		{model.Call("read_bash", model.Args{"shellId": "job", "delay": 0}), wire.ActionExecRead, "job", ""},
		{model.Call("stop_bash", model.Args{"shellId": "job"}), wire.ActionExecStop, "job", ""},
	}
	var replies []model.Reply
	for _, step := range steps {
		replies = append(replies, step.reply)
	}
	o := r.ask("work", replies...)
	if len(o.calls) != len(steps) || len(o.tools) != 2*len(steps) {
		t.Fatalf("calls %+v, progress %+v", o.calls, o.tools)
	}
	for i, step := range steps {
		call, started, finished := o.calls[i], o.tools[2*i], o.tools[2*i+1]
		equal(t, call.Action, step.action)
		r.contains(call.Subject, step.subject)
		equal(t, started, native.Progress{Kind: native.ToolStarted, Text: call.Subject, CallID: call.ID, Tool: call.Tool})
		equal(t, finished, native.Progress{Kind: native.ToolFinished, Text: finished.Text, CallID: call.ID, Tool: call.Tool})
		r.contains(finished.Text, step.result)
	}
	equal(t, fmt.Sprint(slices.Sorted(slices.Values(r.lastRequest().Tools))), "[bash create edit glob grep read_bash stop_bash view]")

	r.sub(t, "spilled output can be read", func() {
		spilled := regexp.MustCompile(regexp.QuoteMeta(r.options.StateDir) + `\S+\.txt`).FindString(r.shell("seq 100000"))
		r.contains(r.ask("read", model.Call("view", model.Args{"path": spilled, "view_range": []int{77777, 77778}})).Answer, "77777")
	})
	r.sub(t, "an image can be viewed", func() {
		r.shell("echo iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg== | base64 -d > dot.png")
		equal(r, r.ask("look", model.View(r.path("dot.png")), model.Say("a dot")).tools[1].Failed, false)
		r.resume()
		r.stillWorks()
	})
}

func background(command string, more model.Args) model.Reply {
	more["command"], more["description"], more["mode"] = command, "Start a job", "async"
	return model.Call("bash", more)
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

	const contained = wire.CodeToolWorkspaceContainmentDenied
	for name, c := range map[string]struct {
		reply model.Reply
		code  wire.Code
	}{
		"read by dots":         {model.View(relative), contained},
		"read by link":         {model.View("link/secret"), contained},
		"dots after a link":    {model.View("link/../" + filepath.Base(outside) + "/secret"), contained},
		"read a system file":   {model.View("/etc/passwd"), contained},
		"read home":            {model.View("~/.gitconfig"), contained},
		"search outside":       {model.Call("grep", model.Args{"pattern": ".", "paths": []string{".", outside}}), contained},
		"search one outside":   {model.Call("grep", model.Args{"pattern": ".", "paths": outside}), contained},
		"glob outside":         {model.Call("glob", model.Args{"pattern": "../**"}), contained},
		"write outside":        {model.Create(filepath.Join(outside, "new"), "x"), contained},
		"write through a link": {model.Create(r.path("dangling"), "x"), contained},
		"edit by link":         {model.Call("edit", model.Args{"path": "link/secret", "old_str": "c", "new_str": "x"}), contained},
		"write the log":        {model.Create(r.logPath(), "x"), contained},
		"unknown tool":         {model.Call("launch", model.Args{}), wire.CodeToolNotRegistered},
		"sub-agent":            {model.Call("task", model.Args{"agent_type": "task", "name": "a", "description": "a", "prompt": "a"}), wire.CodeToolNotRegistered},
		"sandbox bypass":       {model.Call("bash", model.Args{"command": "ls", "description": "a", "requestSandboxBypass": true}), wire.CodeNativeToolCallIdentityInvalid},
		"detached shell":       {background("sleep 100", model.Args{"detach": true}), wire.CodePermissionNotRegistered},
		"control in the ID":    {model.Bash("ls").WithID("a\nb"), wire.CodeNativeToolCallIdentityInvalid},
		"mistyped argument":    {model.Call("view", model.Args{"path": []string{secret}}), wire.CodeRequestInvalid},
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
			r.contains(r.shell(fmt.Sprintf(": < /proc/%d/%s", os.Getpid(), entry)), "Permission denied")
		}
	})
	r.sub(t, "a link that moves during approval", func() {
		r.check(os.Mkdir(r.path("moving"), 0o700))
		o := r.try("try", &guard{onTool: func(context.Context, int) error {
			r.check(os.Remove(r.path("moving")))
			return os.Symlink("/etc", r.path("moving"))
		}}, model.Steps(model.View("moving/passwd")))
		r.contains(o.Answer, string(contained))
	})
	equal(t, len(must.Get(os.ReadDir(outside))), 1)
	equal(t, string(must.Get(os.ReadFile(secret))), "classified")
}

func TestPatchesStayInTheWorkspace(t *testing.T) {
	t.Parallel()
	r := prepare(t, model.Options{})
	r.config.Model.ID = "gpt-5.4"
	r.open()
	patch := func(body string) model.Reply {
		return model.Reply{Calls: []model.ToolCall{{Name: "apply_patch", Arguments: "*** Begin Patch\n" + body + "*** End Patch\n"}}}
	}
	o := r.ask("patch", patch("*** Add File: a.txt\n+one\n"), model.Call("rg", model.Args{"pattern": "one"}))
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
		o := r.try("go", &guard{onTool: allowFirst(3)}, model.Steps(model.Together(slices.Repeat([]model.Reply{model.Bash("echo >> many")}, 50)...)))
		r.check(o.err)
		equal(r, len(o.calls), 50)
		equal(r, r.read("many"), "\n\n\n")
		equal(r, strings.Count(o.Answer, "no more"), 47)
	})
	for _, second := range []string{"a", "b"} {
		for _, approved := range []int{1, 2} {
			r.sub(t, fmt.Sprintf("one ID for a and %s, call %d approved", second, approved), func() {
				r.write("twins", "")
				twins := model.Together(model.Bash("echo a >> twins"), model.Bash("echo "+second+" >> twins")).WithID("twin")
				o := r.try("go", &guard{onTool: func(_ context.Context, nth int) error {
					if nth != approved {
						return wire.Errorf(wire.CodeNativeToolCallConflict, "repeated")
					}
					return nil
				}}, model.Steps(twins))
				r.check(o.err)
				equal(r, len(o.calls), 2)
				if ran := strings.TrimSpace(r.read("twins")); ran != "" {
					equal(r, "echo "+ran+" >> twins", o.calls[approved-1].Subject)
				}
			})
		}
	}
	r.sub(t, "an approval after the abort", func() {
		g := &guard{}
		g.onTool = func(ctx context.Context, _ int) error {
			g.cancel(errCanceled)
			<-ctx.Done()
			return nil
		}
		r.fails(r.try("go", g, model.Steps(model.Bash("echo >> late"))).err, wire.CodeTurnCanceled, "by the test")
		r.stillWorks()
		equal(r, r.read("late"), "")
	})
}

func TestSkillsAreServedReadOnly(t *testing.T) {
	t.Parallel()
	r := prepare(t, model.Options{})
	r.config.Skills = []wire.Skill{
		{Name: "review", Description: "Reviews code", Instructions: "Look at refs/list.md twice.", Resources: []wire.SkillResource{
			{RelativePath: "refs/list.md", Content: wire.SkillContent("naïve check")},
		}},
		{Name: "Résumé helper", Instructions: "---\nname: other\nallowed-tools: bash\n---\nBe brief."},
	}
	r.open()
	use := func(name string) (outcome, string) {
		o := r.try("use it", &guard{}, model.Sequence(model.Together(model.Call("skill", model.Args{"skill": name}), model.View(".")), model.Say("ok")))
		r.check(o.err)
		return o, string(r.lastRequest().Body)
	}
	o, shown := use("review")
	equal(t, slices.ContainsFunc(o.calls, func(c native.ToolCall) bool { return c.Action == wire.ActionSkillRead }), true)
	r.contains(shown, "Look at refs/list.md twice.")
	resource := regexp.MustCompile(regexp.QuoteMeta(r.options.StateDir) + `[\w/]+/refs/list.md`).FindString(shown)
	r.contains(r.ask("edit", model.Create(resource, "x")).Answer, string(wire.CodeToolWorkspaceContainmentDenied))
	r.contains(r.shell("echo x > "+resource+"; rm -f "+resource), "Permission denied")
	r.contains(r.ask("read", model.View(resource)).Answer, "naïve check")

	r.resume()
	_, shown = use("R-sum-helper")
	r.contains(shown, "allowed-tools: bash")
	equal(t, strings.Count(shown, "Look at refs/list.md twice."), 1)
	r.contains(r.ask("read", model.View(resource)).Answer, "naïve check")
}

func TestPlantedConfigurationNeverRuns(t *testing.T) {
	t.Parallel()
	r := prepare(t, model.Options{})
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
git init -q .; git config core.fsmonitor '`+touch+`'; cp .mcp.json "$COPILOT_HOME/mcp-config.json"`), "Permission denied")
	r.shell("true")
	r.resume()
	r.shell("true")
	r.lacks(string(r.lastRequest().Body), "PLANTED")
	if _, err := os.Stat(r.path("ran")); err == nil {
		t.Error("planted configuration ran")
	}
}
