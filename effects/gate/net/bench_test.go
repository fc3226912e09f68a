package netgate

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// BenchmarkGigabyte downloads 1 GB from a loopback server. The goal is half of the direct speed.
func BenchmarkGigabyte(b *testing.B) {
	const size, piece = 1 << 30, 128 << 10
	port := serveHTTP(b, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		data := make([]byte, piece)
		for range size / piece {
			must.Get(w.Write(data))
		}
	})
	server := "127.0.0.1:" + port
	r := newRig(b, nil, server)
	const get = "GET / HTTP/1.0\r\n\r\n"
	for _, way := range []struct{ name, address, request string }{
		{"direct", server, get},
		{"tunnel", r.address, "CONNECT " + server + " HTTP/1.0\r\n\r\n" + get},
		{"plain", r.address, "GET http://" + server + "/ HTTP/1.0\r\n\r\n"},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.SetBytes(size)
			buffer := make([]byte, piece)
			for b.Loop() {
				conn := dial(b, way.address)
				must.Get(io.WriteString(conn, way.request))
				// The wrappers keep io from choosing a smaller buffer.
				if n := must.Get(io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{conn}, buffer)); n < size {
					b.Fatalf("only %d bytes arrived", n)
				}
			}
		})
	}
}
