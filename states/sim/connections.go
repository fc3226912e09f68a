package sim

import (
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// This file has the oracle's rules on connections. The cast decides only about the first destination.

func (o *oracle) toFirstDestination(r *openRequest) bool {
	return r.kind == states.UseNetwork && o.setup.request(r.id).Fingerprint == destinations[0]
}

func (o *oracle) needsNobody(r *openRequest) bool {
	return o.toFirstDestination(r) && (o.setup.has(listing) || o.always)
}

// learnOfConsent extends an answer about one connection to the others that wait for its destination.
func (o *oracle) learnOfConsent(decided *openRequest, consent wire.Consent) {
	if decided.kind != states.UseNetwork {
		return
	}
	o.always, o.never = consent == wire.ConsentAlways, consent == wire.ConsentNo
	for i := range o.requests {
		if r := &o.requests[i]; o.toFirstDestination(r) && r.stage == arrived {
			r.stage = decided.stage
		}
	}
}

func (o *oracle) judgeQuestion(r *openRequest) {
	parent, _, _ := splitID(r.id)
	o.require(cast[parent-1].Kind == states.Follow, r.id, "waits for a person, in a turn that has none")
	settled := o.needsNobody(r) || o.toFirstDestination(r) && o.never
	o.require(!settled, r.id, "is put to a person who need not be asked")
}

func (o *oracle) judgeConnection(r openRequest) {
	o.require(o.needsNobody(&r) || r.stage == recheckedAfterApproval, r.id, "is let out without a listing, or an approval and a check after it")
}
