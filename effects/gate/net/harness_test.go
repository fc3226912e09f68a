package netgate

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// rig is a gate on loopback. It admits what is listed, and every name under
// .test leads to 127.0.0.1, where only the test's own servers are dialled.
type rig struct {
	t       testing.TB
	gate    *Gate
	address string
	permit  context.Context
	revoke  context.CancelFunc
	// over gets the context of each admitted connection.
	over     chan context.Context
	refusals chan *Refusal
	lookups  atomic.Int32
}

func newRig(t testing.TB, upstream *url.URL, patterns ...string) *rig {
	r := &rig{t: t, over: make(chan context.Context, 2*maxConnections), refusals: make(chan *Refusal, 8)}
	r.permit, r.revoke = context.WithCancel(t.Context())
	r.gate = New(Options{Allow: allow(patterns...), Admitter: r, Proxy: http.ProxyURL(upstream), Resolver: r.resolver()})
	r.address = r.open(ProxyAddress)
	return r
}

func (r *rig) open(door netip.AddrPort) string {
	listener := listen(r.t)
	go r.gate.Serve(r.t.Context(), door, listener)
	return listener.Addr().String()
}

func (r *rig) Admit(ctx context.Context, request Request) (context.Context, error) {
	if !request.Listed {
		return nil, errors.New("nobody\r\nagreed")
	}
	r.over <- ctx
	return r.permit, nil
}

func (r *rig) Refused(refusal *Refusal) { r.refusals <- refusal }

func (r *rig) resolver() *net.Resolver {
	server := must.Get(net.ListenPacket("udp", "127.0.0.1:0"))
	r.t.Cleanup(func() { _ = server.Close() })
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := server.ReadFrom(packet)
			if err != nil {
				return
			}
			r.lookups.Add(1)
			var m dnsmessage.Message
			must.Do(m.Unpack(packet[:n]))
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA && strings.HasSuffix(q.Name.String(), ".test.") {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: loopbacks[0].As4()},
				}}
			}
			_, _ = server.WriteTo(must.Get(m.Pack()), from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
}

// ask sends the proxy a request line, and whatever follows the headers.
func (r *rig) ask(method, target, early string) (*http.Response, *net.TCPConn, *bufio.Reader) {
	conn := dial(r.t, r.address)
	must.Get(fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: ignored.test\r\n\r\n%s", method, target, early))
	reader := bufio.NewReader(conn)
	return must.Get(http.ReadResponse(reader, &http.Request{Method: method})), conn, reader
}

func listen(t testing.TB) net.Listener {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dial(t testing.TB, address string) *net.TCPConn {
	conn := must.Get(net.Dial("tcp", address))
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// serve runs a TCP server, and returns its port.
func serve(t testing.TB, handle func(net.Conn)) string {
	listener := listen(t)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return portOf(listener)
}

func serveHTTP(t testing.TB, handle http.HandlerFunc) string {
	listener := listen(t)
	go func() { _ = http.Serve(listener, handle) }()
	return portOf(listener)
}

func portOf(listener net.Listener) string { return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port) }

// shout answers only once the other side has finished, so it needs a half close.
func shout(conn net.Conn) {
	heard, _ := io.ReadAll(conn)
	_, _ = io.WriteString(conn, strings.ToUpper(string(heard)))
}

func readAll(r io.Reader) string { return string(must.Get(io.ReadAll(r))) }
