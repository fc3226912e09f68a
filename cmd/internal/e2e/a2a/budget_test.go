package a2a

import (
	"fmt"
	"testing"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/a2a"
)

func withMetadata(request *protocol.SendMessageRequest, metadata string) *protocol.SendMessageRequest {
	must.Do(json.Unmarshal([]byte(metadata), &request.Message.Metadata))
	return request
}

func limited(options string) *protocol.SendMessageRequest {
	return withMetadata(message("loop"), `{"`+a2a.Extension+`":`+options+`}`)
}

func TestATurnsOwnBudget(t *testing.T) {
	t.Parallel()
	step := scripted.Bash("true")
	step.Usage = &scripted.Usage{Input: 10_000, Output: 100}
	s := harness.Start(t, scripted.Always(step), func(o *stack.Options) {
		o.Budget.MaxTokens, o.Model.Options.Price = 100_000, new(wire.Price)
		must.Do(o.Model.Options.Price.UnmarshalText([]byte("1,10")))
	})
	c := connect(t, s, rest)
	for _, turn := range []struct {
		options string
		code    wire.Code
		sent    wire.Sent
		cost    string
	}{
		{`{"maxTokens":100}`, wire.CodeTurnTokenLimitExhausted, wire.SentNo, "0"},
		{`{"maxTokens":25000}`, wire.CodeTurnTokenLimitExhausted, wire.SentYes, "0.022"},
		{`{"maxTokens":"90000","maxCost":0.04}`, wire.CodeTurnCostLimitExhausted, wire.SentYes, "0.033"},
		{`{"maxTokens":1000000}`, wire.CodeTokenLimitExhausted, wire.SentYes, "0.044"},
	} {
		note := must.Value(a2a.NoteOf(c.send(limited(turn.options))))(t)
		must.Equal(t, "the end of "+turn.options, []string{string(note.Error.Code), string(note.Error.Sent), note.Usage.Cost.String()}, []string{string(turn.code), string(turn.sent), turn.cost})
	}

	first, again := limited(`{"maxTokens":1}`), limited(`{"maxTokens":2}`)
	again.Message.ID = string(c.send(first).ID)
	must.Equal(t, "a copy with another budget", wire.CodeOf(a2a.RefusalOf(c.trySend(again))), wire.CodeA2AMessageConflict)
}

// The runtime drops older messages when it gets no summary. A budget must not make it do so.
func TestATurnThatCannotAffordASummaryLosesNoHistory(t *testing.T) {
	t.Parallel()
	for name, reported := range map[string]int64{"the runtime sees the need": 13_500, "the gate does": 400} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.Start(t, obey, func(o *stack.Options) { o.Owners.MaxPromptTokens = 16_000 })
			c := connect(t, s, rest)
			c.send(message("say the password is SESAME"))
			step := scripted.Bash("seq 3000")
			step.Usage = &scripted.Usage{Input: reported, Output: 10}
			s.Scripted.SetScript(scripted.Always(step))
			note := must.Value(a2a.NoteOf(c.send(limited(fmt.Sprintf(`{"maxTokens":%d}`, 9000+2*reported)))))(t)
			must.Equal(t, "the turn's end", note.Error.Code, wire.CodeTurnTokenLimitExhausted)

			s.Scripted.SetScript(obey)
			answerOf(t, c.send(message("say more")))
			for _, request := range s.Scripted.Requests() {
				must.Contain(t, string(request.Body), "SESAME")
			}
		})
	}
}

func TestABudgetThatCannotBeKeptIsRefused(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, obey)
	c := connect(t, s, rpc)
	for cause, request := range map[string]*protocol.SendMessageRequest{
		"a whole number above 0": limited(`{"maxTokens":0}`),
		"an amount above 0":      limited(`{"maxCost":"$1"}`),
		"belong in an object":    withMetadata(message("loop"), `{"maxTokens":100}`),
	} {
		must.Contain(t, refused(t, c.trySend(request), protocol.ErrInvalidParams, wire.CodeA2AMessageInvalid).Detail, cause)
	}
	_ = refused(t, c.trySend(limited(`{"maxCost":1}`)), protocol.ErrInvalidParams, wire.CodePriceRequired)
	must.Equal(t, "model requests", s.Scripted.Count(), 0)
}
