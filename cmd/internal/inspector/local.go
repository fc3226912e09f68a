package inspector

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/effects/workspace/checkpoint"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// pagePatience is short, since the page is green until it has passed, and asks again anyway.
	pagePatience = 2 * time.Second
	// maxDiffBytes is about 10,000 lines, which a browser draws without a pause.
	maxDiffBytes = 512 << 10
)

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

// Diff implements [Source].
func (l Local) Diff(ctx context.Context, turn wire.UUID) (owners.Excerpt, error) {
	store := stack.Dir(l).Checkpoints()
	found, err := store.Find(ctx, turn.String())
	if errors.Is(err, checkpoint.ErrNoChanges) {
		return owners.Excerpt{}, nil
	} else if err != nil {
		return owners.Excerpt{}, err
	}
	var patch start
	if err = store.Diff(ctx, found, &patch); patch.full {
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

// Queued implements [Source].
func (l Local) Queued(ctx context.Context, turn wire.UUID) (string, error) {
	endpoint, err := control.Endpoint.Call(ctx, stack.Dir(l), control.None{})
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
