package observe

import (
	"context"
	"log/slog"

	"github.com/google/uuid"

	"github.com/agenthost/agenthost/fsm"
	"github.com/agenthost/agenthost/states"
)

// log writes a line for a transition that ended. The core holds no prompt and no credential, so neither can a line.
func (r *Recorder) log(m fsm.Moved, t *transitionRecord) {
	attrs := []slog.Attr{slog.String("from", m.From), slog.String("to", m.To)}
	if t.Action != "" {
		attrs = append(attrs, slog.String("action", string(t.Action)))
	}
	if t.MessageID != uuid.Nil {
		attrs = append(attrs, slog.String("messageId", t.MessageID.String()))
	}
	if trace := TraceID(t.ctx); trace != "" {
		attrs = append(attrs, slog.String("traceId", trace))
	}
	if m.Err != nil {
		attrs = append(attrs, slog.String("code", string(m.Err.Code)))
	}
	r.logger.LogAttrs(context.Background(), levelOf(m), string(m.Machine.Chart)+" "+m.On+" "+string(m.Phase), attrs...)
}

// Undone logs a clean-up or a wait that was given up.
func (r *Recorder) Undone(u fsm.Undone) {
	r.logger.Warn(string(u.Machine.Chart)+" went on without "+u.Command.Name, "code", u.Err.Code, "detail", u.Err.LogDetail())
}

// levelOf keeps a healthy turn to one line, and a tool call to another.
func levelOf(m fsm.Moved) slog.Level {
	switch {
	case m.Phase != fsm.Committed || m.Routine || !notable(m):
		return slog.LevelDebug
	case m.Err != nil:
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

func notable(m fsm.Moved) bool {
	switch m.Machine.Chart {
	case states.CredentialMachine, states.RotationMachine, states.RequestMachine, states.ModelMachine, states.UsageMachine, states.SessionMachine, states.CacheMachine:
		return false
	default:
		// Of a machine that serves a request, only the edge that replies.
		return m.Machine.Instance == 0 || m.Replies
	}
}
