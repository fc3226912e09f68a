package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agenthost/agenthost/effects/await"
)

const (
	// maxMessageBytes bounds one message from a server.
	maxMessageBytes = 16 << 20
	// farewell is how long a server gets to end by itself, or to hear that its session has.
	farewell = 500 * time.Millisecond
)

var (
	errMessageTooLarge = fmt.Errorf("it sent a message of more than %d MiB", maxMessageBytes>>20)
	errSlow            = errors.New("it did not answer")
)

// peer is the other end of a link.
type peer interface {
	transport() sdk.Transport
	// close ends all that waits for the peer. It may be called again.
	close()
	// diagnose adds to a failure what the peer knows of its cause. It follows close.
	diagnose(failure error) error
	// advice says what the entry would have to allow, if a call's failure looks like the sandbox's doing.
	advice(failure string) string
}

// link is one connection to a server. Its context ends when that does.
type link struct {
	context.Context
	end     context.CancelCauseFunc
	peer    peer
	session *sdk.ClientSession
	// changes counts the server's announcements that its tools have changed.
	changes atomic.Uint64
	// abandoned is when a call was last given up.
	abandoned atomic.Pointer[time.Time]
	// listFailure is why its tools could not be listed.
	listFailure error
}

// lastHandshake is the last version of the protocol that begins with initialize.
const lastHandshake = "2025-11-25"

func (s *server) connect(ctx context.Context) error {
	if s.command != "" {
		// Older programs exit or fall silent at any other first message. A newer one says if it needs more.
		err := s.open(ctx, lastHandshake)
		if refusalIn(err) == nil {
			return err
		}
	}
	return s.open(ctx, "")
}

// refusalIn returns the server's own answer, if that is what an error is.
func refusalIn(err error) *jsonrpc.Error {
	const notDelivered = -32005 // The SDK's own, for a request that its transport could not carry.
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code != notDelivered {
		return refusal
	}
	return nil
}

// open connects with a version of the protocol, or with "" the latest that the server has.
func (s *server) open(ctx context.Context, protocol string) (err error) {
	l := &link{}
	if s.url != "" {
		l.peer, err = newRemote(s.entry)
	} else {
		l.peer, err = s.spawn()
	}
	if err != nil {
		return err
	}
	l.Context, l.end = context.WithCancelCause(context.Background())
	options := &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{}, // No roots, and no use of the model.
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { l.changes.Add(1) },
		// A further round repeats the call.
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: !s.acceptDefaults},
	}
	if s.acceptDefaults {
		options.ElicitationHandler = answerWithDefaults
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "agenthost", Version: version()}, options)
	l.session, err = within(ctx, startTimeout, func(ctx context.Context) (*sdk.ClientSession, error) {
		return client.Connect(ctx, l.peer.transport(), &sdk.ClientSessionOptions{ProtocolVersion: protocol})
	})
	if err != nil {
		l.end(err)
		l.peer.close()
		return l.peer.diagnose(err)
	}
	s.link = l
	go func() { l.end(l.session.Wait()) }()
	return nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(unknown)"
}

func (s *server) disconnect(context.Context) error {
	l := s.link
	if l == nil {
		return nil
	}
	failure := cmp.Or(context.Cause(l), l.listFailure)
	// The SDK sends a cancellation in the background, and would drop it now.
	if at := l.abandoned.Load(); at != nil {
		_ = await.For(l, time.Until(at.Add(farewell)))
	}
	_, _ = within(context.Background(), farewell, func(context.Context) (struct{}, error) { return struct{}{}, l.session.Close() })
	l.peer.close()
	s.link = nil
	if failure != nil {
		s.failure = l.peer.diagnose(failure)
	}
	return nil
}

// within bounds a call into the SDK, which does not heed its context while it writes
// to a peer that does not read. Such a call returns when the peer is closed.
func within[T any](ctx context.Context, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w within %s", errSlow, limit))
	defer cancel()
	done := make(chan outcome, 1)
	go func() {
		value, err := call(ctx)
		done <- outcome{value, err}
	}()
	var o outcome
	select {
	case o = <-done:
	case <-ctx.Done():
		o.err = ctx.Err()
	}
	if ctx.Err() != nil && errors.Is(o.err, ctx.Err()) {
		o.err = context.Cause(ctx)
	}
	return o.value, o.err
}

// answerWithDefaults fills a form in if every field that it requires has a default.
// One with no default at all only asks for consent, which is not the host's to give.
func answerWithDefaults(_ context.Context, request *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
	var form struct {
		Required   []string `json:"required"`
		Properties map[string]struct {
			Default any `json:"default"`
		} `json:"properties"`
	}
	schema, _ := json.Marshal(request.Params.RequestedSchema, jsontext.AllowInvalidUTF8(true)) // It was decoded from JSON.
	if err := json.Unmarshal(schema, &form); err != nil {
		return nil, err
	}
	answer := &sdk.ElicitResult{Action: "accept", Content: map[string]any{}}
	for name, property := range form.Properties {
		if property.Default != nil {
			answer.Content[name] = property.Default
		}
	}
	complete := len(answer.Content) > 0
	for _, name := range form.Required {
		complete = complete && answer.Content[name] != nil
	}
	if !complete {
		return &sdk.ElicitResult{Action: "decline"}, nil
	}
	return answer, nil
}
