package effects

import (
	"context"
	"log/slog"

	"github.com/agenthost/agenthost/states"
)

// log writes a line for a transition that ended. The core holds no prompt and no credential, so neither can a line.
func (h *Host) log(m states.Moved) {
	level := levelOf(m)
	if m.Phase == states.Prepared || !h.options.Logger.Enabled(context.Background(), level) {
		return
	}
	attrs := []slog.Attr{slog.String("from", m.From), slog.String("to", m.To)}
	if c := h.calls[m.Caller]; c != nil && c.turn != nil {
		attrs = append(attrs, slog.String("messageId", c.turn.id().String()))
	} else if c != nil && c.tool != nil {
		attrs = append(attrs, slog.String("action", string(c.tool.Action)), slog.String("messageId", c.tool.message.String()))
	}
	if request := h.recorder.requests[m.Caller]; request != nil && traceID(request.ctx) != "" {
		attrs = append(attrs, slog.String("traceId", traceID(request.ctx)))
	}
	if m.Err != nil {
		attrs = append(attrs, slog.String("code", string(m.Err.Code)))
	}
	h.options.Logger.LogAttrs(context.Background(), level, string(m.Machine.Chart)+" "+m.On+" "+string(m.Phase), attrs...)
}

// levelOf keeps a healthy turn to one line, and a tool call to another.
func levelOf(m states.Moved) slog.Level {
	if m.Phase != states.Committed {
		return slog.LevelDebug
	}
	switch m.Machine.Chart {
	case states.WatchMachine, states.CredentialMachine, states.RequestMachine, states.ModelMachine, states.UsageMachine, states.SessionMachine:
		return slog.LevelDebug
	case states.TurnMachine:
		if m.Err == nil && m.To != string(states.TurnCompleted) {
			return slog.LevelDebug
		}
	}
	if m.Err != nil {
		return slog.LevelWarn
	}
	return slog.LevelInfo
}
