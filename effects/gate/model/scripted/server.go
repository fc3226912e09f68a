// Package scripted is a scripted model for the demo, the tests and the benchmark:
// a loopback server that speaks the OpenAI (chat completions and Responses),
// Azure and Anthropic wire formats, and stands in for hosted Copilot.
package scripted

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxBody is far above any prompt capacity that a binding can name.
const maxBody = 128 << 20

// Options configures a Server. The zero value serves Demo.
type Options struct {
	Script Script
	// Record keeps every model request for Requests.
	Record bool
	// IgnoreStream answers in one piece even when asked to stream.
	IgnoreStream bool
	// SkipHistory leaves everything before the last prompt of a chat completions
	// request unparsed, so that a long conversation costs next to nothing.
	SkipHistory bool
	// Key, if set, is the only credential accepted; any other gets 401.
	Key string
	// Hosted adds Copilot's account and catalog routes, and its cost report.
	Hosted bool
	// Catalog is what a hosted server offers; by default, one model named Name.
	Catalog []CatalogEntry
}

// Server is a running scripted model.
type Server struct {
	options Options
	origin  string
	http    *http.Server

	mu       sync.Mutex
	script   Script
	requests []*Request
	count    int
	total    Usage
}

// Start serves on a free loopback port until Close.
func Start(options Options) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the scripted model: %w", err)
	}
	s := &Server{options: options, origin: "http://" + listener.Addr().String(), script: options.Script}
	if s.script == nil {
		s.script = Demo
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /", s.serveModel)
	if options.Hosted {
		mux.HandleFunc("GET /copilot_internal/user", s.serveAccount)
		mux.HandleFunc("GET /models", s.serveCatalog)
	}
	mux.HandleFunc("GET /", http.NotFound)
	s.http = &http.Server{Handler: s.authenticated(mux), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // Serve ends only with Close.
	return s, nil
}

// URL is the server's origin: the base URL for Azure, Anthropic and hosted Copilot.
func (s *Server) URL() string { return s.origin }

// BaseURL is the base URL for OpenAI clients.
func (s *Server) BaseURL() string { return s.origin + "/v1" }

// Close stops the server and drops the responses that it holds.
func (s *Server) Close() { _ = s.http.Close() } // The listener is gone either way.

// SetScript changes the script for later requests.
func (s *Server) SetScript(script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = script
}

// Requests returns the model requests so far, if Options.Record is set.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count returns how many model requests have reached the script.
func (s *Server) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Total returns the usage of the replies that were sent to their end.
func (s *Server) Total() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.total
}

func (s *Server) authenticated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.options.Key != "" && credential(r.Header) != s.options.Key {
			writeFailure(w, Fail(http.StatusUnauthorized, "incorrect API key"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// dialect reads and writes one wire format.
type dialect struct {
	format Format
	// suffix ends the format's path, whatever a provider puts before it.
	suffix string
	parse  func(body []byte, into *Request) error
	whole  func(a *answer) object
	// begin streams the text, and finish the calls and the usage.
	begin, finish func(out *stream, a *answer)
}

var dialects = []dialect{
	{Completions, "/chat/completions", parseCompletions, wholeCompletion, beginCompletion, finishCompletion},
	{Responses, "/responses", parseResponses, wholeResponse, beginResponse, finishResponse},
	{Anthropic, "/messages", parseAnthropic, wholeAnthropic, beginAnthropic, finishAnthropic},
}

func (s *Server) serveModel(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(dialects, func(d dialect) bool { return strings.HasSuffix(r.URL.Path, d.suffix) })
	if i < 0 {
		http.NotFound(w, r)
		return
	}
	request, err := s.read(w, r, dialects[i])
	if err != nil {
		writeFailure(w, Fail(http.StatusBadRequest, err.Error()))
		return
	}
	reply := s.admit(request)(request)
	switch {
	case !wait(r.Context(), reply.Hold, reply.Left):
	case reply.Status != 0:
		writeFailure(w, reply)
	default:
		s.respond(r.Context(), w, dialects[i], s.settle(request, reply))
	}
}

func (s *Server) read(w http.ResponseWriter, r *http.Request, d dialect) (*Request, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxBody)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	request := &Request{
		Format: d.format, Target: r.URL.RequestURI(), Header: r.Header,
		Body: body.Bytes(), Credential: credential(r.Header),
	}
	parsed := request.Body
	if s.options.SkipHistory && d.format == Completions {
		parsed = withoutHistory(parsed)
	}
	if err := d.parse(parsed, request); err != nil {
		return nil, fmt.Errorf("not a %s request: %w", d.format, err)
	}
	request.findTurn()
	return request, nil
}

// admit notes a request and returns the script that answers it.
func (s *Server) admit(request *Request) Script {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if s.options.Record {
		s.requests = append(s.requests, request)
	}
	return s.script
}

// settle fills in what the script left open.
func (s *Server) settle(request *Request, reply Reply) *answer {
	a := &answer{Reply: reply, id: rand.Text(), model: request.Model, streamed: request.Stream && !s.options.IgnoreStream}
	a.Calls = slices.Clone(reply.Calls)
	for i := range a.Calls {
		if a.Calls[i].ID == "" {
			a.Calls[i].ID = fmt.Sprintf("call_%s_%d", a.id, i)
		}
	}
	switch {
	case reply.NoUsage:
	case reply.Usage != nil:
		a.usage = *reply.Usage
	default:
		a.usage = DefaultUsage
	}
	if !s.options.Hosted {
		a.usage.NanoAIU = 0
	}
	return a
}
