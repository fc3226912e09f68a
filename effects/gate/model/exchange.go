package model

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/effects/gate/model/meter"
	"github.com/agenthost/agenthost/spec/wire"
)

const (
	// maxUnreachable is how many attempts in a row may fail to connect.
	maxUnreachable = 3
	// maxErrorBytes is how much of a provider's error is read.
	maxErrorBytes = 64 << 10
	// detailBytes is how much of it the caller is told.
	detailBytes = 400
)

// RoundTrip is the only way from the runtime to a model.
func (t *turn) RoundTrip(request *http.Request) (*http.Response, error) {
	x := newExchange(request.Context(), t)
	key, err := t.admit(x, request)
	if err != nil {
		if x.ctx.Err() == nil {
			t.stop(wire.AsError(err))
		}
		x.finish()
		return refusal("the host refused the request"), nil
	}
	t.source.authorize(request.Header, key)
	return x.forward(t.gate.outbound, request, newRedactor(key))
}

func (t *turn) admit(x *exchange, request *http.Request) (wire.Secret, error) {
	t.source.route(request)
	if !t.source.serves(request.URL) {
		return "", wire.Errorf(wire.CodeModelRequestFailed, "the native runtime asked for %s%s, which is not the bound model endpoint",
			request.URL.Host, request.URL.EscapedPath())
	}
	x.turn.silence.pause()
	defer x.turn.silence.resume()
	return x.turn.guard.AdmitModelRequest(x.ctx)
}

// exchange is one model request. It holds its turn open until it is metered.
type exchange struct {
	turn *turn
	// ctx has the turn's values, and ends with the turn or the runtime's interest.
	ctx    context.Context
	began  time.Time
	left   atomic.Bool
	finish func()

	mu    sync.Mutex
	meter meter.Meter
}

func newExchange(runtime context.Context, t *turn) *exchange {
	ctx, cancel := context.WithCancel(t.ctx)
	release := context.AfterFunc(runtime, cancel)
	x := &exchange{turn: t}
	t.exchanges.Add(1)
	// Once it has a connection, a request may be read and billed.
	x.ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.left.Store(true) }})
	x.finish = sync.OnceFunc(func() {
		release()
		cancel()
		if x.left.Load() {
			x.account()
		}
		t.exchanges.Done()
	})
	return x
}

func (x *exchange) account() {
	x.mu.Lock()
	usage := x.meter.Finish()
	x.mu.Unlock()
	usage.ID, usage.At, usage.Duration = uuid.New(), time.Now(), time.Since(x.began)
	x.turn.record(func(r *requestRecord) { r.left, r.unreachable = true, 0 })
	x.turn.guard.Meter(usage)
}

func (x *exchange) forward(outbound http.RoundTripper, request *http.Request, secret redactor) (*http.Response, error) {
	// Without this header the transport decodes the response, so it can be read.
	request.Header.Del("Accept-Encoding")
	x.began = time.Now()
	response, err := outbound.RoundTrip(request.WithContext(x.ctx))
	if err != nil {
		defer x.finish()
		return nil, x.failToConnect(request.URL.Host, secret.text(err.Error()))
	}
	x.left.Store(true)
	x.turn.silence.reset()
	secret.header(response.Header)
	response.Status = "" // The provider chooses its text.
	if response.StatusCode >= http.StatusMultipleChoices {
		defer x.finish()
		return x.relayFailure(response, request.URL.EscapedPath(), secret), nil
	}
	x.fail(nil)
	context.AfterFunc(x.ctx, x.finish) // The runtime may never read to the end.
	body := &meteredBody{exchange: x, body: response.Body}
	response.Body = struct {
		io.Reader
		io.Closer
	}{secret.stream(body), body}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return x.relayUnlabelled(response, request.URL.EscapedPath(), secret)
	}
	return response, nil
}

func (x *exchange) fail(failure *wire.Error) {
	x.turn.record(func(r *requestRecord) { r.failure = failure })
}

// failToConnect lets the runtime try again, but not for long.
func (x *exchange) failToConnect(host, cause string) error {
	if x.ctx.Err() != nil {
		return x.ctx.Err()
	}
	failure := wire.Errorf(wire.CodeModelRequestFailed, "the model endpoint %s is unreachable: %s", host, cause)
	x.turn.record(func(r *requestRecord) {
		r.failure = failure
		if r.unreachable++; r.unreachable >= maxUnreachable {
			x.turn.stop(failure)
		}
	})
	return failure
}

// relayFailure passes a provider's error on, so that the runtime can decide
// whether to retry, but without the key, which the runtime would log.
func (x *exchange) relayFailure(response *http.Response, path string, secret redactor) *http.Response {
	raw, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status says enough by itself.
	_ = response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		x.fail(wire.Errorf(wire.CodeModelRequestFailed, "the model endpoint answered %d with a redirect to %q, which the host does not follow",
			response.StatusCode, head(response.Header.Get("Location"), detailBytes)))
		return refusal("the host follows no redirect")
	}
	body := []byte(secret.text(string(raw)))
	x.fail(wire.Errorf(wire.CodeModelRequestFailed, "the model endpoint %s answered %d %s", path, response.StatusCode, http.StatusText(response.StatusCode)).
		Quoting(head(secret.text(providerMessage(body)), detailBytes)))
	response.Header.Del("Content-Length")
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response
}

// providerError is the error body that all three wire formats share.
type providerError struct {
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

func providerMessage(body []byte) string {
	var parsed providerError
	if json.Unmarshal(body, &parsed) == nil && parsed.Error.Message != "" {
		return parsed.Error.Message
	}
	return string(bytes.TrimSpace(body))
}

// meteredBody shows a response to the meter on its way to the runtime.
type meteredBody struct {
	*exchange
	body io.ReadCloser
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.turn.silence.reset()
	b.mu.Lock()
	_, tooLarge := b.meter.Write(p[:n])
	b.mu.Unlock()
	if tooLarge != nil {
		b.turn.stop(wire.Errorf(wire.CodeAnswerTooLarge, "%w", tooLarge))
		return 0, tooLarge
	}
	if err != nil {
		if !errors.Is(err, io.EOF) && b.ctx.Err() == nil {
			b.fail(wire.Errorf(wire.CodeModelRequestFailed, "the model's response broke off: %w", err))
		}
		b.finish()
	}
	return n, err
}

func (b *meteredBody) Close() error {
	b.finish()
	return b.body.Close()
}

// refusal is an answer that the runtime does not retry. The reason is plain text.
func refusal(reason string) *http.Response {
	return jsonResponse(http.StatusPaymentRequired, []byte(`{"error":{"code":"host_denied","message":"`+reason+`"}}`))
}

func jsonResponse(status int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: status,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}
}
