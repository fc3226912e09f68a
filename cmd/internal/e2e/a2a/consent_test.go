package a2a

import (
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestEachAnswerReachesTheModelAndTheAuditTrail(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey, ask(wire.CallShell))
	c := connect(t, s, rest)
	reply := func(prompt string, consent wire.Consent, words string) string {
		task := c.send(message(prompt))
		return answerOf(t, c.send(replyTo(task.ID, approvalOf(t, task).Reply(consent)+words)))
	}
	must.Contain(t, reply("run rm -r build", wire.ConsentNo, " Use make clean."), "the user refused this call, and said: Use make clean.")
	must.Contain(t, reply("run rm -r build", wire.ConsentUnattended, ""), "nobody could be asked")
	reply("run git version", wire.ConsentOnce, "")
	reply("run git version", wire.ConsentAlways, "")
	must.Contain(t, answerOf(t, c.send(message("run git version --build-options"))), "cpu")
	must.Equal(t, "what is offered for another command", approvalOf(t, c.send(message("run git help"))).Always, []string{"exec.shell(git help *)"})

	trail := must.Value(s.Owners.Audit())(t)
	var decisions []string
	for _, e := range trail {
		decisions = append(decisions, e.Decision())
	}
	person := "a person " + trail[0].Caller + " (rule exec.shell): "
	must.Equal(t, "the decisions", decisions, []string{
		"refused by " + person + "runtime_approval_denied: the user refused this call, and said: Use make clean.",
		"refused by the host (rule exec.shell): runtime_approval_expired: it needs a person's approval, and nobody could be asked",
		"allowed by " + person + "once",
		"allowed by " + person + "always, for [exec.shell(git version *)]",
		"allowed by a person (rule exec.shell(git version *)): they had said always",
		"put to a person by the rule exec.shell, and not answered",
	})
}
