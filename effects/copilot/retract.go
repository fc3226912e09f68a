package copilot

import (
	"context"
	"fmt"
	"strings"

	sdk "github.com/github/copilot-sdk/go"
)

const retractedNote = "<system_reminder>The model's provider refused what came next, so your last response and the results " +
	"of its tool calls (%s) were removed. The calls may have taken effect. Do not ask for the same output again.</system_reminder>"

// Retract resumes the session from a log that ends earlier. The runtime can cut its
// own history too, but then it writes a new file, which the host could not vouch for.
func (s *session) Retract() {
	if s.alive.Err() != nil {
		return
	}
	ctx, cancel := withBudget(s.alive, s.options.StartBudget, "take back its last step")
	defer cancel()
	if err := s.rewind(ctx); err != nil {
		s.lose(unavailable(ctx, "take back the last step", err))
	}
}

func (s *session) rewind(ctx context.Context) (err error) {
	if !s.cache.grewInTurn() {
		return nil
	}
	if err := s.flushLog(ctx); err != nil {
		return err
	}
	if err := s.sdk.Disconnect(); err != nil {
		return err
	}
	if tools := s.cache.rewind(); len(tools) > 0 {
		s.cache.invent(&sdk.UserMessageData{Content: fmt.Sprintf(retractedNote, strings.Join(tools, ", "))})
	}
	s.cursor.Store(new(s.cache.cursor()))
	if err := s.log.replaceGain(s.cache.takeUnlogged()); err != nil {
		return err
	}
	s.sdk, err = s.process.client.ResumeSession(ctx, s.id, s.settings())
	return err
}
