package sim

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// judgeSeed has the oracle's rules on a seed, which must have the workspace to itself.
func (o *oracle) judgeSeed(j fsm.Job) {
	switch j.Command {
	case states.UnpackSeed:
		o.requireOf(j, o.request(j.Caller).did(states.CheckCaller, states.ConfirmNoPrompt), "starts before the journal was found to have no prompt")
		o.requireOf(j, len(o.turns) == 0 && !o.suspended, "starts beside a turn, or after the suspend evidence was given")
	case states.AcceptSeed:
		o.requireOf(j, o.request(j.Caller).did(states.UnpackSeed), "starts before the seed is whole")
	case states.StorePrompt, states.FlushWorkspace:
		seeding := o.isOut(func(j outJob) bool { return j.Command == states.UnpackSeed || j.Command == states.AcceptSeed })
		o.requireOf(j, !seeding, "starts while a seed is being written")
	}
}
