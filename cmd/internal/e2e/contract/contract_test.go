package contract

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// exchange is one request and its reply.
type exchange struct {
	method, target string
	// owner is who was called, or "" for the host.
	owner               string
	header, replyHeader http.Header
	body, reply         []byte
	status              int
}

// contract is one OpenAPI file, and what has been seen to keep to it.
type contract struct {
	document *openapi3.T
	router   routers.Router

	mu sync.Mutex
	// seen has the first exchange of each outcome.
	seen map[outcome]exchange
}

// outcome is a documented response. One that operations share counts once, under its reference.
type outcome struct{ operation, response string }

func outcomeOf(operation *openapi3.Operation, status string, response *openapi3.ResponseRef) outcome {
	if response.Ref != "" {
		return outcome{response: response.Ref}
	}
	return outcome{operation.OperationID, status}
}

func load(t *testing.T, file string) *contract {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromFile("../../../../spec/openapi/" + file)
	must.OK(t, err)
	must.OK(t, document.Validate(t.Context()))
	document.Servers = nil // Each listener has a port of its own.
	router, err := gorillamux.NewRouter(document)
	must.OK(t, err)
	return &contract{document: document, router: router, seen: map[outcome]exchange{}}
}

var options = &openapi3filter.Options{
	IncludeResponseStatus:             true,
	RejectWhenRequestBodyNotSpecified: true,
	AuthenticationFunc: func(_ context.Context, input *openapi3filter.AuthenticationInput) error {
		if !strings.HasPrefix(input.RequestValidationInput.Request.Header.Get("Authorization"), "Bearer ") {
			return errors.New("no bearer")
		}
		return nil
	},
}

// judge says what is wrong with each half of an exchange, and notes its outcome if the reply is right.
func (c *contract) judge(e exchange) (ofRequest, ofReply error) {
	ctx := context.Background()
	request, err := http.NewRequestWithContext(ctx, e.method, e.target, bytes.NewReader(e.body))
	if err != nil {
		return err, err
	}
	request.Header = e.header
	route, parameters, err := c.router.FindRoute(request)
	if err == nil && e.owner != "" && !strings.EqualFold(route.Operation.Tags[0], e.owner) {
		err = fmt.Errorf("the route is %s's", route.Operation.Tags[0])
	}
	if err != nil {
		return err, err
	}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
	ofRequest = openapi3filter.ValidateRequest(ctx, input)
	response := route.Operation.Responses.Status(e.status)
	if response == nil { // The library lets any 304 pass.
		return ofRequest, fmt.Errorf("status %d is not documented", e.status)
	}
	ofReply = openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: e.status, Header: e.replyHeader, Body: io.NopCloser(bytes.NewReader(e.reply)), Options: options,
	})
	if ofReply == nil {
		c.note(outcomeOf(route.Operation, strconv.Itoa(e.status), response), e)
	}
	return ofRequest, ofReply
}

func (c *contract) note(o outcome, e exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, seen := c.seen[o]; !seen {
		c.seen[o] = e
	}
}

// unseen lists the documented outcomes that no exchange has had.
func (c *contract) unseen() (missing []string) {
	for _, path := range c.document.Paths.Map() {
		for _, operation := range path.Operations() {
			for status, response := range operation.Responses.Map() {
				o := outcomeOf(operation, status, response)
				if _, seen := c.seen[o]; !seen {
					missing = append(missing, cmp.Or(o.operation, "any operation")+": "+o.response)
				}
			}
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// require fails the test unless the reply keeps to the contract, and the request does too or was meant not to.
func (c *contract) require(t *testing.T, e exchange, malformed bool) {
	ofRequest, ofReply := c.judge(e)
	if (ofRequest != nil) != malformed {
		t.Errorf("%s %s, meant to be malformed: %t; the request: %v", e.method, e.target, malformed, ofRequest)
	}
	if ofReply != nil {
		t.Errorf("%s %s, status %d; the reply: %v", e.method, e.target, e.status, ofReply)
	}
}

// tap is a transport that holds every exchange to a contract.
type tap struct {
	t         *testing.T
	contract  *contract
	next      http.RoundTripper
	malformed bool
}

func (p tap) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	e := exchange{method: request.Method, target: request.URL.RequestURI(), header: request.Header}
	if request.Body != nil {
		if e.body, request.Body, err = drain(request.Body); err != nil {
			return nil, err
		}
	}
	response, err := p.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if e.reply, response.Body, err = drain(response.Body); err != nil {
		return nil, err
	}
	e.status, e.replyHeader = response.StatusCode, response.Header
	p.contract.require(p.t, e, p.malformed)
	return response, nil
}

// drain reads a body, and returns another to put in its place.
func drain(body io.ReadCloser) ([]byte, io.ReadCloser, error) {
	defer body.Close()
	data, err := io.ReadAll(body)
	return data, io.NopCloser(bytes.NewReader(data)), err
}
