package model

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/agenthost/agenthost/effects/port/native"
	"github.com/agenthost/agenthost/spec/wire"
)

// How many attempts in a row may fail. The runtime makes them, with its own pauses, and would stop at six too.
const (
	maxAttempts            = 6
	maxUnreachableAttempts = 3
)

// call is one request of the runtime. It takes several exchanges if the gate has to mend it.
type call struct {
	*turn
	original native.ModelRequest
	// interest ends when the runtime no longer wants the response.
	interest     context.Context
	loseInterest context.CancelFunc
	dialect      *dialect
	// trial is what the gate has changed after refusals. It is kept once the provider accepts it.
	trial note
}

// CallModel is the only way from the runtime to a model.
func (t *turn) CallModel(ctx context.Context, original native.ModelRequest) (*http.Response, error) {
	c := &call{turn: t, original: original, dialect: dialectAt(original.Path)}
	c.interest, c.loseInterest = context.WithCancel(ctx)
	c.trial = note{Withheld: map[digest]bool{}, Replaced: map[string]string{}}
	if c.dialect == nil {
		t.stop(wire.Errorf(wire.CodeModelRequestFailed, "the native runtime asked for %q, which is no route of a model", original.Path))
		return refusal(), nil
	}
	for {
		request, err := c.prepare()
		if err != nil {
			return nil, err
		}
		if t.memory.crowds(request) {
			return errorResponse(http.StatusRequestEntityTooLarge, nil), nil
		}
		response, f := c.attempt(request)
		if f == nil {
			return response, nil
		}
		remedy := c.repair(request, f)
		if remedy == "" {
			return c.failed(request, f)
		}
		t.retrying(f, remedy)
	}
}

// attempt sends a request, if the guard lets it.
func (c *call) attempt(request *request) (*http.Response, *fault) {
	x := c.newExchange()
	c.silence.pause()
	key, err := c.guard.AdmitModelRequest(x.ctx)
	c.silence.resume()
	if err != nil {
		if x.ctx.Err() == nil {
			c.stop(wire.AsError(err))
		}
		x.end()
		return refusal(), nil
	}
	x.secret = c.source.redactor(key)
	response, f := x.open(c.source.request(c.original.Header, c.dialect, request.body, key))
	if f != nil {
		x.end()
		if c.abandoned() {
			return refusal(), nil
		}
		return nil, f
	}
	c.memory.accepted(request, c.trial)
	if x.over != nil {
		x.conclude()
	}
	context.AfterFunc(x.ctx, x.end) // The runtime may never read to the end.
	return response, nil
}

func (c *call) abandoned() bool { return c.ctx.Err() != nil || c.interest.Err() != nil }

func (c *call) answered(r *reply) {
	c.memory.keep(note{Aliases: r.calls.aliases, Thoughts: r.thoughts})
	c.record(func(h *requests) {
		if h.failures = 0; !c.original.Compacting {
			h.fault, h.ending = nil, r.ending
		}
	})
}

// failed tells the runtime, in the terms that it acts on, that a request gave no output.
func (c *call) failed(request *request, f *fault) (*http.Response, error) {
	switch {
	case c.mayRetry(f):
		if f.status == 0 {
			return nil, f.error()
		}
		return errorResponse(f.status, f.header), nil
	case f.kind == overflow:
		c.memory.overflowed(request, f)
		c.retrying(f, "compacting the conversation")
		return errorResponse(http.StatusRequestEntityTooLarge, nil), nil
	}
	return refusal(), nil
}

// brokeOff is failed for a response that has begun. The runtime retries any that ends in an error.
func (c *call) brokeOff(f *fault) error {
	if !c.abandoned() && !c.mayRetry(f) {
		c.stop(f.error())
	}
	return f.error()
}

// mayRetry records a fault, and announces another attempt if there is to be one.
func (c *call) mayRetry(f *fault) bool {
	var failures int
	c.record(func(h *requests) { h.fault, h.failures, failures = f, h.failures+1, h.failures+1 })
	wait, _ := strconv.ParseFloat(f.header.Get("Retry-After"), 64)
	limit := map[faultKind]int{transient: maxAttempts, unreachable: maxUnreachableAttempts}[f.kind]
	if failures >= limit || wait*float64(time.Second) > float64(c.gate.options.SilenceLimit) {
		c.record(func(h *requests) { h.failures = 0 })
		return false
	}
	c.retrying(f, "attempt "+strconv.Itoa(failures+1)+" of "+strconv.Itoa(limit))
	return true
}

// refusal is an answer that the runtime does not retry.
func refusal() *http.Response { return errorResponse(http.StatusPaymentRequired, nil) }

// errorResponse has none of the provider's words, which the runtime would log, and act on in its own way.
func errorResponse(status int, provider http.Header) *http.Response {
	header := http.Header{"Content-Type": {"application/json"}}
	for _, name := range []string{"Retry-After", "Retry-After-Ms"} {
		if values := provider[name]; values != nil {
			header[name] = values
		}
	}
	body := `{"error":{"message":"the request failed at the host's model gate"}}`
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}
}
