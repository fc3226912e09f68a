package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/owners/ownerstest"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/conversation/cache"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

// rebuilt requires that the model's last request showed marked history, and no tool call from it.
func (r rig) rebuilt() {
	r.Helper()
	must.Contain(r, string(r.lastRequest().Body), "is history")
	must.Equal(r, "tool results in the history", r.lastRequest().Texts(scripted.Tool), nil)
}

var absent = ownerstest.Refuse(http.StatusNotFound, wire.CodeRouteNotFound)

func TestAConversationGoesOnInEachRecoveryMode(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r, s := open(t, path), story{}
		must.Equal(r, "the first recovery", r.replace(), wire.RecoveryFresh)
		must.Equal(r, "the recovery with no turn yet", r.replace(), wire.RecoveryFresh)
		s.add(r, marking("first"))

		must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
		must.Equal(r, "whether the receipt names the cache", r.Host().Readiness().Recovery.NativeCacheAcknowledgment != nil, true)
		s.goesOn(r)
		must.Equal(r, "tool results in the history", len(r.lastRequest().Texts(scripted.Tool)), 1)

		r.refuseAll(absent, readCache)
		position := r.journal()[len(r.journal())-1].Position
		must.Equal(r, "the recovery with no cache", r.replace(), wire.RecoveryJournalRebuild)
		must.Equal(r, "the journal's evidence", r.Host().Readiness().Recovery.Journal.ThroughPosition, position)
		s.goesOn(r)
		r.rebuilt()

		r.Owners.Intercept(nil)
		must.Equal(r, "the recovery after a rebuild", r.replace(), wire.RecoveryNativeCache)
		s.goesOn(r)
		must.Equal(r, "runs of the tool", r.ran("first"), 1)
	})
}

// replaceBytes changes stored bytes as a fault before Events took them would have.
func replaceBytes(read *wire.MaterialRead, data []byte) {
	reference := &read.Material.Reference
	read.Bytes, reference.ByteLength, reference.Material.SHA256 = data, int64(len(data)), wire.HashBytes(data)
}

func TestACacheThatDoesNotFitYieldsToTheJournalWithTheReasonLogged(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	s.add(r, marking("first"))
	made := func(change func(*wire.Material)) func(*wire.MaterialRead) {
		return func(read *wire.MaterialRead) { change(&read.Material.Reference.Material) }
	}
	otherModel := map[string]bool{"modelId differs": true, "modelSelectionReference differs": true, "acceptedSelectionHash differs": true, "maxPromptTokens differs": true}
	for reason, change := range map[string]func(*wire.MaterialRead){
		"sdkVersion differs":              made(func(m *wire.Material) { m.SDKVersion = "1.0.18" }),
		"runtimeVersion differs":          made(func(m *wire.Material) { m.RuntimeVersion = "1.0.97" }),
		"modelId differs":                 made(func(m *wire.Material) { m.ModelID = "other" }),
		"modelSelectionReference differs": made(func(m *wire.Material) { m.ModelSelectionReference = "other" }),
		"acceptedSelectionHash differs":   made(func(m *wire.Material) { m.AcceptedSelectionHash = wire.HashText("other") }),
		"maxPromptTokens differs":         made(func(m *wire.Material) { m.MaxPromptTokens = 50_000 }),
		"it is not cache material":        func(read *wire.MaterialRead) { replaceBytes(read, make([]byte, len(read.Bytes))) },
		"its checksum does not match":     func(read *wire.MaterialRead) { replaceBytes(read, read.Bytes[:len(read.Bytes)/2]) },
		"it is in format 2":               func(read *wire.MaterialRead) { replaceBytes(read, append([]byte("AHLC\x02"), read.Bytes[5:]...)) },
		"the runtime rejected the cached log": func(read *wire.MaterialRead) {
			var newest wire.UUID
			for _, entry := range r.journal() {
				if entry.Role == wire.RoleUser {
					newest = entry.EventID
				}
			}
			if _, objects, err := new(cache.Chain).Append([]byte("no log\n"), newest, func(int) wire.UUID { return read.Material.EventID }); err == nil {
				replaceBytes(read, objects[0].Bytes)
			}
		},
	} {
		r.step(reason, func(r rig) {
			rewrite(r, readCache, change)
			must.Equal(r, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
			s.goesOn(r)
			if otherModel[reason] {
				must.Contain(r, string(r.lastRequest().Body), "from another model")
			} else {
				r.rebuilt()
			}
			r.logged(reason)
		})
	}
	must.Equal(r, "runs of the tool", r.ran("first"), 1)
}

func TestAnOwnersFaultFailsTheRecoveryAndNeverFallsBack(t *testing.T) {
	t.Parallel()
	r := start(t, impatient...)
	r.answers(message("first"))
	changed := func(change func(*wire.MaterialRead)) func() { return func() { rewrite(r, readCache, change) } }
	for name, c := range map[string]struct {
		arrange func()
		code    wire.Code
	}{
		"another digest":  {changed(func(read *wire.MaterialRead) { read.Bytes[10]++ }), wire.CodeMaterialReadInvalid},
		"another tenant":  {changed(func(read *wire.MaterialRead) { read.Material.Reference.Material.TenantID = "other" }), wire.CodeMaterialReadInvalid},
		"another session": {changed(func(read *wire.MaterialRead) { read.Material.Identity.SessionID = "other" }), wire.CodeMaterialReadInvalid},
		"an outage": {func() {
			r.refuseAll(ownerstest.Refuse(http.StatusServiceUnavailable, wire.CodeOwnerUnavailable), readCache)
		}, wire.CodeOwnerUnavailable},
		"a denial": {func() { r.refuseAll(ownerstest.Refuse(http.StatusForbidden, wire.CodeOwnerDenied), readCache) }, wire.CodeOwnerDenied},
	} {
		r.step(name, func(r rig) {
			c.arrange()
			harness.Refused(r, r.Replace(r.Context()), c.code)
		})
	}
	r.Owners.Intercept(nil)
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	r.remembers("first")
}

func TestACacheThatIsBehindTheJournalHidesNoTurn(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.answers(message("first"))
	r.killAt(after(writePrompt), r.Host())
	r.killed(r.send(marking("interrupted")))
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
	r.remembers("first")
	must.Equal(r, "the prompts", r.lastRequest().Texts(scripted.User)[:2], []string{"first", marking("interrupted").Text})
	must.Contain(r, r.lastRequest().Texts(scripted.Assistant)[1], "interrupted before it was answered")
	r.logged("behind the journal")
}

func TestAnEmptyAnswerIsReplayedAfterARebuildAndHidesNoLaterTurn(t *testing.T) {
	t.Parallel()
	r, silent := start(t), message("say nothing")
	r.Scripted.SetScript(scripted.Always(scripted.Say("")))
	must.OK(r, r.send(silent))
	r.Scripted.SetScript(obey)
	r.answers(message("second"))
	r.refuseAll(absent, readCache)
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
	requests := r.Scripted.Count()
	answer, err := r.Send(t.Context(), silent)
	must.OK(r, err)
	must.Equal(r, "the stored answer", answer, "")
	must.Equal(r, "model requests of the retry", r.Scripted.Count(), requests)
	r.remembers("second")
	must.Equal(r, "the prompts", r.lastRequest().Texts(scripted.User)[:2], []string{silent.Text, "second"})
}

// reopen closes the owners and the host, and continues the session under other options.
func (r rig) reopen(options ...option) rig {
	r.Helper()
	must.OK(r, r.Close())
	return open(r.T, append(options, harness.After(r.Stack))...)
}

func TestChangingTheModelKeepsToolResultsAndRunsNoToolAgain(t *testing.T) {
	t.Parallel()
	r, m := start(t), marking("first")
	r.answers(m)
	r = r.reopen(func(o *stack.Options) { o.Model.Name = "another-model" })
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
	must.Equal(r, "the cache in the receipt", r.Host().Readiness().Recovery.NativeCacheAcknowledgment, nil)
	r.answers(m)
	for range 2 {
		r.remembers(m.Text)
		must.Contain(r, string(r.lastRequest().Body), "is history")
		must.Equal(r, "tool results in the history", len(r.lastRequest().Texts(scripted.Tool)), 1)
		must.Equal(r, "the next recovery", r.replace(), wire.RecoveryNativeCache)
	}
	must.Equal(r, "the model", r.lastRequest().Model, "another-model")
	must.Equal(r, "runs of the tool", r.ran("first"), 1)
}

func TestALongJournalIsFittedToTheCapacity(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	for i := range 40 { // Their events fill more than one page of the journal.
		s.add(r, message(fmt.Sprint(strings.Repeat(sentence, 10), "Turn ", i)))
	}
	r = r.reopen(capacity(10_000))
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryJournalRebuild)
	r.remembers(s.acknowledged[35:]...)
	must.Contain(r, string(r.lastRequest().Body), "did not fit")
	must.Contain(r, must.Value(r.HostState(t.Context()))(t).Notices[0], "do not fit a capacity of 10000", "Tool results and images are lost")
	must.Equal(r, "model requests", r.Scripted.Count(), 1)
}

