package model

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// silence ends a turn in which nothing happens. Only one of its two clocks runs
// at a time: the tools' while any call is running, and the model's otherwise.
type silence struct {
	model, tools *watchdog

	mu sync.Mutex
	// running has the tool's name for each call ID.
	running map[string]string
}

func newSilence(ctx context.Context, options Options, stop context.CancelCauseFunc) *silence {
	s := &silence{running: map[string]string{}}
	s.model = newWatchdog(ctx, options.SilenceLimit, func() {
		stop(wire.Errorf(wire.CodeTurnSilenceExceeded, "the model made no progress within the silence limit of %s", options.SilenceLimit))
	})
	s.tools = newWatchdog(ctx, options.ToolSilenceLimit, func() {
		stop(wire.Errorf(wire.CodeToolSilenceExceeded, "%s ran for %s with no output", s.names(), options.ToolSilenceLimit))
	})
	s.tools.pause()
	return s
}

func (s *silence) reset()  { s.model.reset(); s.tools.reset() }
func (s *silence) pause()  { s.model.pause(); s.tools.pause() }
func (s *silence) resume() { s.model.resume(); s.tools.resume() }

// follow changes the clocks when the first call starts, and when the last one ends.
func (s *silence) follow(progress native.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.running)
	switch progress.Kind {
	case native.ToolStarted:
		s.running[progress.CallID] = progress.Tool
	case native.ToolFinished:
		delete(s.running, progress.CallID)
	}
	switch now := len(s.running); {
	case before == 0 && now > 0:
		s.model.pause()
		s.tools.resume()
	case before > 0 && now == 0:
		s.tools.pause()
		s.model.resume()
	}
}

func (s *silence) names() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(slices.Compact(slices.Sorted(maps.Values(s.running))), " and ")
}
