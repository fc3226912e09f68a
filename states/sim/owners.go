package sim

import (
	"slices"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// owners is what the four owners hold. It survives a crash.
type owners struct {
	journal [messageCount]record
	// suspended makes Orchestrator resume the next host.
	suspended bool
	identity  identity
}

// record is what Events and Orchestrator know of one message.
type record struct {
	prompt          wire.Hash
	begun, answered bool
	// closed is the accounting of a workflow turn, or the declaration of an unbound one.
	closed bool
	// owed has a bit for each counted usage record that is not acknowledged.
	owed uint16
}

// identity is the state of one process's grants.
type identity struct {
	// retained is set once checks are made with the host's own bearer.
	retained bool
	// Identity hands out each secret once.
	exchanged, rotated bool
	// outdated is set once a rotation's reply is lost, and the host's secret with it.
	outdated bool
}

// plainSignals are how owners without our additions, and with guardrails, answer otherwise than ours.
var plainSignals = map[states.Command]fsm.Signal{states.DetectAdditions: states.PlainOwners, states.AuthorizeTurn: states.ContentWanted}

// remembered are the commands for which a lost reply differs from a lost request.
var remembered = commandSet{states.ExchangeProof, states.RotateGrant, states.BeginTurn, states.StorePrompt,
	states.StoreAnswer, states.AccountTurn, states.DeclareComplete, states.AcknowledgeUsage, states.HoldAllotment}

var (
	errNoSecret    = wire.Errorf(wire.CodeSourceCredentialUnavailable, "a replay carries no secret")
	errOldProof    = wire.Errorf(wire.CodeSessionProofInvalid, "the proof names an earlier revision of the grant")
	errOtherText   = wire.Errorf(wire.CodeA2AMessageConflict, "the ID was used with other text").WithSent(wire.SentNo)
	errInterrupted = wire.Errorf(wire.CodeTurnInterrupted, "the turn was started but never completed")
	errUnfinished  = errInterrupted.WithSent(wire.SentUnknown)
)

// perform lets a job reach its owner.
func (o *owners) perform(j fsm.Job) (*wire.Error, fsm.Signal) {
	switch j.Command {
	case states.Check:
		return pick(o.identity.outdated, errRefused, nil), pick(o.identity.outdated, states.GrantDenied, "")
	case states.ExchangeProof:
		return giveOnce(&o.identity.exchanged)
	case states.RotateGrant:
		if j.Caller == callID("refresh-superseded") {
			return errOldProof, ""
		}
		return giveOnce(&o.identity.rotated)
	case states.Fetch:
		// Only a Send needs the turn to have an answer.
		return pick(cast[j.Caller-1].Kind != states.Send || o.journal[messageOf(j.Caller)].complete(), nil, errUnfinished), ""
	case states.ReadHistory:
		return nil, found(slices.ContainsFunc(o.journal[:], func(r record) bool { return r.prompt != "" }))
	case states.Probe:
		return nil, found(o.journal[messageOf(j.Caller)].prompt != "")
	case states.RecallAnswer, states.BeginTurn, states.StorePrompt, states.StoreAnswer,
		states.AccountTurn, states.DeclareComplete, states.AcknowledgeUsage:
		return o.journal[messageOf(j.Caller)].perform(j), ""
	default:
		return nil, ""
	}
}

func giveOnce(given *bool) (*wire.Error, fsm.Signal) {
	if *given {
		return errNoSecret, states.SecretLost
	}
	*given = true
	return nil, ""
}

func found(yes bool) fsm.Signal { return pick(yes, states.Found, "") }

func (r *record) perform(j fsm.Job) *wire.Error {
	switch j.Command {
	case states.RecallAnswer:
		if r.prompt != cast[j.Caller-1].Fingerprint {
			return errOtherText
		}
		return pick(r.complete(), nil, errUnfinished)
	case states.BeginTurn:
		if r.begun {
			return errInterrupted
		}
		r.begun = true
	case states.StorePrompt:
		r.prompt = cast[j.Caller-1].Fingerprint
	case states.StoreAnswer:
		r.answered = true
	case states.AcknowledgeUsage:
		_, _, n := splitID(j.Caller)
		r.owed &^= 1 << n
	default:
		r.closed = true
	}
	return nil
}

func (r *record) complete() bool { return r.answered && r.closed && r.owed == 0 }

// bill notes a cost that the turn's completion will depend on.
func (o *owners) bill(usage states.RequestID) {
	_, _, n := splitID(usage)
	o.journal[messageOf(usage)].owed |= 1 << n
}

func (o *owners) appendKey(key []byte) []byte {
	for _, r := range o.journal {
		key = append(key, byte(len(r.prompt)), packed(r.begun, r.answered, r.closed), byte(r.owed), byte(r.owed>>8))
	}
	return append(key, packed(o.suspended, o.identity.retained, o.identity.exchanged, o.identity.rotated, o.identity.outdated))
}
