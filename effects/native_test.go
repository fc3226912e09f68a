package effects_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// runtime stands in for the native one, which cannot run on a fake clock.
// Its log is the prompts, a line each. A prompt's words are its script.
type runtime struct {
	*instance
	version string
}

func (r runtime) Versions() native.Versions { return native.Versions{SDK: "1", Runtime: r.version} }

func (r runtime) Open(ctx context.Context, _ gated.Model, config native.Config) (gated.Session, error) {
	s := &session{instance: r.instance, lost: make(chan struct{})}
	recovered := strings.Split(string(config.Log), "\n")
	for _, exchange := range config.History {
		recovered = append(recovered, exchange.Prompt)
		s.log += exchange.Prompt + "\n"
	}
	r.locked(func() {
		r.requireCheck(pathOf(ctx), r.waited[lane{pathOf(ctx), "main"}], "opening a session")
		r.require(r.sessionsOpen == 0, "a second session was opened")
		unanswered := func(prompt string) bool { return !r.answered[prompt] }
		got, want := slices.DeleteFunc(recovered, unanswered), slices.DeleteFunc(slices.Clone(r.prompts), unanswered)
		r.require(r.dead || slices.Equal(got, want), "recovered %q, but callers were answered for %q", got, want)
		r.sessionsOpen++
		r.session = s
	})
	return s, nil
}

type session struct {
	*instance
	log string
	// flood, if set, is what the next read of the log returns.
	flood      []byte
	lose, shut sync.Once
	lost       chan struct{}
}

func (*session) Facts() gated.Facts                 { return gated.Facts{} }
func (*session) Fits(context.Context, string) error { return nil }
func (*session) Cursor() string                     { return "" }
func (s *session) Lost() <-chan struct{}            { return s.lost }
func (s *session) die()                             { s.lose.Do(func() { close(s.lost) }) }

func (s *session) Close() error {
	s.die()
	s.shut.Do(func() { s.locked(func() { s.sessionsOpen-- }) })
	return nil
}

func (s *session) ReadLog(context.Context) (log []byte, err error) {
	select {
	case <-s.lost:
		return nil, errors.New("the runtime is gone")
	default:
		log, s.log = []byte(s.log), ""
		s.locked(func() {
			if s.flood != nil {
				log, s.flood = s.flood, nil
			}
		})
		return log, nil
	}
}

func (s *session) Send(ctx context.Context, prompt string, guard gated.Guard, _ ...wire.AttachedFile) (native.Result, error) {
	s.locked(func() { s.begin(ctx, prompt) })
	defer s.locked(func() {
		s.sends--
		s.waited[lane{pathOf(ctx), "main"}] = s.tick()
	})
	s.log += prompt + "\n"
	err := s.callModel(ctx, prompt, guard)
	if err == nil && strings.Contains(prompt, "tools") {
		var calls sync.WaitGroup
		for _, id := range []string{"a", "b", "b"} {
			calls.Go(func() { s.callTool(ctx, prompt, id, guard) })
		}
		calls.Wait()
		calls.Go(func() { _ = s.callModel(ctx, prompt, guard) }) // Like a compaction, it runs beside the rest.
		defer calls.Wait()
		err = s.callModel(ctx, prompt, guard)
	}
	if err != nil {
		return native.Result{}, wire.AsError(err).WithSent(wire.SentYes)
	}
	return native.Result{Answer: "re: " + prompt}, nil
}

func (s *session) begin(ctx context.Context, prompt string) {
	if s.sends++; s.dead {
		return
	}
	message, _ := ctx.Value(messageKey{}).(wire.UUID)
	s.requireCheck(pathOf(ctx), s.waited[lane{pathOf(ctx), "main"}], "the send")
	s.require(s.sends == 1, "two sends at once")
	s.require(!s.sent[message.String()], "%q was sent twice", prompt)
	s.require(string(s.materials[message].Bytes) == prompt, "%q was sent before it was stored", prompt)
	s.require(s.permitted[wire.HashText(prompt)], "%q was sent without Orchestrator's leave", prompt)
	s.require(s.unpaid() == 0, "%q was sent while usage was unacknowledged", prompt)
	s.sent[message.String()] = true
	s.prompts = append(s.prompts, prompt)
}

func (in *instance) unpaid() int {
	return len(slices.DeleteFunc(slices.Clone(in.metered), func(id wire.UUID) bool { return in.acked[id] }))
}

func (s *session) now() (now int) {
	s.locked(func() { now = s.tick() })
	return now
}

func (s *session) callModel(ctx context.Context, prompt string, guard gated.Guard) error {
	asked := s.now()
	permit, err := guard.AdmitModelRequest(ctx, estimate)
	if err != nil {
		return err
	}
	var usage gated.Usage
	s.locked(func() {
		s.requireCheck(pathOf(ctx), max(asked, s.waited[lane{pathOf(ctx), "hold"}]), "a model request")
		usage = s.bill(ctx, permit)
		receipt := receiptFor(wire.NewDecimal(usage.Duration.Milliseconds(), 0))
		s.costs[prompt], s.metered = append(s.costs[prompt], receipt), append(s.metered, receipt)
	})
	defer permit.End(&usage)
	defer s.locked(func() { s.require(s.dead || !s.revocationWasVisible(), "%q ran on after a revocation", prompt) })
	thinking := 5 * time.Millisecond
	if strings.Contains(prompt, "slow") {
		thinking = 12 * time.Second
	}
	select {
	case <-time.After(thinking):
		return nil
	case <-s.lost:
		return wire.Errorf(wire.CodeNativeUnavailable, "the runtime died")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// revocationWasVisible reports whether the owners have been up, and saying no, for two seconds.
func (in *instance) revocationWasVisible() bool {
	since := slices.MaxFunc([]time.Time{in.revokedAt, in.downUntil[orchestrator], in.downUntil[environment], in.downUntil[identity]}, time.Time.Compare)
	return !in.revokedAt.IsZero() && time.Since(since) > 2*time.Second
}

func (s *session) callTool(ctx context.Context, prompt, id string, guard gated.Guard) {
	input := wire.HashText(prompt + id)
	if guard.AdmitTool(ctx, native.ToolCall{ID: id, Action: wire.CallShell, InputHash: input}) != nil {
		return
	}
	s.locked(func() {
		s.requireCheck(pathOf(ctx), s.waited[lane{pathOf(ctx), string(input)}], "a tool call")
		s.require(s.dead || s.permitted[input], "call %s of %q ran without an unused approval", id, prompt)
		s.require(s.dead || s.recorded[input], "call %s of %q ran without a durable record", id, prompt)
		s.require(s.dead || !s.sent[string(input)], "call %s of %q ran twice", id, prompt)
		s.sent[string(input)] = !s.dead
	})
}

type workspace struct{ *instance }

func (w workspace) Hash(context.Context) (tree wire.Hash, _ error) {
	w.locked(func() { tree = w.tree })
	return tree, nil
}

func (w workspace) Flush(ctx context.Context) (wire.Hash, error) {
	w.locked(func() { w.require(w.sends == 0, "the workspace was flushed during a send") })
	return w.Hash(ctx)
}

func (workspace) Mount() (wire.MountEvidence, error) {
	return wire.MountEvidence{}, wire.Errorf(wire.CodeWorkspaceMountMismatch, "the workspace is in memory")
}
