package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

type option = harness.Option

var (
	workflow option = func(*stack.Options) {}
	unbound  option = func(o *stack.Options) { o.Owners.Unbound = true }
	hosted   option = func(o *stack.Options) { o.Model.Hosted = true }
	// noPoll leaves only the checks that a turn's own steps make, so that they can be counted.
	noPoll = harness.Setting("Timeouts__Poll", "1h")

	turnPaths = map[string]option{"workflow": workflow, "unbound": unbound}
)

// rig is a stack, with the test that it reports to.
type rig struct {
	*harness.Stack
	*testing.T
}

// open returns a rig with no host yet. Its model follows obey.
func open(t *testing.T, options ...option) rig {
	t.Helper()
	return rig{harness.Open(t, obey, options...), t}
}

func start(t *testing.T, options ...option) rig {
	t.Helper()
	r := open(t, options...)
	r.replace()
	return r
}

// each runs a table's cases in parallel.
func each[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// step runs a subtest on the same stack. Later steps build on it, so a failure ends the test.
func (r rig) step(name string, test func(rig)) {
	if !r.Run(name, func(t *testing.T) { test(rig{r.Stack, t}) }) {
		r.FailNow()
	}
}

// obey runs the command of a prompt that begins with "run: ", and answers every prompt with answerTo.
func obey(request *scripted.Request) scripted.Reply {
	command, isCommand := strings.CutPrefix(request.Prompt, "run: ")
	switch {
	case request.Compaction:
		return scripted.Say(scripted.Summary)
	case isCommand && request.Step == 0:
		return scripted.Bash(command)
	}
	return scripted.Say(answerTo(request.Prompt))
}

func answerTo(prompt string) string { return "re: " + prompt }

func message(text string) stack.Message { return stack.Message{ID: uuid.New(), Text: text} }

// marking is a message whose tool call adds a line to a file, so that ran can count its runs.
func marking(mark string) stack.Message { return message("run: echo " + mark + " >> runs") }

func (r rig) ran(mark string) int {
	data, err := os.ReadFile(r.path("runs"))
	if !errors.Is(err, fs.ErrNotExist) {
		must.OK(r, err)
	}
	return count(strings.Fields(string(data)), mark)
}

func (r rig) path(name string) string { return filepath.Join(r.Workspace, name) }

// replace brings up a new host with an empty disk, and returns where it got its history.
func (r rig) replace() wire.RecoveryMode {
	r.Helper()
	must.OK(r, r.Replace(r.Context()))
	return r.Host().RecoveryMode()
}

func (r rig) send(m stack.Message) error {
	_, err := r.Send(r.Context(), m)
	return err
}

// answers requires that the message get obey's answer.
func (r rig) answers(m stack.Message) {
	r.Helper()
	answer, err := r.Send(r.Context(), m)
	must.OK(r, err)
	must.Equal(r, "the answer", answer, answerTo(m.Text))
}

// works requires that a new turn succeed.
func (r rig) works() {
	r.Helper()
	r.Scripted.SetScript(obey)
	r.answers(message("still there? " + uuid.NewString()))
}

// sends counts how often the model was given a prompt as a new one.
func (r rig) sends(prompt string) (n int) {
	for _, request := range r.Scripted.Requests() {
		if request.Prompt == prompt && request.Step == 0 {
			n++
		}
	}
	return n
}

func (r rig) lastRequest() *scripted.Request {
	requests := r.Scripted.Requests()
	return requests[len(requests)-1]
}

// remembers runs a turn, and requires that the model be shown these exchanges once each and in order.
func (r rig) remembers(prompts ...string) {
	r.Helper()
	r.works()
	var want, shown []string
	for _, prompt := range prompts {
		want = append(want, prompt, answerTo(prompt))
	}
	for _, m := range r.lastRequest().Messages {
		if slices.Contains(want, m.Text) {
			shown = append(shown, m.Text)
		}
	}
	must.Equal(r, "the conversation", shown, want)
}

func (r rig) journal() []owners.JournalEntry {
	r.Helper()
	entries, err := r.Owners.Journal()
	must.OK(r, err)
	return entries
}

// texts returns the prompts and answers that Events holds.
func (r rig) texts() (texts []string) {
	for _, entry := range r.journal() {
		if entry.Kind == wire.MaterialTurnContent {
			texts = append(texts, entry.Text)
		}
	}
	return texts
}

func (r rig) usage() owners.UsageTotals {
	r.Helper()
	totals, err := r.Owners.Usage()
	must.OK(r, err)
	return totals
}

// ledgerBalances requires that Events have acknowledged every model request, and all that the provider reported.
func (r rig) ledgerBalances() {
	r.Helper()
	ledger, provider := r.usage(), r.Scripted.Total()
	must.Equal(r, "the ledger's requests", ledger.Requests, int64(r.Scripted.Count()))
	must.Equal(r, "the ledger's tokens", []int64{ledger.InputTokens, ledger.OutputTokens}, []int64{provider.Input, provider.Output})
}

// fails is refused for a turn, which also says whether the prompt reached the model.
func (r rig) fails(err error, code wire.Code, sent wire.Sent) {
	r.Helper()
	must.Equal(r, wire.HeaderSent, harness.Refused(r, err, code).Sent, sent)
}

func (r rig) logged(part string) {
	r.Helper()
	must.Contain(r, r.HostLog(), part)
}

func count[T comparable](values []T, wanted T) (n int) {
	for _, value := range values {
		if value == wanted {
			n++
		}
	}
	return n
}

// awaitMachines waits until n of the host's machines of one chart are in a state.
func (r rig) awaitMachines(n int, machine, state string) {
	r.Helper()
	must.Eventually(r, fmt.Sprintf("%d of the %s machines to be %s", n, machine, state), func() bool {
		others := func(m wire.MachineState) bool { return m.Machine != machine || m.State != state }
		return len(slices.DeleteFunc(must.Value(r.HostState(r.Context()))(r).Machines, others)) == n
	})
}
