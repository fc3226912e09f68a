package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (r rig) audit() []wire.AuditEntry { return must.Value(r.Owners.Audit())(r.T) }

// verdicts has a line for each record.
func (r rig) verdicts() (lines []string) {
	for _, e := range r.audit() {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: %s, by %s %s", e.Tool, e.Result(), e.DecidedBy, e.Rule)))
	}
	return lines
}

func TestTheAuditTrailHasEveryCallAndWhoDecidedOnIt(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) {
		o.Allow, o.Deny = []string{"exec.shell(seq *)"}, []string{"exec.shell(git push *),tool.write(.env)"}
		o.Owners.Policy = func(a wire.Action) bool { return a.ActionID != wire.ActionToolRead }
	})
	must.OK(t, os.WriteFile(r.path("git"), []byte("#!/bin/sh\necho pushed >> runs\n"), 0o700)) //nolint:gosec // It is to be run.
	long := "echo " + strings.Repeat("x", 3*wire.MaxCallTextBytes) + " >/dev/null; echo oops; exit 3"
	r.Scripted.SetScript(scripted.Steps(
		scripted.Bash("seq 2000"), scripted.Bash(long),
		scripted.Bash("true && git push"), scripted.Bash("echo $(git push x)"), scripted.Bash("PATH=. git push x"), scripted.Bash("echo key > .env"),
		scripted.View(r.path("git")), scripted.View("/etc/passwd"), scripted.Call("teleport", scripted.Args{"to": "mars"})))
	m := message("work")
	answer := must.Value(r.Send(t.Context(), m))(t)

	const push = "bash: refused, by rule exec.shell(git push *)"
	must.Equal(t, "the trail", r.verdicts(), []string{
		"bash: succeeded, exit status 0, by rule exec.shell(seq *)", "bash: failed, exit status 3, by owner",
		push, push, push, "bash: refused, by rule tool.write(.env)",
		"view: refused, by owner", "view: refused, by host", "teleport: refused, by host",
	})
	must.Equal(t, "pushes", r.ran("pushed"), 0)
	must.Equal(t, "refusals that the model read", strings.Count(answer, "the user's rule denies exec.shell(git push *)"), 3)
	trail := r.audit()
	must.Contain(t, trail[0].Output, "1\n2\n3\n", "1999\n2000\n")
	must.Contain(t, string(trail[1].Input), long)
	must.Contain(t, trail[7].Subject+trail[7].Reason, "/etc/passwd", "is not inside the workspace")
	must.Contain(t, string(trail[8].Input), "mars")
	for _, e := range trail {
		must.Equal(t, "the turn, and a caller", fmt.Sprint(e.Turn, e.Caller != ""), fmt.Sprint(m.ID, true))
	}
}

func TestACommandThatOutlivesItsCallIsRecordedAsItEnds(t *testing.T) {
	t.Parallel()
	r := start(t)
	job := func(shell, command string) scripted.Reply {
		return scripted.Call("bash", scripted.Args{"command": command, "description": "A job", "mode": "async", "shellId": shell})
	}
	// A job waits for its file. The command that makes it outlasts the job.
	held := func(shell string) scripted.Reply {
		return job(shell, "until [ -e "+shell+" ]; do sleep 0.01; done; echo late; rm "+shell+"; exit 3")
	}
	outlast := func(shell string) scripted.Reply {
		return scripted.Bash("touch " + shell + "; while [ -e " + shell + " ]; do sleep 0.01; done; sleep 0.5")
	}
	r.Scripted.SetScript(scripted.Sequence(
		held("told"), outlast("told"),
		job("stopped", "sleep 600"), scripted.Call("stop_bash", scripted.Args{"shellId": "stopped"}),
		job("left", "sleep 600"), // While it runs, the runtime tells of no other's end.
		job("read", "true"), scripted.Call("read_bash", scripted.Args{"shellId": "read", "delay": 30}),
		held("unseen"), outlast("unseen"),
		scripted.Say("done")))
	r.Ask("work")
	const good = "bash: succeeded, exit status 0, by owner"
	must.Equal(t, "the trail", r.verdicts(), []string{
		"bash: failed, exit status 3, by owner", good,
		"bash: interrupted, by owner", "stop_bash: succeeded, by owner",
		"bash: interrupted, by owner",
		good, "read_" + good,
		"bash: may have run, by owner", good,
	})
	must.Contain(t, r.audit()[0].Output, "started in background", "late")

	var toolsEnd, lastRequest float64
	for _, work := range must.Value(r.HostState(t.Context()))(t).Turns[0].Work {
		switch work.Kind {
		case wire.WorkTool:
			toolsEnd = max(toolsEnd, work.OffsetMs+work.DurationMs)
		case wire.WorkModel:
			lastRequest = work.OffsetMs
		}
	}
	must.Equal(t, "whether the timeline gives the model's time to a job", toolsEnd > lastRequest, false)
}

