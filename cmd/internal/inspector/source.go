package inspector

import (
	"context"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// Source is all that the page knows of a session. No read may cost more as the conversation grows.
type Source interface {
	// Report is the session now. The page calls the first two at every refresh, and the rest when a reader asks.
	Report(context.Context) (Report, error)
	Conversation(context.Context, owners.Span) (owners.ConversationPage, error)

	Texts(ctx context.Context, turn wire.UUID) (owners.Texts, error)
	Calls(context.Context, owners.CallSpan) (owners.CallRun, error)
	Call(ctx context.Context, record wire.UUID) (owners.CallTexts, error)
	// Diff is the start of what a turn changed, as a patch. That is empty if no change is on record.
	Diff(ctx context.Context, turn wire.UUID) (owners.Excerpt, error)
	// Queued is the prompt of a turn that waits, which only the host has.
	Queued(ctx context.Context, turn wire.UUID) (string, error)
}
