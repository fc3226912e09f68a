package inspector

import (
	"context"
	"io"
	"time"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/wire"
)

// pagePatience is short, since the page is green until it has passed, and asks again anyway.
const pagePatience = 2 * time.Second

// Local is the [Source] of a session in a state folder, with or without a running stack.
type Local stack.Dir

// Report implements [Source].
func (l Local) Report(ctx context.Context) (Report, error) {
	report, err := read(ctx, stack.Dir(l), pagePatience)
	report.Undone, _ = stack.Dir(l).Checkpoints().Undone() // A damaged store must not hide the conversation, and Diff names it.
	return report, err
}

// Conversation implements [Source].
func (l Local) Conversation(ctx context.Context, span owners.Span) (owners.ConversationPage, error) {
	return control.Conversation.Read(ctx, stack.Dir(l), span)
}

// Texts implements [Source].
func (l Local) Texts(ctx context.Context, turn wire.UUID) (owners.Texts, error) {
	return control.Texts.Read(ctx, stack.Dir(l), turn)
}

// Calls implements [Source].
func (l Local) Calls(ctx context.Context, span owners.CallSpan) (owners.CallRun, error) {
	return control.CallRun.Read(ctx, stack.Dir(l), span)
}

// Call implements [Source].
func (l Local) Call(ctx context.Context, record wire.UUID) (owners.CallTexts, error) {
	return control.CallTexts.Read(ctx, stack.Dir(l), record)
}

// Patch implements [Source]. With no turn it is that of the last which changed files.
func (l Local) Patch(ctx context.Context, turn string, to io.Writer) (remarks string, _ error) {
	store := stack.Dir(l).Checkpoints()
	found, err := store.Find(ctx, turn)
	if err != nil {
		return "", err
	}
	return found.Remarks(), store.Diff(ctx, found, to)
}

// Endpoint implements [Source].
func (l Local) Endpoint(ctx context.Context) (stack.Endpoint, error) {
	return control.Endpoint.Call(ctx, stack.Dir(l), control.None{})
}