func TestACallThatWasCutShortSaysSoAndTheModelIsTold(t *testing.T) {
	type cut struct {
		act  func(rig) error
		want wire.CallOutcome
	}
	each(t, map[string]cut{
		"killed":  {func(r rig) error { r.Host().Kill(); return nil }, wire.CallMayHaveRun},
		"revoked": {func(r rig) error { return r.Revoke(owners.Lease) }, wire.CallInterrupted},
	}, func(t *testing.T, c cut) {
		r := start(t)
		turn := r.busy(r.endlessShell())
		must.OK(t, c.act(r))
		must.Equal(t, "the turn failed", must.Receive(t, "the turn's end", turn) != nil, true)
		must.Equal(t, "the trail", r.verdicts(), []string{fmt.Sprintf("bash: %s, by owner", c.want)})

		must.Equal(t, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
		r.works()
		must.Contain(t, string(r.lastRequest().Body), `sleep 600\": `+string(c.want))
	})
}

func TestACallThatCannotBeRecordedDoesNotRun(t *testing.T) {
	each(t, map[string]func(*testing.T) rig{
		"in Events": func(t *testing.T) rig {
			r := start(t, harness.Setting("Timeouts__Outage", "200ms"))
			r.refuseAll(ownerstest.Refuse(http.StatusServiceUnavailable, wire.CodeOwnerUnavailable), wire.PatternCalls)
			return r
		},
		"in the log": func(t *testing.T) rig { return start(t, harness.Setting("AuditLog", "/dev/full")) },
	}, func(t *testing.T, begin func(*testing.T) rig) {
		r := begin(t)
		r.answers(marking("unrecorded"))
		must.Equal(t, "runs", r.ran("unrecorded"), 0)
	})
}

func TestWithoutTheRouteTheTrailGoesToTheLog(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	r := start(t, harness.Setting("AuditLog", log))
	r.refuseAll(ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound), wire.PatternCalls)
	must.Equal(t, "what a tool reads of the log", strings.Contains(r.outputOf("cat "+log), "auditVersion"), false)

	var outcomes []wire.CallOutcome
	for line := range strings.Lines(string(must.Value(os.ReadFile(log))(t))) {
		e := must.Value(wire.DecodeReply[wire.AuditEntry]([]byte(line)))(t)
		must.Contain(t, string(e.Input), "cat "+log)
		outcomes = append(outcomes, e.Outcome)
	}
	must.Equal(t, "the lines", outcomes, []wire.CallOutcome{wire.CallMayHaveRun, wire.CallFailed})
}

func TestConnectionsAreJudgedAndRecorded(t *testing.T) {
	t.Parallel()
	open, denied := listenLocally(t), listenLocally(t)
	go func() { _ = http.Serve(open, http.NotFoundHandler()) }() //nolint:gosec // It ends with its listener.
	name := func(address fmt.Stringer) string {
		return strings.Replace(address.String(), "127.0.0.1", "localhost", 1)
	}
	allow, deny := "net.connect("+name(open.Addr())+")", "net.connect("+name(denied.Addr())+")"
	r := start(t, func(o *stack.Options) {
		o.Allow, o.AllowNet, o.Deny = []string{allow}, []string{name(denied.Addr())}, []string{deny}
	}, harness.Setting("Limits__ConnectionsPerTurn", "3"))
	unlisted := listenLocally(t)
	statuses := r.outputOf(fmt.Sprintf(`for to in %s %s %s %[1]s %[1]s; do exec 3<>/dev/tcp/127.0.0.1/${HTTP_PROXY##*:}; `+
		`printf "GET http://$to/ HTTP/1.0\r\n\r\n" >&3; cat <&3 | head -1; done`, name(open.Addr()), name(denied.Addr()), name(unlisted.Addr())))
	must.Equal(t, "refusals", strings.Count(statuses, " 403 "), 4)
	must.Equal(t, "the trail", r.verdicts()[1:], []string{"network: succeeded, by rule " + allow, "network: refused, by rule " + deny, "network: refused, by host", "network: refused, by host"})
	must.Contain(t, r.audit()[4].Reason, "limit on connections")
}
