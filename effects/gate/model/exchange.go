package model

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/gate/model/meter"
	"github.com/agenthost/agenthost/effects/port/gated"
)

const (
	// maxErrorBytes is how much of a provider's error is read.
	maxErrorBytes = 64 << 10
	// lingering is how long a stream may stay open after its last event. Only
	// a response that is read to its end leaves its connection for the next request.
	lingering = 250 * time.Millisecond
)

// exchange is one request on its way to the provider, and the response on its way back.
type exchange struct {
	*call
	request *request
	// ctx has the turn's values, and ends with the turn or the runtime's interest.
	ctx    context.Context
	cancel context.CancelFunc
	// permit is zero unless the guard gave one.
	permit gated.Permit
	// guess is the prompt's tokens by its size alone, and prompt the estimate that the guard was given.
	guess, prompt int64
	secret        redactor
	began         time.Time
	left          atomic.Bool
	// end meters the request. The turn stays open until it has been called.
	end func()

	mu     sync.Mutex // held while the response is read, which ctx interrupts
	body   io.Closer
	events events
	reader reader
	reply  reply
	meter  meter.Meter
	// over is what the runtime gets once it has read all that was emitted.
	over error
}

func (c *call) newExchange(request *request) *exchange {
	x := &exchange{call: c, request: request}
	x.reply.advanced = c.Advanced
	x.reply.calls = newCallNames(c.original.Body, &c.callIDs)
	x.reader = c.dialect.newReader(&x.reply)
	x.ctx, x.cancel = context.WithCancel(c.ctx)
	release := context.AfterFunc(c.interest, x.cancel)
	c.exchanges.Add(1)
	c.unended.Add(1)
	x.end = sync.OnceFunc(func() {
		defer c.exchanges.Done()
		defer c.unended.Add(-1)
		release()
		x.cancel()
		x.account()
	})
	return x
}

// admit asks the guard. That wait is no silence, unless it may be for another response, which could hang.
func (x *exchange) admit() (err error) {
	if x.unended.Load() == 1 {
		x.silence.pause()
		defer x.silence.resume()
	}
	estimate := x.estimate()
	x.prompt = estimate.Prompt
	x.permit, err = x.guard.AdmitModelRequest(x.ctx, estimate)
	return err
}

func (x *exchange) account() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.body != nil {
		_ = x.body.Close() // It was only read.
	}
	switch {
	case x.left.Load():
		x.sent.Store(true)
		x.permit.End(new(x.usage()))
	case x.permit.End != nil:
		x.permit.End(nil)
	}
}

func (x *exchange) usage() gated.Usage {
	u := x.meter.Usage(x.outcome())
	u.At, u.Duration = x.began, time.Since(x.began)
	u.Estimated = x.estimated(u.Duration)
	if u.InputTokens != nil && *u.InputTokens > 0 {
		x.memory.counted(sample{x.guess, *u.InputTokens})
	}
	return u
}

func (x *exchange) outcome() meter.Outcome {
	switch r := &x.reply; {
	case r.fault != nil && !r.begun && r.fault.free():
		return meter.Refused
	case r.ending == unended || r.uncounted:
		return meter.Interrupted
	case r.begun:
		return meter.Answered
	}
	return meter.Empty
}

// open sends the request, and reads up to the model's first output. Until then
// the runtime has seen nothing, so a fault can be mended or given another status.
func (x *exchange) open(request *http.Request) (*http.Response, *fault) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.began = time.Now()
	// Once it has a connection, a request may be read and billed.
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.left.Store(true) }}
	response, err := x.gate.outbound.RoundTrip(request.WithContext(httptrace.WithClientTrace(x.ctx, trace)))
	if err != nil {
		if x.left.Load() {
			return nil, x.broken(err)
		}
		return nil, &fault{kind: unreachable, what: request.URL.Host + " is unreachable: " + x.secret.text(err.Error())}
	}
	x.left.Store(true)
	x.body = response.Body
	x.secret.header(response.Header)
	contentType, path := "", request.URL.EscapedPath()
	if response.StatusCode < http.StatusMultipleChoices {
		contentType = x.begin(path, bufio.NewReaderSize(x.secret.stream(response.Body), 16<<10))
	} else {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status says enough by itself.
		x.meter.Read(body)
		x.reply.fail(statusFault(path, response.StatusCode, response.Header, x.secret.text(string(body))))
	}
	if f := x.reply.fault; f != nil {
		for x.over == nil && x.events.body != nil { // What it cost comes last.
			x.step()
		}
		return nil, x.redacted(x.reply.fault)
	}
	response.Header.Del("Content-Length")
	response.Header.Set("Content-Type", contentType)
	return &http.Response{StatusCode: http.StatusOK, Header: response.Header, Body: x}, nil
}

