package scripted

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
)

// answer is a Reply with nothing left open.
type answer struct {
	Reply
	id, model string
	streamed  bool
	usage     Usage
}

// chunks yields the pieces in which the text is streamed.
func (a *answer) chunks() iter.Seq[string] {
	return func(yield func(string) bool) {
		text := []rune(a.Text)
		size := a.ChunkRunes
		if size <= 0 {
			size = len(text) + 1
		}
		for chunk := range slices.Chunk(text, size) {
			if !yield(string(chunk)) {
				return
			}
		}
	}
}

// withUsage adds a format's usage member, and Copilot's cost beside it.
func (a *answer) withUsage(body, usage object) object {
	if !a.NoUsage {
		body["usage"] = usage
	}
	if a.usage.NanoAIU != 0 {
		body["copilot_usage"] = object{"total_nano_aiu": a.usage.NanoAIU, "token_details": []object{}}
	}
	return body
}

func (s *Server) respond(ctx context.Context, w http.ResponseWriter, d dialect, a *answer) {
	out := &stream{w: w}
	if a.streamed {
		w.Header().Set("Content-Type", "text/event-stream")
		d.begin(out, a)
	} else {
		w.Header().Set("Content-Type", "application/json")
	}
	if a.Stall != nil || a.Cut {
		_ = http.NewResponseController(w).Flush() // A client that left shows in ctx.
	}
	if !wait(ctx, a.Stall, a.Left) || a.Cut {
		panic(http.ErrAbortHandler)
	}
	// Counted first, so that a client that has the answer finds it in Total.
	s.mu.Lock()
	s.total = s.total.plus(a.usage)
	s.mu.Unlock()
	if a.streamed {
		d.finish(out, a)
	} else {
		writeJSON(w, d.whole(a))
	}
}

// wait reports whether the client stayed until release, which may be nil.
func wait(ctx context.Context, release <-chan struct{}, left func()) bool {
	if release == nil {
		return true
	}
	select {
	case <-release:
		return true
	case <-ctx.Done():
		if left != nil {
			left()
		}
		return false
	}
}

// stream writes server-sent events. Like the writers below it ignores errors:
// they mean that the client has left, which scripts cause on purpose.
type stream struct {
	w        http.ResponseWriter
	sequence int
}

func (s *stream) data(payload []byte) { _, _ = fmt.Fprintf(s.w, "data: %s\n\n", payload) }

// event writes a named event, whose body repeats the name as its type.
func (s *stream) event(name string, body object) {
	body["type"] = name
	_, _ = fmt.Fprintf(s.w, "event: %s\n", name)
	s.data(encode(body))
}

func writeJSON(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(encode(body))
}

func writeFailure(w http.ResponseWriter, reply Reply) {
	w.Header().Set("Content-Type", "application/json")
	for name, value := range reply.Header {
		w.Header().Set(name, value)
	}
	w.WriteHeader(reply.Status)
	_, _ = w.Write([]byte(reply.Body))
}
