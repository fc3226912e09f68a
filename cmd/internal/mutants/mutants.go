package main

// judge is the package whose tests must catch a mutant. Only oracles judge:
// transcripts and diagrams would notice any change at all, right or wrong.
type judge string

const (
	// simulator is the pure core in its simulated world, and the explorer.
	simulator judge = "./states/sim"
	// properties is the real runner, watched at its ports.
	properties judge = "./effects"
)

type mutant struct {
	name     string
	judge    judge
	file     string
	from, to string
}

var mutants = []mutant{
	{"drop-check-before-effect", simulator, "states/path.go",
		"(closing || p.todo&protectedCommands != 0)", "(closing || p.todo.has(Answer))"},
	{"drop-check-before-answer", properties, "states/commands.go",
		`{"answer", protected}`, `{"answer", 0}`},
	{"cache-a-check", simulator, "states/path.go",
		"func (p *progress) endStep() { p.passed = 0 }", "func (p *progress) endStep() {}"},
	{"count-a-check-begun-too-early", simulator, "states/path.go",
		"p.round.has(Check) && p.round&^readCommands == 0", "p.round.has(Check)"},
	{"join-a-check-in-flight", simulator, "states/host.go",
		"h.registration.observe(h, done)\n",
		"h.registration.observe(h, done)\nfor _, m := range h.models {\nif done.Err == nil && m.busy == setOf(Check) && !m.aborting {\nm.reply(h, nil)\n}\n}\n"},
	{"forget-a-denial", simulator, "states/registration.go",
		"case check.Signal == Denied:", "case false:"},
	{"skip-the-callers-check", simulator, "states/request.go",
		`On: "read", To: RequestAnswered, Do: do{{Check, CheckCaller}`, `On: "read", To: RequestAnswered, Do: do{{Check}`},
	{"tell-a-stranger-of-a-conflict", simulator, "states/request.go",
		`To: RequestRefused, Do: do{{Check, CheckCaller}}`, `To: RequestRefused, Do: do{{Check}}`},
	{"send-before-the-prompt-is-stored", simulator, "states/turn.go",
		"Do: do{{StorePrompt}}", "Do: do{{Check}}"},
	{"answer-before-accounting", simulator, "states/turn.go",
		"{Check, AccountTurn}, {Answer}", "{Answer}"},
	{"answer-before-usage", simulator, "states/turn.go",
		"DeclareComplete}, {AwaitUsage}, {Answer}", "DeclareComplete}, {Answer}"},
	{"dispatch-with-usage-unpaid", simulator, "states/turn.go",
		"do{{AwaitUsage}, {AwaitSession}", "do{{AwaitSession}"},
	{"dispatch-onto-a-lost-session", simulator, "states/turn.go",
		"{AwaitSession}, {Check, CheckCaller}", "{Check, CheckCaller}"},
	{"run-two-turns-at-once", simulator, "states/queue.go",
		"h.running != nil || h.nextInLine() != t", "h.running == t"},
	{"resend-after-a-crash", simulator, "states/turn.go",
		"case t.signal == Found:", "case false:"},
	{"ignore-the-queue-bound", simulator, "states/queue.go",
		"len(h.turns) > h.config.Limits.PendingTurns", "false"},
	{"reuse-an-approval", properties, "states/toolcall.go",
		"repeated := t.calls[r.CallID]; repeated", "repeated := t.calls[r.CallID]; repeated && false"},
	{"approve-without-the-person", simulator, "states/toolcall.go",
		"do{{AwaitApproval}, {Check, VerifyTool}", "do{{Check, VerifyTool}"},
	{"approve-a-tool-after-its-turn", simulator, "states/toolcall.go",
		"case h.sendingFor(c.request) == nil:", "case false:"},
	{"run-a-canceled-turn", simulator, "states/queue.go",
		"t.interrupt(h, errCanceled)", "_ = t"},
	{"suspend-without-draining", simulator, "states/suspension.go",
		"do{{AwaitDrain}, {AwaitUsage}", "do{{AwaitUsage}"},
	{"admit-turns-while-suspended", simulator, "states/queue.go",
		"case !h.suspension.serving():", "case false:"},
	{"skip-clean-up", simulator, "states/bootstrap.go",
		"do{{CloseSession, RevokeGrant}}", "do{{RevokeGrant}}"},
	{"keep-the-grant", properties, "effects/credential.go",
		"if j.held.now().observe == nil {", "if true {"},
	{"stop-polling", properties, "states/watch.go",
		"case h.sending():", "case false:"},
	{"leave-a-read-out-of-the-check", properties, "effects/check.go",
		"grant := held.modelGrant; grant != nil", "grant := held.modelGrant; false"},
	{"act-on-a-stalled-check", properties, "effects/check.go",
		"time.Since(began) > staleAfter", "time.Since(began) < 0"},
	{"check-during-a-rotation", properties, "effects/credential.go",
		"lockGrant(ctx, allGrantUsers,", "lockGrant(ctx, 1,"},
	{"trust-a-cache-behind-the-journal", properties, "effects/history.go",
		"loaded.Covers != past.lastPrompt", "false"},
	{"replay-an-unfinished-turn", properties, "effects/recall.go",
		"completion.State != wire.CompletionCompleted", "false"},
}
