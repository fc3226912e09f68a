package owners

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

func (o *orchestrator) BeginTurn(ctx context.Context, scope port.Scope, message wire.SendRequest) (wire.BeginResult, error) {
	code := wire.CodeNativeTurnAdmissionInvalid
	request := wire.BeginRequest{Authorization: scope.Auth, Message: message, Source: *scope.Source}
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathTurnBegin}, request, func(r *wire.BeginResult) error {
		a := r.Admission
		switch {
		case (a == nil) == (r.Denial == nil):
			return wire.Errorf(code, "the reply must have either an admission or a denial")
		case a == nil:
			return deniesBegin(r.Denial, scope, message.Message.MessageID)
		}
		return require(code,
			rule{a.Registration.Equal(*scope.Registration) && a.Source.Equal(*scope.Source), "the admission is for another runtime"},
			rule{a.MessageID == message.Message.MessageID, "the admission is for another message"},
			rule{a.PromptHash == message.PromptHash(), "the admission's prompt hash is wrong"},
			rule{a.RequestHash == message.RequestHash(), "the admission's request hash is wrong"},
			rule{a.OwnerRevision >= 2, "the dispatch has not moved on"})
	})
}

func (o *orchestrator) RecordTurn(ctx context.Context, scope port.Scope, admission wire.TurnAdmission, evidence wire.TurnObservation) (wire.RecordedTurn, error) {
	request := wire.TurnObservationRequest{Authorization: scope.Auth, Admission: admission, Observation: evidence}
	return post(ctx, &o.owner, call{caller: scope.Caller, path: wire.PathTurnObservation}, request, func(r *wire.RecordedTurn) error {
		hash := evidence.Hash()
		return require(wire.CodeNativeTurnReceiptInvalid,
			rule{wire.Same(r.Admission, admission), "the receipt has another admission"},
			rule{r.Observation.Hash() == hash, "the receipt has other evidence"},
			rule{r.CanonicalPayloadHash == hash, "the receipt's hash is wrong"},
			rule{r.OwnerRevision > admission.OwnerRevision, "the dispatch has not moved on"})
	})
}

func (o *orchestrator) AccountTurn(ctx context.Context, scope port.Scope, turn wire.RecordedTurn, receipts []wire.RequiredReceipt, answerParts int) (wire.AccountedTurn, error) {
	c := call{caller: scope.Caller, path: wire.PathTurnAccounting, header: http.Header{wire.HeaderAnswerParts: {strconv.Itoa(answerParts)}}}
	request := wire.AccountingRequest{Authorization: scope.Auth, Recorded: turn, RequiredReceipts: receipts}
	return post(ctx, &o.owner, c, request, func(a *wire.AccountedTurn) error {
		s, admission := &a.Snapshot, &turn.Admission
		totals, binding := &s.CopilotTotals, &admission.Registration.Binding
		return cmp.Or(
			require(wire.CodeNativeTurnAccountingInvalid,
				rule{wire.Same(a.Recorded, turn), "the reply is about another turn"},
				rule{a.OwnerRevision > turn.OwnerRevision, "the dispatch has not moved on"}),
			require(wire.CodeUsageCostSnapshotInvalid,
				version(s.ContractVersion),
				rule{s.SourceHash == wire.SourceHash(admission.Registration, admission.Source), "the snapshot is of another source"},
				rule{s.DispatchID == admission.MessageID, "the snapshot is of another dispatch"},
				rule{sameReceipts(s.RepresentedReceipts, receipts), "the snapshot has other receipts than the turn"},
				rule{totals.TenantID == binding.TenantID && totals.ProjectID == binding.ProjectID && totals.RunID == binding.RunID,
					"the snapshot's totals are of another run"},
				rule{addsUp(totals) || len(receipts) == 0 && unpricedAsAWhole(totals), "the snapshot's totals do not add up"}))
	})
}

// sameReceipts compares in any order.
func sameReceipts(got, want []wire.RequiredReceipt) bool {
	open := make(map[wire.UUID]*wire.Accounting, len(want))
	for i := range want {
		open[want[i].SourceReceiptID] = &want[i].Accounting
	}
	for _, receipt := range got {
		accounting := open[receipt.SourceReceiptID]
		if accounting == nil || !wire.Same(receipt.Accounting, *accounting) {
			return false
		}
		delete(open, receipt.SourceReceiptID)
	}
	return len(open) == 0
}

// unpricedAsAWhole is how Events reports a run under an old rate card: it counts the events, and lists no amount.
func unpricedAsAWhole(totals *wire.CostTotals) bool {
	return totals.Events > 0 && len(totals.Amounts) == 0 && !totals.IsFullyPriced
}

func addsUp(totals *wire.CostTotals) bool {
	var events int64
	for _, a := range totals.Amounts {
		if a.PricedEvents < 0 || a.UnpricedEvents < 0 || a.Amount.Sign() < 0 || a.UnpricedEvents > 0 && totals.IsFullyPriced {
			return false
		}
		events += a.PricedEvents + a.UnpricedEvents
	}
	return events == totals.Events
}

func (o *orchestrator) DeclareComplete(ctx context.Context, scope port.Scope, declaration wire.TurnCompleteRequest) error {
	declaration.Authorization = scope.Auth
	_, err := completion(ctx, &o.owner, scope.Caller, wire.PathTurnComplete, declaration, declaration.MessageID)
	return err
}

func (o *orchestrator) Completion(ctx context.Context, scope port.Scope, message wire.UUID) (*wire.TurnCompletion, error) {
	request := wire.TurnCompletionRequest{Authorization: scope.Auth, MessageID: message}
	return completion(ctx, &o.owner, scope.Caller, wire.PathTurnCompletion, request, message)
}

// completion calls one of the two routes that only some owners have.
func completion[Request any](ctx context.Context, o *owner, caller port.Caller, path string, request Request, message wire.UUID) (*wire.TurnCompletion, error) {
	return optional(post(ctx, o, call{caller: caller, path: path, missing: routeMayBeGone}, request, func(t *wire.TurnCompletion) error {
		return require(wire.CodeOwnerContractInvalid,
			version(t.ContractVersion),
			rule{t.MessageID == message, "the reply is about another message"},
			rule{t.State != "", "the reply has no state"},
			rule{t.AnswerParts >= 0 && t.AnswerParts <= wire.MaxAnswerParts, "no answer has that number of parts"})
	}))
}

// optional turns an allowed 404 into nil.
func optional[Reply any](reply Reply, err error) (*Reply, error) {
	switch {
	case errors.Is(err, errNoContent):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &reply, nil
}
