package owners_test

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestATurnReadsAsItsOwnHostFirstSaidItEnded(t *testing.T) {
	o := open(t, owners.Options{})
	h := start(t, o)
	end := func(h *host, message wire.UUID, code wire.Code, detail string) reply {
		return h.post(events, wire.TurnEndingsPath(h.session()), wire.TurnEndingWrite{
			ContractVersion: wire.ContractVersion, RuntimeInstanceID: h.id(), MessageID: message, Ending: wire.TurnEnding{Code: code, Detail: detail},
		})
	}
	begin := func() wire.UUID {
		id := uuid.New()
		h.writePrompt(id, "hi").ok()
		return id
	}
	canceled := begin()
	end(h, canceled, "", "").want(400, "")
	end(h, canceled, wire.CodeTurnCanceled, strings.Repeat("x", wire.MaxCallTextBytes+1)).want(400, "")
	end(h, canceled, wire.CodeTurnCanceled, "").ok()
	end(h, canceled, wire.CodeNativeUnavailable, "").ok()
	end(h, begin(), wire.CodeShuttingDown, "").ok()
	begin() // Its ending never arrives, but its host goes on.
	late := begin()
	next := start(t, o)
	end(h, late, wire.CodeRegistrationUnavailable, "").ok()
	earlier := h
	h = next
	end(earlier, begin(), wire.CodeTurnCanceled, "").ok()

	var outcomes []owners.TurnOutcome
	for _, e := range must.Get(o.Conversation(owners.Span{})).Entries {
		outcomes = append(outcomes, e.Turn.Outcome)
	}
	must.Equal(t, "the outcomes, newest first", outcomes,
		[]owners.TurnOutcome{owners.TurnInterrupted, owners.TurnFailed, owners.TurnFailed, owners.TurnInterrupted, owners.TurnCanceled})
}
