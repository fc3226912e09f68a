package owners_test

import (
	"slices"
	"testing"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func (h *host) together(reads ...wire.Read) reply {
	return h.post(orchestrator, wire.PathReads, wire.Reads{Reads: reads})
}

func TestReadsThatTravelTogetherGetWhatTheirOwnRoutesGive(t *testing.T) {
	for _, lost := range []owners.Authority{"", owners.Registration, owners.Lease, owners.Observe, owners.Model, owners.Skills} {
		o := open(t, owners.Options{})
		h := start(t, o)
		tag := as[wire.ReadReplies](h.together(wire.Read{Path: wire.SkillsPath(h.id())})).Replies[0].Tag
		if lost != "" {
			must.OK(t, o.Revoke(lost))
		}
		apart := []reply{
			h.registration(), h.get(orchestrator, wire.SkillsPath(h.id()), "If-None-Match", tag), h.get(environment, wire.PlacementPath(h.reg.Binding)),
			h.post(identity, wire.PathSourceVerify, h.auth), h.verifyModel(),
		}
		together := as[wire.ReadReplies](h.together(
			wire.Read{Path: wire.RegistrationPath(h.id())}, wire.Read{Path: wire.SkillsPath(h.id()), Tag: tag}, wire.Read{Path: wire.PlacementPath(h.reg.Binding)},
			wire.Read{Path: wire.PathSourceVerify, Body: must.Get(wire.Encode(h.auth))},
			wire.Read{Path: wire.PathModelVerify, Body: must.Get(wire.Encode(wire.ModelReceiptRequest{Receipt: h.model}))},
		)).Replies
		equal(t, "replies", len(together), len(apart))
		for i, own := range apart {
			equal(t, "status", together[i].Status, own.status)
			equal(t, "body", string(together[i].Body), string(own.body))
		}
	}
}

func TestOnlyTheReadsOfACheckTravelTogether(t *testing.T) {
	h := start(t, open(t, owners.Options{}))
	for _, read := range []wire.Read{
		{Path: wire.PathModelRedeem, Body: must.Get(wire.Encode(wire.ModelReceiptRequest{Receipt: h.model}))},
		{Path: wire.PathSourceRevoke, Body: must.Get(wire.Encode(h.auth))},
		{Path: wire.PathReads, Body: []byte(`{"reads":[]}`)},
		{Path: "/a/../" + wire.PathModelRedeem}, {Path: "%"}, {},
	} {
		if status := as[wire.ReadReplies](h.together(read)).Replies[0].Status; status < 300 {
			t.Errorf("%q got %d", read.Path, status)
		}
	}
	h.post(identity, wire.PathSourceVerify, h.auth).ok()

	registration := wire.Read{Path: wire.RegistrationPath(h.id())}
	h.together(slices.Repeat([]wire.Read{registration}, wire.MaxReads+1)...).want(400, wire.CodeRequestInvalid)
	h.bearer = must.Get(open(t, owners.Options{}).IssueBearer(0)).Token
	h.together(registration).want(401, wire.CodeUnauthenticated)
}
