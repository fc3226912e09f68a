// Package inspector shows a session to a person: in a few lines, or as a live, read-only page.
//
// Tools and web sites can reach loopback too. So every path of the page starts
// with a secret, and a request under any other host name is refused. The secret
// is not a cookie, which a browser would send to every port of the machine.
package inspector

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/cmd/internal/stack"
	"github.com/agenthost/agenthost/cmd/internal/stack/control"
	"github.com/agenthost/agenthost/spec/diagrams"
	"github.com/agenthost/agenthost/states"
)

//go:embed assets
var assets embed.FS

// policy allows the page's own files and nothing else. With no Trusted Types policy, no string can become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// The page shows the end of the journal, and the start of each text.
const (
	journalEntries = 200
	entryBytes     = 8 << 10
)

// Inspector is the page of one session.
type Inspector struct {
	listener net.Listener
	secret   string
	routes   *http.ServeMux
}

// Listen binds a port of 127.0.0.1, or a free one if port is 0.
func Listen(dir stack.Dir, port uint16) (*Inspector, error) {
	page, style, err := drawPage()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, err
	}
	i := &Inspector{listener: listener, secret: rand.Text(), routes: http.NewServeMux()}
	i.routes.Handle("GET /{$}", content("text/html; charset=utf-8", page))
	i.routes.Handle("GET /diagram.css", content("text/css; charset=utf-8", style))
	i.routes.Handle("GET /assets/{file}", http.FileServerFS(assets))
	i.routes.Handle("GET /state", answer(dir, readView))
	i.routes.Handle("GET /journal", answer(dir, readJournal))
	return i, nil
}

// URL is the page's address, with its secret.
func (i *Inspector) URL() string {
	return "http://" + i.listener.Addr().String() + "/" + i.secret + "/"
}

// Serve answers until ctx ends.
func (i *Inspector) Serve(ctx context.Context) error {
	server := &http.Server{Handler: http.HandlerFunc(i.guard), ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(i.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (i *Inspector) guard(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	// The port is not compared, since a tunnel may change it and a rebinding attack needs a name.
	host, _, _ := strings.Cut(strings.ToLower(r.Host), ":")
	secret, _, inside := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case host != "127.0.0.1" && host != "localhost":
		http.Error(w, "The inspector answers only at 127.0.0.1 or localhost.", http.StatusMisdirectedRequest)
	case subtle.ConstantTimeCompare([]byte(secret), []byte(i.secret)) != 1:
		http.Error(w, "Open the whole address that agentctl inspect printed.", http.StatusForbidden)
	case !inside:
		http.Redirect(w, r, "/"+i.secret+"/", http.StatusFound)
	default:
		http.StripPrefix("/"+i.secret, i.routes).ServeHTTP(w, r)
	}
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

func content(mediaType, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		_, _ = w.Write([]byte(text)) // A browser that has left asks again.
	}
}

func answer[T any](dir stack.Dir, read func(context.Context, stack.Dir) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := read(r.Context(), dir)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	}
}

// view is all of the page that changes from moment to moment.
type view struct {
	Report
	Lines []Line             `json:"lines"`
	Usage owners.UsageTotals `json:"usage"`
}

func readView(ctx context.Context, dir stack.Dir) (v view, err error) {
	if v.Report, err = Read(ctx, dir); err != nil {
		return v, err
	}
	if v.Host != nil {
		v.Lines = Explain(v.Host)
	}
	v.Usage, err = control.Usage.Read(ctx, dir)
	return v, err
}

// clippedEntry is a journal entry whose text may be only its start.
type clippedEntry struct {
	owners.JournalEntry
	Clipped bool `json:"clipped"`
}

func readJournal(ctx context.Context, dir stack.Dir) ([]clippedEntry, error) {
	all, err := control.Journal.Read(ctx, dir)
	var shown []clippedEntry
	for _, e := range all[max(0, len(all)-journalEntries):] {
		clipped := len(e.Text) > entryBytes
		if clipped {
			e.Text = strings.ToValidUTF8(e.Text[:entryBytes], "")
		}
		shown = append(shown, clippedEntry{e, clipped})
	}
	return shown, err
}
