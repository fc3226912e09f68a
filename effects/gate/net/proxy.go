package netgate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 30 * time.Second
)

// quiet drops what net/http would log: a tool's broken request is not the host's trouble.
var quiet = log.New(io.Discard, "", 0)

// serveProxy serves one request on each connection, so each has its own admission.
func (g *Gate) serveProxy(ctx context.Context, listener net.Listener) {
	server := &http.Server{
		Handler: http.HandlerFunc(g.proxy), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: headerTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: quiet,
	}
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(listener) // It ends when the listener is closed.
	_ = server.Close()
}

func (g *Gate) proxy(w http.ResponseWriter, r *http.Request) {
	carry, port := g.tunnel, r.URL.Port()
	if r.Method != http.MethodConnect {
		if r.URL.Scheme != "http" {
			http.Error(w, "AgentHost's proxy takes CONNECT, or a request for an http:// URL", http.StatusBadRequest)
			return
		}
		// The answer would repeat the request, with the password of the person's proxy in it.
		if strings.EqualFold(r.Method, http.MethodTrace) {
			http.Error(w, "AgentHost's proxy does not pass TRACE on", http.StatusMethodNotAllowed)
			return
		}
		carry, port = g.relay, cmp.Or(port, "80")
	}
	to, err := parseDestination(r.URL.Hostname(), port)
	if err != nil {
		http.Error(w, "AgentHost: "+err.Error(), http.StatusBadRequest)
		return
	}
	if err := carry(w, r, to); err != nil {
		explain(w, err)
	}
}

// tunnel answers CONNECT.
func (g *Gate) tunnel(w http.ResponseWriter, r *http.Request, to Destination) error {
	return g.pass(r.Context(), "https", to, func(ctx context.Context, way route) error {
		outside, err := way.dial(ctx)
		if err != nil {
			return err
		}
		defer outside.Close()
		inside, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return err
		}
		// A failure of either write shows again in join.
		_, _ = io.WriteString(inside, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = io.CopyN(outside, buffered, int64(buffered.Reader.Buffered()))
		join(ctx, inside, outside)
		return nil
	})
}

// relay passes a plain HTTP request on. A redirect goes back to the tool, whose next request is judged anew.
func (g *Gate) relay(w http.ResponseWriter, r *http.Request, to Destination) error {
	return g.pass(r.Context(), "http", to, func(ctx context.Context, way route) (failure error) {
		relay := httputil.ReverseProxy{
			Rewrite:      func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
			Transport:    way.transport(ctx), BufferPool: buffers{}, ErrorLog: quiet,
		}
		relay.ServeHTTP(w, r.WithContext(ctx))
		return failure
	})
}

// explain tells a tool why it has no connection. The status line says so too,
// since that is all that most programs show of a failed CONNECT.
func explain(w http.ResponseWriter, why error) {
	status := http.StatusBadGateway
	if _, ok := errors.AsType[*Refusal](why); ok {
		status = http.StatusForbidden
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	text := "AgentHost: " + strings.Join(strings.Fields(why.Error()), " ")
	response := http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: status, Status: fmt.Sprint(status, " ", text), Close: true,
		Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}},
		Body:   io.NopCloser(strings.NewReader(text + "\n")), ContentLength: int64(len(text) + 1),
	}
	// Closing on an upload that is unread would reset the connection, and lose the answer.
	if response.Write(conn) == nil && closeWrite(conn) == nil && conn.SetReadDeadline(time.Now().Add(time.Second)) == nil {
		_, _ = io.Copy(io.Discard, conn)
	}
}

// relayBuffer is large, because each fill costs a read and a write.
type relayBuffer [256 << 10]byte

var bufferPool = sync.Pool{New: func() any { return new(relayBuffer) }}

type buffers struct{}

func (buffers) Get() []byte  { return bufferPool.Get().(*relayBuffer)[:] }
func (buffers) Put(b []byte) { bufferPool.Put((*relayBuffer)(b)) }
