// Package model is the gate between a native runtime and its model. It alone
// holds the key, and it alone knows how providers differ.
//
// A [Gate] wraps a runtime. The runtime hands each HTTP request to the gate,
// which asks the turn's guard, sends the request to the one bound endpoint with
// the key, reads the response as it passes, and reports what it cost.
//
// The runtime sees a provider that keeps to its wire format. The gate mends what
// it can in both directions, and tells the runtime of the rest in three ways: try
// again, compact, or give up. What it learns about a conversation goes into the
// session's log, so a restart forgets none of it.
package model

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/agenthost/agenthost/effects/port/gated"
	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// The defaults of Options.
const (
	DefaultSilenceLimit     = 10 * time.Minute
	DefaultToolSilenceLimit = time.Hour
	DefaultGitHubAPI        = "https://api.github.com"
)

const connectTimeout = 4 * time.Second

// Options configures a Gate.
type Options struct {
	// SilenceLimit ends a turn in which nothing happens for this long, not
	// counting waits for the guard or a tool. Zero is DefaultSilenceLimit.
	SilenceLimit time.Duration
	// ToolSilenceLimit takes its place while a tool runs. Zero is DefaultToolSilenceLimit.
	ToolSilenceLimit time.Duration
	// GitHubAPI is where a hosted session reads its account, which names the
	// model endpoint. Empty is DefaultGitHubAPI.
	GitHubAPI string
	// WrapTransport, if set, wraps the transport of model requests. Their
	// contexts carry the values of Send's.
	WrapTransport func(http.RoundTripper) http.RoundTripper
}

// Gate implements gated.Runtime.
type Gate struct {
	runtime  native.Runtime
	options  Options
	outbound http.RoundTripper
}

// New puts a runtime behind a gate.
func New(runtime native.Runtime, options Options) *Gate {
	options.SilenceLimit = cmp.Or(options.SilenceLimit, DefaultSilenceLimit)
	options.ToolSilenceLimit = cmp.Or(options.ToolSilenceLimit, DefaultToolSilenceLimit)
	options.GitHubAPI = cmp.Or(options.GitHubAPI, DefaultGitHubAPI)
	g := &Gate{runtime: runtime, options: options, outbound: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: 2 * connectTimeout,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     90 * time.Second,
		// A request repeats the whole conversation, and an answer comes in bursts.
		WriteBufferSize: 64 << 10,
		ReadBufferSize:  32 << 10,
	}}
	if options.WrapTransport != nil {
		g.outbound = options.WrapTransport(g.outbound)
	}
	return g
}

// Versions implements gated.Runtime.
func (g *Gate) Versions() native.Versions { return g.runtime.Versions() }

// Open implements gated.Runtime.
func (g *Gate) Open(ctx context.Context, model gated.Model, config native.Config) (gated.Session, error) {
	source, err := g.resolve(ctx, model)
	if err != nil {
		return nil, err
	}
	memory, err := recoverMemory(&config, digestOf(string(source.facts.CatalogHash)))
	if err != nil {
		return nil, err
	}
	memory.gauge.limit = source.facts.MaxPromptTokens * bytesPerToken
	inner, err := g.runtime.Open(ctx, source.profile, config)
	if err != nil {
		return nil, err
	}
	return &session{Session: inner, gate: g, source: source, memory: memory}, nil
}

// session implements gated.Session.
type session struct {
	native.Session
	gate   *Gate
	source *source
	memory *memory
}

func (s *session) Facts() gated.Facts { return s.source.facts }

func (s *session) ReadLog(ctx context.Context) ([]byte, error) {
	gained, err := s.Session.ReadLog(ctx)
	if err != nil {
		return nil, err
	}
	return append(gained, s.memory.take()...), nil
}

func (s *session) Send(ctx context.Context, prompt string, guard gated.Guard, attachments ...wire.AttachedFile) (native.Result, error) {
	t := newTurn(ctx, s, prompt, guard)
	t.attached = len(attachments)
	result, err := s.Session.Send(t.ctx, prompt, t, attachments...)
	f, failure := t.close(err)
	switch {
	case failure == nil:
		return result, nil
	case !t.sent.Load():
		// Otherwise the prompt would reach the model with the next turn.
		s.retract(note{Refused: new(false)})
		return native.Result{}, failure.WithSent(wire.SentNo)
	case failure.Code == wire.CodePromptCapacityExceeded:
		// What cannot be compacted would fail every later turn. The user may now give the server more room.
		s.retract(note{Window: new(0)})
	case f == nil:
	case t.refusedAttachments(f):
		s.retract(note{Refused: new(false)})
		failure.Code = wire.CodeAttachmentUnsupported
	case f.kind.blamesConversation():
		s.retract(note{Refused: new(true)})
	case f.crashed():
		// Most often that passes, so nothing is taken back.
		s.memory.keep(note{Refused: new(true), Unanswered: map[digest]bool{promptDigest(prompt): true}})
	}
	return native.Result{}, failure.WithSent(wire.SentYes)
}

// retract always leaves a note, so that the log has a change to cache. The journal still holds the prompt.
func (s *session) retract(n note) {
	s.Retract()
	s.memory.keep(n)
}
