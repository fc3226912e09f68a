package a2a

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	protocol "github.com/a2aproject/a2a-go/v2/a2a"
	protocollog "github.com/a2aproject/a2a-go/v2/log"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/internal/header"
	"github.com/agenthost/agenthost/transport/server"
)

const protocolJSON = "application/a2a+json"

// All that a2a-go would log is that a caller has left.
var silent = slog.New(slog.DiscardHandler)

// binding puts the host's rules for requests in front of one of a2a-go's handlers.
type binding struct {
	handler http.Handler
	rpc     bool
}

// envelope is a JSON-RPC request, with its members unread.
type envelope struct {
	Version jsontext.Value `json:"jsonrpc,omitzero"`
	ID      jsontext.Value `json:"id,omitzero"`
	Method  jsontext.Value `json:"method"`
	Params  jsontext.Value `json:"params"`
}

// anyCase matches names as a2a-go does, so that "parts" beside "Parts" is a repeated member.
var anyCase = json.MatchCaseInsensitiveNames(true)

// serve returns a refusal although it has been answered, so that the server logs it.
func (b binding) serve(w http.ResponseWriter, r *http.Request, caller port.Caller) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	x := newExchange(w, r, caller, b.rpc)
	request, refusal := b.screen(r, body)
	if refusal != nil {
		x.refusal.Store(refusal)
		x.writeRefusal(request.ID)
		return refusal
	}
	if strings.Contains(strings.Join(r.Header.Values(protocol.SvcParamExtensions), ","), Extension) {
		w.Header().Set(protocol.SvcParamExtensions, Extension)
	}
	// Otherwise a stream that is refused at once would still open with status 200.
	r.Header.Add("Accept", header.JSON)
	if b.rpc && request.Method != nil && request.Params == nil {
		// JSON-RPC lets a call leave its params out, which a2a-go takes for a parse error.
		request.Params = jsontext.Value("{}")
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	ctx := protocollog.AttachLogger(context.WithValue(r.Context(), exchangeKey{}, x), silent)
	b.handler.ServeHTTP(x, r.WithContext(ctx))
	if refusal := x.refusal.Load(); refusal != nil && ctx.Err() == nil {
		return refusal
	}
	return nil
}

func readBody(r *http.Request) ([]byte, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	declared := r.Header.Get("Content-Type")
	defer r.Header.Set("Content-Type", declared)
	r.Header.Set("Content-Type", strings.Replace(strings.ToLower(declared), protocolJSON, header.JSON, 1))
	body, err := server.ReadJSON(r)
	if len(body) > wire.MaxBodyBytes && !bytes.Contains(body, []byte(`"raw"`)) {
		return nil, wire.Errorf(wire.CodeBodyTooLarge, "the body has no file part, and is over %d bytes", wire.MaxBodyBytes)
	}
	return body, err
}

// screen refuses the JSON that a2a-go would read as something else than was
// written, such as a repeated member or invalid UTF-8, and other versions of A2A.
func (b binding) screen(r *http.Request, body []byte) (request envelope, _ *wire.Error) {
	if len(body) > 0 {
		if err := json.Unmarshal(body, &request, anyCase); err != nil {
			return envelope{}, refuse(protocol.ErrParseError, "the body must be one JSON object: %v", err)
		}
	}
	version := cmp.Or(r.Header.Get(protocol.SvcParamVersion), r.URL.Query().Get(protocol.SvcParamVersion))
	// A request that names no version means 0.3, unless it calls a method or a route that only 1.0 has.
	if version == "" && (b.rpc && bytes.ContainsRune(request.Method, '/') || strings.HasPrefix(r.URL.Path, PathREST+"/v1/")) {
		version = "0.3"
	}
	if served := string(protocol.Version); version != "" && !strings.HasPrefix(version+".", served+".") {
		return request, refuse(protocol.ErrVersionNotSupported, "the host speaks A2A %s, not %.16q", served, version)
	}
	switch {
	case !b.rpc:
		return request, screenREST(r, body)
	case request.Params != nil && bytes.HasPrefix(request.Method, []byte(`"Send`)):
		return request, screenMessage(request.Params, protocol.ErrInvalidParams)
	default:
		return request, nil
	}
}

// screenREST names the causes that a2a-go's REST handler keeps to itself, or overlooks.
func screenREST(r *http.Request, body []byte) *wire.Error {
	query := r.URL.Query()
	for _, rule := range queryRules {
		if value := query.Get(rule.name); value != "" && !rule.valid(value) {
			return refuse(protocol.ErrInvalidParams, "%s must be %s", rule.name, rule.must)
		}
	}
	if r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, PathREST+"/message:") {
		return screenMessage(body, protocol.ErrParseError)
	}
	return nil
}

func screenMessage(text []byte, kind error) *wire.Error {
	if err := json.Unmarshal(text, new(protocol.SendMessageRequest), anyCase); err != nil {
		return refuse(kind, "this is not a SendMessageRequest: %v", err)
	}
	return nil
}

var queryRules = []struct {
	name, must string
	valid      func(string) bool
}{
	{"status", "a state such as " + string(protocol.TaskStateWorking), func(s string) bool {
		return protocol.TaskStateFromString(s) != protocol.TaskStateUnspecified
	}},
	{"pageSize", "a whole number", parses(strconv.Atoi)},
	{"historyLength", "a whole number", parses(strconv.Atoi)},
	{"includeArtifacts", "true or false", parses(strconv.ParseBool)},
	{"statusTimestampAfter", "a time such as 2026-01-31T12:00:00Z, with %2B for a plus sign", parses(func(s string) (time.Time, error) {
		return time.Parse(time.RFC3339, s)
	})},
}

func parses[T any](parse func(string) (T, error)) func(string) bool {
	return func(s string) bool {
		_, err := parse(s)
		return err == nil
	}
}