// begin reads the start of a successful response, and returns its real content type.
func (x *exchange) begin(path string, body *bufio.Reader) string {
	first, err := firstSymbol(body)
	switch {
	case errors.Is(err, io.EOF):
		x.reply.fail(&fault{kind: transient, what: path + " answered with an empty body"})
	case err != nil:
		x.reply.fail(x.broken(err))
	case first == '{' || first == '[' || first == '<':
		x.readWhole(path, body)
	default:
		for x.events.body = body; x.over == nil && !x.reply.begun; {
			x.step()
		}
		return "text/event-stream"
	}
	return "application/json"
}

// readWhole judges a response that is not streamed. Left to itself, the runtime takes any JSON for an empty answer.
func (x *exchange) readWhole(path string, body io.Reader) {
	data, err := readDocument(body)
	var document object
	if err == nil && data[0] == '{' {
		err = json.Unmarshal(data, &document, lenient)
	}
	if err != nil {
		x.reply.fail(x.broken(err))
		return
	}
	defer x.count(data)
	defer func() { x.reply.written = len(data) }()
	if !blank(document["error"]) {
		x.reply.failWith(data)
		return
	}
	if document = x.reader.whole(document); x.reply.ending == unended {
		x.reply.fail(&fault{kind: lasting, what: path + " answered, but not with a model's response", words: providerMessage(data)})
	}
	x.reply.out.Write(encode(document))
	x.over = io.EOF
}

// step reads one event of a stream.
func (x *exchange) step() {
	data, err := x.events.next()
	if err == nil {
		err = x.dialect.read(data, x.reader, &x.reply)
		x.count(data)
	}
	r := &x.reply
	switch {
	case err == nil && !r.closed:
		return
	case err == nil:
		defer time.AfterFunc(lingering, x.cancel).Stop()
		for data, err := x.events.next(); err == nil; data, err = x.events.next() {
			x.count(data)
		}
	}
	switch {
	case r.ending != unended: // What was lost is at most the usage, which is then unknown.
		x.reader.finish()
	case err == nil || errors.Is(err, io.EOF):
		r.fail(&fault{kind: transient, what: "ended its stream before the answer was complete"})
	default:
		r.fail(x.broken(err))
	}
	x.over = io.EOF
}

// count follows the reader, since an event's usage covers its own output.
func (x *exchange) count(data []byte) {
	if x.meter.Read(data) {
		x.reply.uncounted = false
	}
}

func (x *exchange) broken(err error) *fault {
	if errors.Is(err, errTooLarge) {
		return &fault{kind: oversize, what: "sent too much: " + err.Error()}
	}
	return &fault{kind: transient, what: "broke off its response: " + x.secret.text(err.Error())}
}

func (x *exchange) redacted(f *fault) *fault {
	f.words = x.secret.text(f.words)
	return f
}

// Read gives the runtime the rest of the response. The end comes only after the
// gate has drawn its conclusions, since the runtime acts on it at once.
func (x *exchange) Read(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for x.over == nil && x.reply.out.Len() == 0 {
		if x.step(); x.over != nil {
			x.conclude()
		}
	}
	if x.reply.out.Len() > 0 {
		return x.reply.out.Read(p)
	}
	return 0, x.over
}

// conclude tells the call how a response ended that the runtime has been given.
func (x *exchange) conclude() {
	if f := x.reply.fault; f != nil {
		x.over = x.brokeOff(x.request, x.redacted(f))
	} else {
		x.answered(&x.reply)
	}
}

func (x *exchange) Close() error {
	x.loseInterest() // The read that this interrupts is no fault of the provider's.
	x.end()
	return nil
}
