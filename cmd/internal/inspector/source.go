package inspector

import (
	"context"
	"errors"
	"io"
	"strings"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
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
	// Patch writes what a turn changed, or fails with [checkpoint.ErrNoChanges]. The remarks are for a person.
	Patch(ctx context.Context, turn string, to io.Writer) (remarks string, err error)
	// Endpoint is where the session's messages go.
	Endpoint(context.Context) (stack.Endpoint, error)
}

// maxDiffBytes is about 10,000 lines, which a browser draws without a pause.
const maxDiffBytes = 512 << 10

// readDiff is the start of what a turn changed. That is empty if no change is on record.
func readDiff(ctx context.Context, source Source, turn wire.UUID) (owners.Excerpt, error) {
	var patch start
	_, err := source.Patch(ctx, turn.String(), &patch)
	if patch.full || errors.Is(err, checkpoint.ErrNoChanges) {
		err = nil
	}
	return owners.Excerpt{Text: patch.text.String(), Clipped: patch.full}, err
}

// start keeps the start of a patch, and stops its writer after that.
type start struct {
	text strings.Builder
	full bool
}

func (s *start) Write(p []byte) (int, error) {
	n, _ := s.text.Write(p[:min(len(p), maxDiffBytes-s.text.Len())])
	if s.full = s.full || n < len(p); s.full {
		return n, io.ErrShortWrite
	}
	return n, nil
}

// readQueued is the prompt of a turn that waits, which only the host has.
func readQueued(ctx context.Context, source Source, turn wire.UUID) (string, error) {
	endpoint, err := source.Endpoint(ctx)
	if err != nil {
		return "", err
	}
	host, err := endpoint.A2A()
	if err != nil {
		return "", err
	}
	defer host.Close()
	task, err := host.GetTask(ctx, host.Header, &protocol.GetTaskRequest{ID: protocol.TaskID(turn.String()), HistoryLength: new(1)})
	if err != nil || len(task.History) == 0 {
		return "", err
	}
	return task.History[0].Parts[0].Text(), nil
}
