package effects

import (
	"slices"
	"testing"

	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// A command that a chart uses, and that nothing performs, would stop the host at run time.
func TestEveryCommandHasAJob(t *testing.T) {
	h := New(Options{})
	a := newAgent(nil, nil)
	own := map[fsm.Name][]jobs{
		states.BootstrapMachine:  {a.starting, h.standing.deliveryJobs(nil, port.Caller{}, wire.ConfigureRequest{}), h.standing.activationJobs(conversation.Options{}, port.Caller{}, wire.ActivateRequest{})},
		states.RotationMachine:   {a.rotationJobs(port.Caller{}, wire.RefreshRequest{})},
		states.SuspensionMachine: {new(suspension).jobs()},
		states.ResumptionMachine: {h.standing.resumptionJobs(nil, nil, port.Caller{}, wire.ResumeRequest{})},
		states.RequestMachine:    {new(suspension).jobs(), {states.Fetch: plain(nil)}},
		states.TurnMachine:       {h.receipts.jobs(wire.UUID{}, nil), a.turnJobs(nil, nil, &h.options), h.endingJobs(a, wire.UUID{})},
		states.CheckpointMachine: {checkpointJobs(nil, wire.UUID{}, nil)},
		states.SeedMachine:       {new(seeding).jobs()},
		states.ModelMachine:      {modelJobs(nil)},
		states.ToolMachine:       {toolJobs(nil, nil)},
		states.ConnectionMachine: {connectionJobs(nil)},
		states.RecordMachine:     {recordJobs(nil)},
		states.UsageMachine:      {usageJobs(nil)},
	}
	for _, chart := range states.Charts() {
		name := chart.Table().Name
		for _, c := range chart.Commands() {
			performs := func(table jobs) bool { return table[c] != nil }
			found := c == states.CheckCaller || h.timer(fsm.Job{Command: c}) != nil ||
				name != states.BootstrapMachine && performs(a.serving) || slices.ContainsFunc(own[name], performs)
			if c.HasJob() && !found {
				t.Errorf("%s: nothing performs %q", name, c)
			}
		}
	}
}
