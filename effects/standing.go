package effects

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/agenthost/agenthost/effects/authority"
	"github.com/agenthost/agenthost/effects/conversation"
	"github.com/agenthost/agenthost/effects/turn"
	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// standing is what the bootstrap has produced. Its jobs put the parts here, and only the core's stage says which of them count.
type standing struct {
	stage    atomic.Uint32
	delivery atomic.Pointer[authority.Delivery]
	// verified is the resume whose workspace was hashed.
	verified atomic.Pointer[wire.ResumeRequest]
	agent    atomic.Pointer[agent]
}

func (s *standing) reached(stage states.Stage) bool { return states.Stage(s.stage.Load()) >= stage }

// prove returns the agent for a caller whose proof names it.
func (s *standing) prove(proof wire.Proof, match func(*authority.Authority, wire.Proof) error) (*agent, error) {
	if !s.reached(states.Established) {
		return nil, wire.Errorf(wire.CodeSessionProofInvalid, "the host has no active session")
	}
	a := s.agent.Load()
	return a, match(a.Authority, proof)
}

// agent is an activated host: its authority, its conversation, and the jobs that are no single request's.
type agent struct {
	*authority.Authority
	conversation *conversation.Conversation
	// starting are the jobs of the bootstrap, and serving those of all that follows.
	starting, serving jobs
	// lastTurn is the last that Orchestrator has recorded, for a suspension's receipt.
	lastTurn atomic.Pointer[wire.RecordedTurn]
}

func newAgent(a *authority.Authority, c *conversation.Conversation) *agent {
	shared := jobs{
		states.RedeemCredential: a.RedeemCredential,
		states.RevokeGrant:      plain(a.RevokeGrant),
		states.OpenSession:      c.Open,
		states.CloseSession:     plain(c.Close),
	}
	starting := jobs{
		states.Check:              a.CheckStarting,
		states.ReadSkills:         plain(a.ReadSkills),
		states.ReadConfiguration:  plain(a.ReadConfiguration),
		states.ConsumeProof:       plain(a.ConsumeProof),
		states.ExchangeProof:      a.ExchangeProof,
		states.GrantModel:         plain(a.GrantModel),
		states.ReadHistory:        func(ctx context.Context) (fsm.Signal, error) { return c.ReadHistory(ctx, a.Manifest()) },
		states.DetectAdditions:    a.DetectAdditions,
		states.ProveReplacement:   plain(c.ProveReplacement),
		states.RegisterSource:     plain(a.RegisterSource),
		states.CheckPricing:       plain(a.CheckPricing),
		states.StoreConfiguration: plain(a.StoreConfiguration),
		// Each turn reads it anew. This only keeps a host from starting whose owners cannot hold its budget.
		states.ReadSpending: plain(func(ctx context.Context) error {
			_, err := turn.Spending(ctx, a)
			return err
		}),
	}
	serving := jobs{
		states.Check:        a.Check,
		states.AwaitRenewal: plain(a.AwaitRenewal),
		states.ReadHistory:  func(ctx context.Context) (fsm.Signal, error) { return c.ReadHistory(ctx, nil) },
		states.WatchSession: plain(c.Watch),
		states.StoreCache:   c.StoreLastCache,
		states.CatchUpCache: c.CatchUpCache,
	}
	maps.Copy(starting, shared)
	maps.Copy(serving, shared)
	return &agent{Authority: a, conversation: c, starting: starting, serving: serving}
}

func (a *agent) readiness() wire.Readiness { return a.Readiness(a.conversation.Recovery()) }
