package owners

import (
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
	"github.com/agenthost/agenthost/spec/wire"
)

func TestGatheredReadsAreOneCallAndEachJudgesItsOwnReply(t *testing.T) {
	s := script(t)
	s.options.Checks = s.options.Orchestrator
	s.Owners = New(s.options)
	scope, _ := example()
	answering := func(registration, grant wire.ReadReply) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var all wire.ReadReplies
			for _, read := range must.Get(wire.DecodeRequest[wire.Reads](must.Get(io.ReadAll(r.Body)))).Reads {
				all.Replies = append(all.Replies, map[bool]wire.ReadReply{false: registration, true: grant}[read.Path == wire.PathSourceVerify])
			}
			reply(200, encoded(all))(w, r)
		}
	}
	good := wire.ReadReply{Status: 200, Body: []byte(encoded(scope.Registration))}
	for name, c := range map[string]struct {
		handler             http.HandlerFunc
		registration, grant wire.Code
	}{
		"one denied":     {answering(good, wire.ReadReply{Status: 403}), "", wire.CodeOwnerDenied},
		"one down":       {answering(good, wire.ReadReply{Status: 503}), "", wire.CodeOwnerUnavailable},
		"empty replies":  {answering(wire.ReadReply{Status: 200}, wire.ReadReply{}), wire.CodeOwnerContractInvalid, wire.CodeOwnerUnavailable},
		"too few":        {reply(200, `{"replies":[]}`), wire.CodeOwnerContractInvalid, wire.CodeOwnerContractInvalid},
		"bearer refused": {reply(401, ""), wire.CodeOwnerDenied, wire.CodeOwnerDenied},
		"no such route":  {reply(404, ""), wire.CodeOwnerContractInvalid, wire.CodeOwnerContractInvalid},
	} {
		s.answer(c.handler)
		s.requests.Store(0)
		ctx := s.Gather(t.Context(), 2)
		var registration error
		var reads sync.WaitGroup
		reads.Go(func() { registration = s.readRegistration(ctx, scope) })
		grant := s.Identity.VerifyGrant(ctx, scope)
		reads.Wait()
		must.Equal(t, name+": the registration", wire.CodeOf(registration), c.registration)
		must.Equal(t, name+": the grant", wire.CodeOf(grant), c.grant)
		must.Equal(t, name+": calls", s.requests.Load(), 1)
	}
}
