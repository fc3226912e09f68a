package control

import (
	"context"
	"errors"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/spec/wire"
)

// Query is a [Record] that takes an argument.
type Query[In, Out any] struct {
	route  Route[In, Out]
	stored func(stack.Records, In) (Out, error)
}

// The conversation, a part at a time.
var (
	Conversation = Query[owners.Span, owners.ConversationPage]{"/conversation", stack.Records.EndedConversation}
	Texts        = Query[wire.UUID, owners.Texts]{"/texts", stack.Records.Texts}
	CallRun      = Query[owners.CallSpan, owners.CallRun]{"/call-run", stack.Records.CallRun}
	CallTexts    = Query[wire.UUID, owners.CallTexts]{"/call-texts", stack.Records.CallTexts}
)

// Read asks the stack that holds dir, or else the folder itself.
func (q Query[In, Out]) Read(ctx context.Context, dir stack.Dir, in In) (Out, error) {
	out, err := q.route.Call(ctx, dir, in)
	if errors.Is(err, ErrNotRunning) {
		out, err = stack.Read(ctx, dir, func(r stack.Records) (Out, error) { return q.stored(r, in) })
	}
	if errors.Is(err, stack.ErrInUse) { // A stack has started meanwhile.
		out, err = q.route.Call(ctx, dir, in)
	}
	return out, err
}

func lookup[In, Out any](read func(In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(_ context.Context, in In) (Out, error) { return read(in) }
}
