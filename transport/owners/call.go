package owners

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
)

// The caps on a reply.
const (
	maxReplyBytes    = 4 << 20
	maxMaterialBytes = 2 << 20
	maxSkillsBytes   = 8 * wire.MaxSkillSetBytes // JSON spends up to six bytes on one
	maxRefusalBytes  = 4 << 10
)

// owner is one of the four, as a place to send requests.
type owner struct {
	name      wire.Owner
	origin    string
	transport http.RoundTripper
	timeout   time.Duration
}

// call describes one request, and the replies that its route allows.
type call struct {
	caller port.Caller
	path   string
	// limit caps the reply. Zero is maxReplyBytes.
	limit   int64
	missing missing
	// etag, if set, makes the read conditional, and receives the reply's own tag.
	etag *string
	// header has the route's additions to upstream's protocol.
	header http.Header
}

// missing says what a 404 means.
type missing int

const (
	mustExist       missing = iota
	recordMayBeGone         // the route answers that there is no such record
	routeMayBeGone          // an owner that lacks the route answers as its framework does
)

// errNoContent is an allowed 404, or a 304.
var errNoContent = errors.New("no content")

func get[Reply any](ctx context.Context, o *owner, c call, check func(*Reply) error) (Reply, error) {
	return ask(ctx, o, c, nil, check)
}

func post[Reply, Request any](ctx context.Context, o *owner, c call, request Request, check func(*Reply) error) (none Reply, _ error) {
	body, err := wire.Encode(request)
	if err != nil {
		return none, o.fail(wire.CodeExecutionFailed, c, "the request cannot be encoded")
	}
	return ask(ctx, o, c, body, check)
}

// ask makes one request, which is a GET if body is nil. It returns nothing of a reply that fails check.
func ask[Reply any](ctx context.Context, o *owner, c call, body []byte, check func(*Reply) error) (none Reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	response, err := o.send(ctx, c, body)
	if err != nil {
		return none, err
	}
	defer finish(response)
	if err := o.judge(c, response); err != nil {
		return none, err
	}

	var data []byte
	limit := cmp.Or(c.limit, maxReplyBytes)
	if response.ContentLength <= limit {
		if data, err = io.ReadAll(io.LimitReader(response.Body, limit+1)); err != nil {
			return none, o.unreachable(ctx, c, err)
		}
	}
	if max(response.ContentLength, int64(len(data))) > limit {
		return none, o.fail(wire.CodeOwnerResponseSizeInvalid, c, "the reply is over %d bytes", limit)
	}
	if c.etag != nil {
		*c.etag = response.Header.Get("Etag")
	}
	reply, err := wire.DecodeReply[Reply](data)
	if err == nil {
		err = check(&reply)
	}
	if cause := wire.AsError(err); cause != nil {
		return none, o.fail(cause.Code, c, "%s", cause.Detail)
	}
	return reply, nil
}

func (o *owner) send(ctx context.Context, c call, body []byte) (*http.Response, error) {
	if g, gathered := ctx.Value(gatheringKey{}).(*gathering); gathered {
		return g.join(ctx, o, c, body)
	}
	response, err := o.roundTrip(ctx, c, body)
	if err != nil {
		return nil, o.unreachable(ctx, c, err)
	}
	return response, nil
}

func (o *owner) roundTrip(ctx context.Context, c call, body []byte) (*http.Response, error) {
	method, content := http.MethodGet, io.Reader(nil)
	if body != nil {
		method, content = http.MethodPost, bytes.NewReader(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, o.origin+c.path, content)
	if err != nil {
		return nil, err
	}
	h := request.Header
	h.Set("Authorization", "Bearer "+c.caller.Bearer.Reveal())
	h.Set("Cache-Control", "no-store, no-cache")
	h.Set("User-Agent", "agenthost")
	if body != nil {
		h.Set("Content-Type", header.JSON)
	}
	if c.caller.Tenant != "" {
		h.Set(wire.HeaderTenant, c.caller.Tenant)
	}
	if c.conditional() {
		h.Set("If-None-Match", *c.etag)
	}
	maps.Copy(h, c.header)
	return o.transport.RoundTrip(request)
}

func (c call) conditional() bool { return c.etag != nil && *c.etag != "" }

// finish reads what is left of a short body, or the connection could not be used again.
func finish(response *http.Response) {
	if response.StatusCode >= http.StatusMultipleChoices {
		_, _ = io.CopyN(io.Discard, response.Body, maxRefusalBytes)
	}
	_ = response.Body.Close()
}

// judge returns nil if the response carries a reply to decode.
func (o *owner) judge(c call, response *http.Response) error {
	status := response.StatusCode
	empty := status == http.StatusNotModified && c.conditional() || status == http.StatusNotFound && c.missing == recordMayBeGone
	switch {
	case c.missing == routeMayBeGone && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed):
		return errNoContent
	case status/100 == 3 && !empty:
		return o.fail(wire.CodeOwnerRedirectRejected, c, "status %d; redirects are not followed", status)
	case status/100 != 2 && !empty:
		return o.refusal(c, response)
	case !header.NoStore(response.Header):
		return o.fail(wire.CodeOwnerCacheContractInvalid, c, "the reply lacks Cache-Control: no-store")
	case empty:
		return errNoContent
	}
	return nil
}

func (o *owner) refusal(c call, response *http.Response) error {
	// The status decides, so a body that cannot be read only costs the reason.
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusalBytes))
	body, _ := wire.DecodeReply[wire.OwnerErrorBody](data)
	return o.fail(refusalCode(response.StatusCode, body.Error), c, "status %d, %s", response.StatusCode, printable(body.Error))
}

// refusalCode makes any 401 or 403 a verdict, whatever reason the owner gives.
func refusalCode(status int, reason wire.Code) wire.Code {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		switch reason {
		case wire.CodeModelTurnLimitExhausted, wire.CodeToolCallLimitExhausted, wire.CodeCostBudgetExhausted, wire.CodeDailyLimitExhausted:
			return reason
		}
		return wire.CodeOwnerDenied
	case status == http.StatusConflict:
		return wire.CodeOwnerBindingChanged
	case status == http.StatusPreconditionRequired:
		return wire.CodeActionContentRequired
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests:
		return wire.CodeOwnerContractInvalid
	}
	return wire.CodeOwnerUnavailable
}

// printable keeps an owner's free text, which could quote a request, out of details and logs.
func printable[Reason ~string](reason Reason) string {
	if !wire.ValidIdentifier(string(reason)) {
		return "no reason given"
	}
	return string(reason)
}

func (o *owner) unreachable(ctx context.Context, c call, err error) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return o.fail(wire.CodeOwnerTimeout, c, "no reply in time: %w", err)
	}
	return o.fail(wire.CodeOwnerUnavailable, c, "%w", err)
}

// fail returns an error whose detail names the owner and the route.
func (o *owner) fail(code wire.Code, c call, format string, args ...any) error {
	return wire.Errorf(code, "%w: "+format+" (%s)", append(append([]any{o.name}, args...), c.path)...)
}

// rule is one thing that must hold of a reply, and what to say if it does not.
type rule struct {
	holds bool
	fault string
}

// require returns an error for the first rule that is broken.
func require(code wire.Code, rules ...rule) error {
	for _, r := range rules {
		if !r.holds {
			return &wire.Error{Code: code, Detail: r.fault}
		}
	}
	return nil
}

func version(v int) rule { return rule{v == wire.ContractVersion, "contractVersion is not 1"} }
