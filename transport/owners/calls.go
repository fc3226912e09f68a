package owners

import (
	"context"
	"strconv"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// maxCallPageBytes allows for a page whose every text is full, of characters that JSON spends six bytes on.
const maxCallPageBytes = wire.CallPageSize * 8 * 6 * wire.MaxCallTextBytes

func (e *events) RecordCall(ctx context.Context, scope port.Scope, record wire.CallRecord, input []byte) error {
	r := scope.Registration
	request := wire.CallRecordWrite{ContractVersion: wire.ContractVersion, RuntimeInstanceID: r.RuntimeInstanceID, Record: record, Input: input}
	c := call{caller: scope.Caller, path: wire.CallsPath(r.Binding.SessionID), missing: routeMayBeGone}
	_, err := optional(post(ctx, &e.owner, c, request, func(ack *wire.CallRecordAck) error {
		return require(wire.CodeOwnerContractInvalid, rule{ack.ID == record.ID, "the reply is about another record"})
	}))
	return err
}

func (e *events) Calls(ctx context.Context, scope port.Scope, after int) (*wire.CallPage, error) {
	path := wire.CallsPath(scope.Registration.Binding.SessionID) + "?after=" + strconv.Itoa(after)
	return optional(get(ctx, &e.owner, call{caller: scope.Caller, path: path, limit: maxCallPageBytes, missing: routeMayBeGone}, func(page *wire.CallPage) error {
		return require(wire.CodeOwnerContractInvalid, rule{len(page.Records) <= wire.CallPageSize, "the page has too many records"})
	}))
}
