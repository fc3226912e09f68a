package effects

import (
	"slices"
	"time"

	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

// Spent divides a turn's time among wire.WorkKinds, in that order.
type Spent [len(wire.WorkKinds)]time.Duration

// turnRecord accounts for every moment of one turn.
type turnRecord struct {
	request *Activity
	state   states.TurnState
	traceID string

	work  []*span
	total int
	// active counts the work of each kind that has been going on since settled.
	active  [len(wire.WorkKinds)]int
	spent   Spent
	settled time.Time

	queue *span
	// native is what the runtime was admitted to do and has not finished.
	native map[nativeKey]*span
}

// nativeKey names a model request by its request, and a tool call by its own ID.
type nativeKey struct {
	request states.RequestID
	callID  string
}

// openTurn is called when any transition of a turn is prepared.
func (r *recorder) openTurn(send *requestRecord) {
	if send.turn == nil {
		send.turn = &turnRecord{
			request: &send.Activity, state: states.TurnReceived, traceID: traceID(send.ctx),
			settled: send.Start, native: map[nativeKey]*span{},
		}
	}
	if t := send.turn; t.queue != nil {
		t.queue.End = time.Now()
		t.remove(t.queue)
		t.queue = nil
	}
}

func (t *turnRecord) enter(state states.TurnState, now time.Time) {
	if t.state = state; state == states.TurnQueued {
		t.queue = &span{Activity: Activity{Name: "queue", Start: now}, kind: wire.WorkWait}
		t.add(t.queue)
	}
}

func (r *recorder) closeTurn(send *requestRecord) {
	t := send.turn
	t.settle(time.Now())
	send.Spent = new(t.spent)
	r.turns = keepLatest(r.turns, t, recentTurns)
}

// admitted starts timing what the runtime may now do.
func (r *recorder) admitted(permit *requestRecord) {
	s := &span{Activity: Activity{Level: NativeLevel, Subject: permit.Subject}, turn: permit.turn}
	var key nativeKey
	switch request := permit.request; request.Kind {
	case states.UseModel:
		s.Name, s.kind, key.request = "model request", wire.WorkModel, request.ID
	case states.UseTool:
		s.Name, s.kind, key.callID = string(request.Action), wire.WorkTool, request.CallID
	default:
		return
	}
	s.turn.native[key] = s
	r.begin(permit.ctx, s)
	s.turn.add(s)
}

// released stops timing a model request or a tool call, if it was admitted and its send is still going on.
func (r *recorder) released(send states.RequestID, key nativeKey) {
	if record := r.requests[send]; record != nil && record.turn.native[key] != nil {
		r.release(record.turn, key)
	}
}

// releaseAll is for a send that has returned: nothing of the runtime's outlasts it.
func (r *recorder) releaseAll(t *turnRecord) {
	for key := range t.native {
		r.release(t, key)
	}
}

func (r *recorder) release(t *turnRecord, key nativeKey) {
	s := t.native[key]
	delete(t.native, key)
	r.end(s, nil)
	t.remove(s)
}

// add counts work that has just begun. A nil turn counts nothing.
func (t *turnRecord) add(s *span) {
	if t != nil {
		t.settle(s.Start)
		t.active[rank(s.kind)]++
		t.work, t.total = keepLatest(t.work, s, workPerTurn), t.total+1
	}
}

func (t *turnRecord) remove(s *span) {
	if t != nil {
		t.settle(s.End)
		t.active[rank(s.kind)]--
	}
}

// settle books the time up to now. Usage can outlast a failed turn, but adds nothing to it.
func (t *turnRecord) settle(now time.Time) {
	if t.request.Spent != nil {
		return
	}
	first := slices.IndexFunc(t.active[:], func(count int) bool { return count > 0 })
	if first < 0 {
		first = rank(wire.WorkHost)
	}
	t.spent[first] += now.Sub(t.settled)
	t.settled = now
}

func rank(kind wire.WorkKind) int { return slices.Index(wire.WorkKinds[:], kind) }

// work is what a command spends its time on.
type work struct {
	kind   wire.WorkKind
	owners []wire.Owner
}

var (
	checking       = work{wire.WorkCheck, []wire.Owner{wire.OwnerOrchestrator, wire.OwnerEnvironment, wire.OwnerIdentity}}
	checkingCaller = work{wire.WorkCheck, []wire.Owner{wire.OwnerOrchestrator}}
	atOrchestrator = work{wire.WorkOwner, []wire.Owner{wire.OwnerOrchestrator}}
	atIdentity     = work{wire.WorkOwner, []wire.Owner{wire.OwnerIdentity}}
	atEvents       = work{wire.WorkOwner, []wire.Owner{wire.OwnerEvents}}
	delivering     = work{wire.WorkOwner, []wire.Owner{wire.OwnerOrchestrator, wire.OwnerIdentity}}
	lookingUp      = work{wire.WorkOwner, []wire.Owner{wire.OwnerOrchestrator, wire.OwnerEvents}}
)

func workOf(c states.Command) work {
	switch c {
	case states.Check:
		return checking
	case states.CheckCaller:
		return checkingCaller
	case states.VerifyDelivery:
		return delivering
	case states.RecallAnswer, states.Fetch:
		return lookingUp
	case states.ConsumeProof, states.ExchangeProof, states.GrantModel, states.RedeemCredential, states.RotateGrant, states.RevokeGrant:
		return atIdentity
	case states.ReadConfiguration, states.ReadHistory, states.CheckPricing, states.StoreConfiguration, states.Probe,
		states.StorePrompt, states.StoreAnswer, states.StoreCache, states.AcknowledgeUsage:
		return atEvents
	case states.ReadSkills, states.RegisterSource, states.RecordGuard, states.RecordZeroProof, states.RecordNoSend,
		states.AuthorizeTurn, states.BeginTurn, states.VerifyTurn, states.RecordEvidence, states.AccountTurn,
		states.DeclareComplete, states.AuthorizeTool, states.VerifyTool, states.ReportUsage, states.ConfirmSuspend:
		return atOrchestrator
	case states.OpenSession, states.SendPrompt, states.WatchSession, states.CloseSession:
		return work{kind: wire.WorkRuntime}
	case states.Backoff: // Only an owner's outage makes the host pause.
		return work{kind: wire.WorkOwner}
	case states.MatchActivation, states.FlushWorkspace, states.HashWorkspace:
		return work{kind: wire.WorkHost}
	default:
		return work{kind: wire.WorkWait}
	}
}
