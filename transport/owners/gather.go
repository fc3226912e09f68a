package owners

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/agenthost/agenthost/spec/wire"
)

// gathering collects the reads of one check, and the last to arrive carries them all in one call.
// Each read still verifies its own reply, so a check is judged by the same code either way.
type gathering struct {
	at       *owner
	expected int

	mu    sync.Mutex
	reads []wire.Read

	answered chan struct{}
	replies  wire.ReadReplies
	err      error
}

type gatheringKey struct{}

// gather implements [port.Owners.Gather].
func (o *owner) gather(ctx context.Context, reads int) context.Context {
	return context.WithValue(ctx, gatheringKey{}, &gathering{at: o, expected: reads, answered: make(chan struct{})})
}

// join returns the response that the read's own route would have given.
func (g *gathering) join(ctx context.Context, o *owner, c call, body []byte) (*http.Response, error) {
	read := wire.Read{Path: c.path, Body: body}
	if c.conditional() {
		read.Tag = *c.etag
	}
	g.mu.Lock()
	place := len(g.reads)
	g.reads = append(g.reads, read)
	g.mu.Unlock()

	if place == g.expected-1 {
		g.carry(ctx, c)
	}
	select {
	case <-g.answered:
	case <-ctx.Done():
		return nil, o.unreachable(ctx, c, ctx.Err())
	}
	if g.err != nil {
		return nil, g.err
	}
	reply := g.replies.Replies[place]
	return &http.Response{
		StatusCode: reply.Status,
		Header:     http.Header{"Cache-Control": {"no-store"}, "Etag": {reply.Tag}},
		Body:       io.NopCloser(bytes.NewReader(reply.Body)),
	}, nil
}

func (g *gathering) carry(ctx context.Context, last call) {
	defer close(g.answered)
	alone := context.WithValue(ctx, gatheringKey{}, nil)
	c := call{caller: last.caller, path: wire.PathReads, limit: maxSkillsBytes + maxReplyBytes}
	g.replies, g.err = post(alone, g.at, c, wire.Reads{Reads: g.reads}, func(r *wire.ReadReplies) error {
		return require(wire.CodeOwnerContractInvalid, rule{len(r.Replies) == g.expected, "there is not one reply to each read"})
	})
}
