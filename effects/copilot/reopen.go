package copilot

import (
	"context"
	"fmt"
	"strings"

	sdk "github.com/github/copilot-sdk/go"

	"github.com/agenthost/agenthost/spec/wire"
)

const retractedNote = "<system_reminder>The model's provider refused what came next, so your last response and the results " +
	"of its tool calls (%s) were removed. The calls may have taken effect. Do not ask for the same output again.</system_reminder>"

// Retract resumes the session from a log that ends earlier. The runtime can cut its
// own history too, but then it writes a new file, which the host could not vouch for.
func (s *session) Retract() {
	if s.alive.Err() != nil || !s.cache.grewInTurn() {
		return
	}
	_ = s.reopen("take back its last step", func() { // The session is lost, which the next turn finds.
		if tools := s.cache.rewind(); len(tools) > 0 {
			s.cache.invent(&sdk.UserMessageData{Content: fmt.Sprintf(retractedNote, strings.Join(tools, ", "))})
		}
		s.cursor.Store(new(s.cache.cursor()))
	})
}

// shed frees the runtime of what a compaction has replaced, so that a turn's cost does not grow with the conversation.
func (s *session) shed() *wire.Error {
	if !s.cache.hasSummarized() {
		return nil
	}
	return s.reopen("drop what it has summarized", func() {})
}

// reopen has the runtime leave the session, and resume it from the host's own log once that is edited.
func (s *session) reopen(task string, edit func()) *wire.Error {
	ctx, cancel := withBudget(s.alive, s.options.StartBudget, task)
	defer cancel()
	if err := s.resumeEdited(ctx, edit); err != nil {
		failure := unavailable(ctx, "have the native runtime "+task, err)
		s.lose(failure)
		return failure
	}
	return nil
}

func (s *session) resumeEdited(ctx context.Context, edit func()) (err error) {
	if err := s.flushLog(ctx); err != nil {
		return err
	}
	// Disconnect takes no context, so only its end frees the call from a frozen runtime.
	defer context.AfterFunc(ctx, func() { _ = s.process.confined.Kill() })()
	if err := s.sdk.Disconnect(); err != nil {
		return err
	}
	edit()
	if err := s.log.replace(s.cache.resumable()); err != nil {
		return err
	}
	s.sdk, err = s.process.client.ResumeSession(ctx, s.id, s.settings())
	return err
}
