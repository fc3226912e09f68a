package copilot

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/effects/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// houseRules tells the model what the host will enforce anyway.
const houseRules = "Your working directory is %s. File tools work only inside it. " +
	"Every process that you start is stopped as soon as you give your final answer, " +
	"so wait for commands with read_bash instead of ending your turn."

// session implements native.Session.
type session struct {
	id       string
	options  Options
	outbound http.RoundTripper
	process  *process

	// These are set by open.
	sdk      *sdk.Session
	facts    native.Facts
	capacity capacity
	scope    scope
	log      *eventLog

	// alive ends when the session is lost, with the reason as its cause.
	alive context.Context
	lose  context.CancelCauseFunc

	turn   atomic.Pointer[turn] // nil outside Send
	cursor atomic.Pointer[string]
	seen   recentIDs // used by the event goroutine alone
	close  func() error
}

func newSession(options Options, outbound http.RoundTripper, p *process, id string) *session {
	s := &session{id: id, options: options, outbound: outbound, process: p}
	s.alive, s.lose = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(func() error {
		s.lose(wire.Errorf(wire.CodeNativeUnavailable, "the native session is closed"))
		err := p.close()
		if s.log != nil {
			err = errors.Join(err, s.log.close())
		}
		return err
	})
	go s.watchProcess()
	return s
}

func (s *session) watchProcess() {
	select {
	case <-s.process.confined.Done():
		s.lose(wire.Errorf(wire.CodeNativeUnavailable, "the native runtime died"))
	case <-s.alive.Done():
	}
}

// open always resumes. A fresh session resumes from a log with a header alone,
// so it has a cursor and a cache from the start.
func (s *session) open(ctx context.Context, config native.Config) error {
	if !filepath.IsLocal(s.id) || filepath.Base(s.id) != s.id {
		return wire.Errorf(wire.CodeIdentifierInvalid, "the session ID %q cannot name a directory", s.id)
	}
	source, err := resolveSource(ctx, s.outbound, s.options.GitHubAPI, config.Model)
	if err != nil {
		return err
	}
	s.facts = source.facts
	skills, err := s.prepareFiles(config)
	if err != nil {
		return fmt.Errorf("prepare the native session: %w", err)
	}
	s.cursor.Store(new(s.log.lastID()))

	settings := s.settings(config.Model, skills)
	source.configure(settings, s.process.shim)
	s.process.gate.Store(&gate{sessionID: s.id, source: source, outbound: s.outbound, turn: &s.turn})
	if s.sdk, err = s.process.client.ResumeSession(ctx, s.id, settings); err != nil {
		if len(config.Log) > 0 && ctx.Err() == nil && s.alive.Err() == nil {
			return native.ErrLogRejected // The runtime's reason may quote the conversation.
		}
		return unavailable(ctx, "open the native session", err)
	}
	s.capacity, err = measureCapacity(ctx, s.sdk)
	return err
}

func (s *session) prepareFiles(config native.Config) (skills skillSet, err error) {
	dirs := s.process.dirs
	if s.scope, err = newScope(s.options.Workspace, dirs.skills, s.process.temp); err != nil {
		return skillSet{}, err
	}
	path := filepath.Join(dirs.sessions, s.id, "events.jsonl")
	if len(config.Log) > 0 {
		s.log, err = restoreLog(path, config.Log)
	} else {
		s.log, err = rebuildLog(path, historyEvents(s.id, config.History, s.facts.MaxPromptTokens))
	}
	if err != nil {
		return skillSet{}, err
	}
	return installSkills(dirs.skills, config.Skills)
}

func (s *session) settings(model native.Model, skills skillSet) *sdk.ResumeSessionConfig {
	settings := &sdk.ResumeSessionConfig{
		Model:                   model.ID,
		ReasoningEffort:         string(model.Effort),
		WorkingDirectory:        s.scope.workspace,
		SystemMessage:           &sdk.SystemMessageConfig{Content: fmt.Sprintf(houseRules, s.scope.workspace)},
		Streaming:               new(true),
		AvailableTools:          availableTools(),
		EnableConfigDiscovery:   new(false),
		AllowTranscriptRecovery: new(false),
		ContinuePendingWork:     new(false),
		FeatureFlags:            map[string]bool{"COMPLETION_RECEIPT": true},
		Hooks:                   &sdk.SessionHooks{OnPreToolUse: s.screenCall},
		OnPermissionRequest:     leaveToEvents,
		OnEvent:                 s.receive,
	}
	if len(skills.skills) > 0 {
		settings.EnableSkills, settings.SkillProvider = new(true), skills
	}
	if limit := s.facts.MaxPromptTokens; limit > 0 {
		settings.ModelCapabilities = &rpc.ModelCapabilitiesOverride{
			Limits: &rpc.ModelCapabilitiesOverrideLimits{MaxPromptTokens: new(int64(limit))},
		}
	}
	return settings
}

// receive gets the SDK's events, one at a time and in order.
func (s *session) receive(event sdk.SessionEvent) {
	if !s.seen.add(event.ID) {
		return
	}
	s.log.expect(event)
	t := s.turn.Load()
	if request, ok := event.Data.(*sdk.PermissionRequestedData); ok {
		go s.answerPermission(t, request)
	}
	if t != nil {
		t.observe(event)
	}
}

func (s *session) Facts() native.Facts      { return s.facts }
func (s *session) Fits(prompt string) error { return s.capacity.fits(prompt) }
func (s *session) Cursor() string           { return *s.cursor.Load() }
func (s *session) Lost() <-chan struct{}    { return s.alive.Done() }
func (s *session) Close() error             { return s.close() }

func (s *session) ReadLog(ctx context.Context) ([]byte, error) {
	if s.alive.Err() != nil {
		return nil, interruption(s.alive)
	}
	gained, err := s.log.read(ctx, s.flushLog)
	if err == nil {
		return gained, nil
	}
	failure := unavailable(ctx, "read the native log", err)
	s.lose(failure)
	return nil, failure
}

func (s *session) flushLog(ctx context.Context) error {
	ctx, cancel := withBudget(ctx, s.options.StartBudget, "save its log")
	defer cancel()
	if _, err := s.process.client.RPC.Sessions.Save(ctx, &rpc.SessionsSaveRequest{SessionID: s.id}); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	return nil
}
