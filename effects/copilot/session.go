package copilot

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	sdk "github.com/github/copilot-sdk/go"
	"github.com/github/copilot-sdk/go/rpc"

	"github.com/agenthost/agenthost/effects/gate/tool"
	"github.com/agenthost/agenthost/effects/gate/tool/mcp"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// session implements native.Session.
type session struct {
	id      string
	options Options
	model   native.Model
	process *process
	servers *mcp.Servers

	// These are set by open.
	sdk      *sdk.Session
	capacity capacity
	// toolRoom is the room in a prompt before any MCP tool takes some.
	toolRoom int
	scope    tool.Scope
	skills   skillSet
	log      *eventLog
	cache    *cache
	// instructions are the repository's.
	instructions string
	// bare is the model's settings alone, with no tool and no callback.
	bare sdk.ResumeSessionConfig

	// alive ends when the session is lost, with the reason as its cause.
	alive context.Context
	lose  context.CancelCauseFunc

	turn   atomic.Pointer[turn]      // nil outside Send
	offer  atomic.Pointer[mcp.Offer] // nil before the first turn
	cursor atomic.Pointer[string]
	close  func() error

	// receiving guards these. After reopen, events come on another goroutine.
	receiving sync.Mutex
	seen      recentIDs
	invoked   []*sdk.SkillInvokedData // in the current batch of tool calls
}

func newSession(options Options, model native.Model, p *process, id string) *session {
	s := &session{id: id, options: options, model: model, process: p, servers: mcp.New(options.MCP, options.Options, options.Logger)}
	s.alive, s.lose = context.WithCancelCause(context.Background())
	s.close = sync.OnceValue(func() error {
		s.lose(wire.Errorf(wire.CodeNativeUnavailable, "the native session is closed"))
		err := p.close()
		s.servers.Close()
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
	case <-s.process.confined.WorkspaceGone():
		s.lose(wire.Errorf(wire.CodeNativeUnavailable, "the workspace was deleted or moved"))
	case <-s.alive.Done():
	}
}

// open always resumes. A fresh session resumes from a log with a header alone,
// so it has a cursor and a cache from the start.
func (s *session) open(ctx context.Context, config native.Config) error {
	if !filepath.IsLocal(s.id) || filepath.Base(s.id) != s.id {
		return wire.Errorf(wire.CodeIdentifierInvalid, "the session ID %q cannot name a directory", s.id)
	}
	if err := s.prepareFiles(config); err != nil {
		return fmt.Errorf("prepare the native session: %w", err)
	}
	s.cursor.Store(new(s.cache.cursor()))

	s.bare = modelSettings(s.model, s.process.shim)
	s.process.session.Store(s)
	var err error
	if s.sdk, err = s.process.client.ResumeSession(ctx, s.id, s.settings()); err != nil {
		if len(config.Log)+len(config.Carried) > 0 && ctx.Err() == nil && s.alive.Err() == nil {
			return native.ErrLogRejected // The runtime's reason may quote the conversation.
		}
		return unavailable(ctx, "open the native session", err)
	}
	if err := s.skills.confirm(ctx, s.sdk); err != nil {
		return err
	}
	s.capacity, err = measureCapacity(ctx, s.sdk)
	s.toolRoom = s.capacity.room()
	if err == nil && len(config.Carried) > 0 && !s.capacity.holds(s.capacity.history) {
		return fmt.Errorf("%w: its %d tokens do not fit a capacity of %d", native.ErrLogRejected, s.capacity.history, s.capacity.limit)
	}
	return err
}

func (s *session) prepareFiles(config native.Config) (err error) {
	dirs := s.process.dirs
	read, write := s.process.jail.Allowed()
	s.scope = tool.Scope{
		Workspace: s.process.jail.Workspace(),
		Readable:  slices.Concat(read, []string{dirs.skills}), Writable: slices.Concat(write, []string{s.process.confined.Temp()}),
	}
	s.instructions = config.Instructions
	if s.cache, err = startingCache(config, s.model); err != nil {
		return err
	}
	if s.log, err = createLog(dirs.sessions, s.id, s.cache.resumable()); err != nil {
		return err
	}
	s.skills, err = installSkills(dirs.skills, config.Skills)
	return err
}

func (s *session) settings() *sdk.ResumeSessionConfig {
	settings := new(s.bare)
	settings.WorkingDirectory = s.scope.Workspace
	settings.SystemMessage = &sdk.SystemMessageConfig{Content: s.instructions + s.houseRules()}
	settings.AvailableTools = sdk.NewToolSet().AddBuiltIn(tool.Names()...).AddCustom("*").ToSlice()
	settings.Tools = s.customTools()
	settings.Streaming, settings.ContinuePendingWork = new(true), new(false)
	settings.FeatureFlags = map[string]bool{"COMPLETION_RECEIPT": true}
	settings.Hooks = &sdk.SessionHooks{OnPreToolUse: s.screenCall}
	settings.OnPermissionRequest, settings.OnEvent = leaveToEvents, s.receive
	if len(s.skills) > 0 {
		settings.EnableSkills, settings.SkillProvider = new(true), s.skills
	}
	settings.ModelCapabilities = capabilities(s.model)
	return settings
}

// receive gets the SDK's events, one at a time and in order.
func (s *session) receive(event sdk.SessionEvent) {
	s.receiving.Lock()
	defer s.receiving.Unlock()
	if !s.seen.add(event.ID) {
		return
	}
	s.log.expect(event)
	s.record(event)
	t := s.turn.Load()
	if t == nil {
		return
	}
	if request, ok := event.Data.(*sdk.PermissionRequestedData); ok {
		go s.answerPermission(t, request)
	}
	t.observe(event)
}

// record puts a skill's text where the runtime does: after the last result of
// its batch, since providers allow nothing between those.
func (s *session) record(event sdk.SessionEvent) {
	switch data := event.Data.(type) {
	case *sdk.SkillInvokedData:
		s.invoked = append(s.invoked, data)
	case *sdk.AssistantTurnEndData:
		for _, invoked := range s.invoked {
			s.cache.invent(s.skills.context(invoked))
		}
		s.invoked = nil
	}
	s.cache.add(event)
}

func (s *session) Cursor() string        { return *s.cursor.Load() }
func (s *session) Lost() <-chan struct{} { return s.alive.Done() }
func (s *session) Close() error          { return s.close() }

func (s *session) ReadLog(ctx context.Context) ([]byte, error) {
	if s.alive.Err() != nil {
		return nil, interruption(s.alive)
	}
	gained, err := s.cache.take()
	if err == nil {
		err = s.log.check(ctx, s.flushLog)
	}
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
