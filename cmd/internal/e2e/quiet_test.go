package e2e

import (
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/e2e/harness"
	"github.com/agenthost/agenthost/effects/gate/model/scripted"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestAQuietCommandIsNotTheModelsSilence(t *testing.T) {
	t.Parallel()
	r := start(t, harness.Setting("Timeouts__Silence", "2s"))
	r.Scripted.SetScript(scripted.Steps(scripted.Together(scripted.Bash("true"), scripted.Bash("sleep 3; echo built"))))
	must.Contain(r, r.Ask("build"), "built")

	// Once the command is over, the model's clock runs again.
	r.Scripted.SetScript(scripted.Steps(scripted.Bash("true"), scripted.Reply{Text: "so", Stall: make(chan struct{})}))
	r.fails(r.send(message("build")), wire.CodeTurnSilenceExceeded, wire.SentYes)
}
