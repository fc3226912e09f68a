package httpapi

import (
	"bytes"
	"context"
	"net/http"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
)

// checkRoutes are the ones that an authority check reads. None writes.
var checkRoutes = map[string]owners.Owner{
	get + wire.PatternRegistration:   owners.Orchestrator,
	get + wire.PatternSkills:         owners.Orchestrator,
	post + wire.PathBootstrapCurrent: owners.Orchestrator,
	get + wire.PatternPlacement:      owners.Environment,
	post + wire.PathSourceVerify:     owners.Identity,
	post + wire.PathModelVerify:      owners.Identity,
}

// Check is the routes that [wire.PathReads] stands for.
type Check struct{ routes *http.ServeMux }

// NewCheck puts each of them inside wrap.
func NewCheck(o *owners.Owners, wrap Middleware) Check {
	mux, all := http.NewServeMux(), ownRoutes(o)
	for pattern, owner := range checkRoutes {
		mux.Handle(pattern, wrap(owner, all[owner][pattern].on(o)))
	}
	mux.Handle("/", noRoute("a check"))
	return Check{mux}
}

// together answers the reads in one transaction, so they all tell of the same instant.
func (c Check) together(r *request) ([]byte, error) {
	return view(func(t tx, asked wire.Reads) (all wire.ReadReplies, _ error) {
		if len(asked.Reads) > wire.MaxReads {
			return all, wire.Errorf(wire.CodeRequestInvalid, "a call carries at most %d reads", wire.MaxReads)
		}
		ctx := t.Share(r.Context())
		for _, read := range asked.Reads {
			all.Replies = append(all.Replies, c.Answer(ctx, r.Header, read))
		}
		return all, nil
	})(r)
}

// Answer gives one read to its route, with the headers of the call that carried it.
func (c Check) Answer(ctx context.Context, header http.Header, read wire.Read) wire.ReadReply {
	method, reply := http.MethodGet, recorder{header: http.Header{}}
	if read.Body != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(ctx, method, read.Path, bytes.NewReader(read.Body))
	if err != nil {
		return wire.ReadReply{Status: http.StatusBadRequest}
	}
	r.Header = header.Clone()
	r.Header.Set("If-None-Match", read.Tag)
	c.routes.ServeHTTP(&reply, r)
	return reply.ReadReply
}

// recorder keeps what [Write] sends, and only the status of what the mux says itself.
type recorder struct {
	wire.ReadReply
	header http.Header
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.Status, r.Tag = status, r.header.Get("Etag") }

func (r *recorder) Write(body []byte) (int, error) {
	if r.header.Get("Content-Type") == contentType {
		r.Body = append(r.Body, body...)
	}
	return len(body), nil
}
