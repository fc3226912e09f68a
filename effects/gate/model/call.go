package model

import (
	"context"
	"io"
	"math"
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

// maxWait is the longest Retry-After that the runtime waits for.
const maxWait = 3 * time.Minute

// call is one request of the runtime. It takes several exchanges if the gate has to mend it.
type call struct {
	*turn
	original native.ModelRequest
	// interest ends when the runtime no longer wants the response.
	interest     context.Context
	loseInterest context.CancelFunc
	dialect      *dialect
	// trial is what the gate has changed after refusals. It is kept once the provider has answered.
	trial note
}

// CallModel is the only way from the runtime to a model.
func (t *turn) CallModel(ctx context.Context, original native.ModelRequest) (*http.Response, error) {
	c := &call{turn: t, original: original, dialect: dialectAt(original.Path)}
	c.interest, c.loseInterest = context.WithCancel(ctx)
	c.trial = note{Withheld: map[digest]bool{}, Replaced: map[string]string{}}
	t.record(func(h *requests) {
		if h.trial != nil && !original.Compacting {
			c.trial, h.trial = *h.trial, nil
		}
	})
	if c.dialect == nil {
		t.stop(wire.Errorf(wire.CodeModelRequestFailed, "the native runtime asked for %q, which is no route of a model", original.Path))
		return refusal(), nil
	}
	if original.Compacting && t.recorded().unsummarized {
		return refusal(), nil
	}
	for tooLarge := math.MaxInt; ; {
		request, err := c.prepare()
		if err != nil {
			return nil, err
		}
		if err := t.checkAttachments(request); err != nil {
			t.stop(err)
			return refusal(), nil
		}
		if t.memory.crowds(request) || len(request.body) >= tooLarge {
			return errorResponse(http.StatusRequestEntityTooLarge, nil), nil
		}
		response, f := c.attempt(request)
		if f == nil {
			return response, nil
		}
		if remedy := c.lowerCeiling(request, f); remedy != "" {
			t.retrying(f, remedy)
			continue
		}
		if f.kind == overflow && request.compacting {
			// The window is now smaller, so the request may be shortened further.
			t.memory.overflowed(request, f)
			t.record(func(h *requests) { h.fault = f })
			tooLarge = len(request.body)
			continue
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
	x := c.newExchange(request)
	if err := x.admit(); err != nil {
		if x.ctx.Err() == nil {
			c.stop(wire.AsError(err))
		}
		x.end()
		return refusal(), nil
	}
	c.capOutput(request, x.permit.MaxOutput)
	x.secret = c.source.redactor(x.permit.Key)
	response, f := x.open(c.source.request(c.original.Header, c.dialect, request.body, x.permit.Key))
	if f != nil {
		x.end()
		if c.abandoned() {
			return refusal(), nil
		}
		return nil, f
	}
	c.memory.accepted(request)
	if x.over != nil {
		x.conclude()
	}
	context.AfterFunc(x.ctx, x.end) // The runtime may never read to the end.
	return response, nil
}

func (c *call) abandoned() bool { return c.ctx.Err() != nil || c.interest.Err() != nil }

func (c *call) answered(r *reply) {
	c.trial.Aliases, c.trial.Thoughts = r.calls.aliases, r.thoughts
	c.memory.answered(c.trial)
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
		switch f.status {
		case 0:
			return nil, f.error()
		case http.StatusPaymentRequired: // The runtime would give up.
			return errorResponse(http.StatusTooManyRequests, f.header), nil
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
func (c *call) brokeOff(request *request, f *fault) error {
	if c.abandoned() {
		return f.error()
	}
	switch remedy := c.repairHistory(request, f); {
	case remedy != "":
		c.record(func(h *requests) { h.fault, h.trial = f, &c.trial })
		c.retrying(f, remedy)
	case c.mayRetry(f):
	case request.compacting: // The turn can go on without a summary, and so must every later one.
		c.record(func(h *requests) { h.unsummarized = true })
	default:
		c.stop(f.error())
	}
	return f.error()
}

// mayRetry records a fault, and announces another attempt if there is to be one.
func (c *call) mayRetry(f *fault) bool {
	var failures int
	c.record(func(h *requests) { h.fault, h.failures, failures = f, h.failures+1, h.failures+1 })
	limit := map[faultKind]int{transient: maxAttempts, unreachable: maxUnreachableAttempts}[f.kind]
	if failures >= limit || f.wait() > min(maxWait, c.gate.options.SilenceLimit).Seconds() {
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