func TestATwentyMegabyteHistoryRecoversInBothModes(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *stack.Options) { o.Model.Scripted.SkipHistory = true })
	for range 3 {
		var answer strings.Builder
		for answer.Len() < 7_000_000 {
			answer.WriteString(rand.Text() + " ")
		}
		r.Scripted.SetScript(scripted.Always(scripted.Say(answer.String())))
		must.Equal(r, "the answer's length", len(r.Ask("write a lot")), answer.Len())
	}
	r.Scripted.SetScript(obey)
	r.answers(message("that will do"))
	for _, mode := range []wire.RecoveryMode{wire.RecoveryNativeCache, wire.RecoveryJournalRebuild} {
		must.Equal(r, "the recovery", r.replace(), mode)
		first := r.Scripted.Count() // It may ask for a summary, which later requests have in place of the history.
		r.works()
		must.Contain(r, string(r.Scripted.Requests()[first].Body), answerTo("that will do"))
		r.refuseAll(absent, readCache)
	}
}

func TestAToolThatEmptiesTheRuntimesLogCostsNoTurn(t *testing.T) {
	t.Parallel()
	r, s := start(t), story{}
	s.add(r, message("first"))
	s.add(r, message("run: truncate -s0 "+r.Host().StateDir+"/native/base/session-state/*/events.jsonl"))
	s.goesOn(r)
	r.rebuilt()
	r.logged("no cache is stored from the native log")
	must.Equal(r, "the recovery", r.replace(), wire.RecoveryNativeCache)
	s.goesOn(r)
}

func TestOwnersThatCannotShowCompletionStillCauseNoSecondSend(t *testing.T) {
	each(t, turnPaths, func(t *testing.T, path option) {
		r := start(t, path)
		r.refuseAll(absent, wire.PathTurnCompletion, wire.PathTurnComplete)
		m := message("hello")
		r.answers(m)
		r.answers(m)
		r.replace()
		r.fails(r.send(m), wire.CodeMaterialReadBindingInvalid, wire.SentUnknown)
		must.Equal(r, "model requests", r.Scripted.Count(), 1)
		r.remembers(m.Text)
	})
}
