package inspector

import (
	"context"
	"embed"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/agenthost/agenthost/cmd/internal/console/remedy"
	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/diagrams"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/states"
)

//go:embed assets
var assets embed.FS

// routes serves the page and its data. Every path in the page is relative, so they may stand under any prefix.
func routes(source Source) (http.Handler, error) {
	page, style, err := drawPage()
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", content("text/html; charset=utf-8", page))
	mux.Handle("GET /diagram.css", content("text/css; charset=utf-8", style))
	mux.Handle("GET /assets/", http.FileServerFS(assets))
	mux.Handle("GET /remedies", answer(func(*query) []wire.Code { return wire.Codes() }, remedies))
	mux.Handle("GET /state", answer((*query).span, func(ctx context.Context, span owners.Span) (view, error) { return readView(ctx, source, span) }))
	mux.Handle("GET /conversation", answer((*query).span, source.Conversation))
	mux.Handle("GET /texts", answer((*query).id, source.Texts))
	mux.Handle("GET /calls", answer((*query).calls, source.Calls))
	mux.Handle("GET /call", answer((*query).id, source.Call))
	mux.Handle("GET /diff", answer((*query).id, func(ctx context.Context, turn wire.UUID) (owners.Excerpt, error) { return readDiff(ctx, source, turn) }))
	mux.Handle("GET /queued", answer((*query).id, func(ctx context.Context, turn wire.UUID) (string, error) { return readQueued(ctx, source, turn) }))
	return mux, err
}

// drawPage puts the diagrams in the page. Their style sheet moves to a file, since the policy allows none inline.
func drawPage() (page, style string, _ error) {
	var drawings strings.Builder
	for _, chart := range states.Charts() {
		svg, err := diagrams.Files.ReadFile(string(chart.Table().Name) + ".svg")
		if err != nil {
			return "", "", err
		}
		before, rest, _ := strings.Cut(string(svg), "<style>")
		style, rest, _ = strings.Cut(rest, "</style>")
		drawings.WriteString(before + rest)
	}
	frame, err := assets.ReadFile("assets/page.html")
	return strings.Replace(string(frame), "<!-- diagrams -->", drawings.String(), 1), style, err
}

func remedies(_ context.Context, codes []wire.Code) (map[wire.Code]string, error) {
	all := map[wire.Code]string{}
	for _, code := range codes {
		entry := remedy.For(code)
		all[code] = entry.Cause + " " + entry.Action
	}
	return all, nil
}

func content(mediaType, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		_, _ = w.Write([]byte(text)) // A browser that has left asks again.
	}
}

func answer[In, Out any](parse func(*query) In, read func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		q := query{Values: r.URL.Query()}
		in := parse(&q)
		if q.problem != "" {
			http.Error(w, q.problem, http.StatusBadRequest)
			return
		}
		out, err := read(r.Context(), in)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, out, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	}
}

// query reads a request's parameters, and notes one that is wrong.
type query struct {
	url.Values
	problem string
}

func (q *query) id() wire.UUID {
	id, err := uuid.Parse(q.Get("id"))
	if err != nil {
		q.problem = "id must be a UUID"
	}
	return id
}

// number is 0 if the parameter is left out.
func (q *query) number(name string) int64 {
	n, err := strconv.ParseUint(q.Get(name), 10, 53) // A script counts no further.
	if err != nil && q.Has(name) {
		q.problem = name + " must be a whole number"
	}
	return int64(n)
}

func (q *query) span() owners.Span {
	span := owners.Span{From: q.number("from")}
	if q.Has("journal") {
		span.Until = &owners.Place{Journal: q.number("journal"), Hosts: q.number("hosts")}
	}
	return span
}

func (q *query) calls() owners.CallSpan {
	return owners.CallSpan{Turn: q.id(), Before: q.number("before")}
}
