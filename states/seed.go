package states

import (
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
)

// SeedMachine fills an empty workspace with a person's files. There is one at a time, and new messages wait for it.
const SeedMachine fsm.Name = "seed"

// SeedState is how much of a seed the workspace has.
type SeedState string

type seedEvent string

// The states and events of a seed. A workspace whose seed was begun and not accepted runs no turn, also on a later host.
const (
	SeedOffered  SeedState = "offered"
	SeedAdmitted SeedState = "admitted"
	SeedUnpacked SeedState = "unpacked"
	SeedAccepted SeedState = "accepted"
	SeedRefused  SeedState = "refused"

	seedAdmit  seedEvent = "admit"
	seedUnpack seedEvent = "unpack"
	seedAccept seedEvent = "accept"
	seedRefuse seedEvent = "refuse"
)

// The commands of a seed. ConfirmNoPrompt fails if the journal has one.
var (
	ConfirmNoPrompt = call("confirm no prompt", fsm.Read, events)
	UnpackSeed      = local("unpack seed", fsm.Protected|fsm.Once, wire.WorkHost)
	AcceptSeed      = local("accept seed", fsm.Protected|fsm.Once, wire.WorkHost)
)

var (
	errSeedAfterTurn = wire.Errorf(wire.CodeSeedConflict, "a turn is open")

	needNoTurn = vet("refuse if a turn is open", 0, func(h *Host, _ *seed) *wire.Error {
		return pick(h.tree.Has(TurnMachine), errSeedAfterTurn, nil)
	})
	// A session reads the repository's instructions as it opens.
	renewSession = act("have the first turn open the session anew", func(h *Host, _ *seed) { h.session().Tell(sessionLose) })
)

var seedChart = fsm.MustChart[seed](fsm.Spec[SeedState, seedEvent]{
	Name: SeedMachine, Purpose: "Takes a person's files into the workspace, before the first turn.",
	Many: true, End: fsm.Act(func(_ *Host, s *seed) *wire.Error { return pick(s.In(SeedAccepted), nil, s.Failure()) }),
	Edges: []fsm.Edge[SeedState, seedEvent]{
		{From: from(SeedOffered), On: seedAdmit, To: SeedAdmitted, Do: do{{Check, CheckCaller}, {needNoTurn}, {Check, ConfirmNoPrompt}}},
		{From: from(SeedAdmitted), On: seedUnpack, To: SeedUnpacked, Do: do{{UnpackSeed}}},
		{From: from(SeedUnpacked), On: seedAccept, To: SeedAccepted, Do: do{{renewSession}, {AcceptSeed}, {Answer}}},
		{From: from(SeedOffered, SeedAdmitted, SeedUnpacked), On: seedRefuse, To: SeedRefused, When: fsm.Failed},
	},
})

type seed struct {
	fsm.Machine[SeedState, seedEvent]
}

func (h *Host) seeding() bool { return h.tree.Has(SeedMachine) }

func (h *Host) routeSeed(r Request) bool {
	switch {
	case h.closedToTurns() != nil:
		h.refuse(r, h.closedToTurns())
	case h.seeding():
		return false
	default:
		h.tree.Open(&seed{}, r.ID, 0)
	}
	return true
}
