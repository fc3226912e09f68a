package netgate

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

// bothWays gives the two requests by which a tool can reach a destination.
func bothWays(to string) map[string]string {
	return map[string]string{http.MethodConnect: to, http.MethodGet: "http://" + to + "/"}
}

func TestTunnelCarriesEarlyDataAndHalfCloses(t *testing.T) {
	port := serve(t, shout)
	r := newRig(t, nil, "server.test", "127.0.0.1:"+port)
	response, conn, reader := r.ask(http.MethodConnect, "Server.test:"+port, "early ")
	must.Get(io.WriteString(conn, "late"))
	must.OK(t, conn.CloseWrite())
	if got := readAll(reader); response.StatusCode != http.StatusOK || got != "EARLY LATE" {
		t.Errorf("got %s, %q", response.Status, got)
	}
	<-(<-r.over).Done()
}

func TestPlainRequestArrivesAsItWasSent(t *testing.T) {
	port := serveHTTP(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://elsewhere.test/")
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header)
	})
	r := newRig(t, nil, "server.test", "127.0.0.1:"+port)
	response, _, _ := r.ask(http.MethodGet, "http://server.test:"+port+"/@scope%2fname?a;b", "")
	want := "server.test:" + port + "/@scope%2fname?a;bmap[Connection:[close]]"
	if got := readAll(response.Body); response.StatusCode != http.StatusFound || got != want || !response.Close {
		t.Errorf("got %s, %q, close %t; want %q", response.Status, got, response.Close, want)
	}
}

func TestUnlistedNameIsNotEvenLookedUp(t *testing.T) {
	r := newRig(t, nil, "server.test")
	for method, target := range bothWays("secret.other.test:443") {
		response, _, _ := r.ask(method, target, "")
		const want = "nobody agreed; to allow it, start with --allow-net secret.other.test"
		if response.StatusCode != http.StatusForbidden || !strings.HasSuffix(response.Status, want) || !strings.Contains(readAll(response.Body), want) {
			t.Errorf("%s: got %s", method, response.Status)
		}
		if refusal := <-r.refusals; refusal.To != (Destination{"secret.other.test", 443}) {
			t.Errorf("%s: the admitter was told %v", method, refusal)
		}
	}
	if n := r.lookups.Load(); n != 0 {
		t.Errorf("%d look-ups left", n)
	}
}

func TestLoopbackMustBeNamed(t *testing.T) {
	port := serve(t, func(net.Conn) { t.Error("the server was reached") })
	for _, upstream := range []*url.URL{nil, {Scheme: "http", Host: "127.0.0.1:" + port}} {
		r := newRig(t, upstream, "*", "server.test")
		for _, host := range []string{"server.test", "localhost", "127.0.0.1", "[::ffff:127.0.0.1]"} {
			for method, target := range bothWays(host + ":" + port) {
				response, _, _ := r.ask(method, target, "")
				if response.StatusCode != http.StatusForbidden || (<-r.refusals).Allow != "127.0.0.1:"+port {
					t.Errorf("%s %s by way of %v: got %s", method, target, upstream, response.Status)
				}
			}
		}
	}
}

func TestBadRequestsAreNotAdmitted(t *testing.T) {
	r := newRig(t, nil, "*")
	for _, line := range []string{"GET /", "GET https://server.test/", "CONNECT server.test", "CONNECT server.test:0", "CONNECT server.0x1:80"} {
		method, target, _ := strings.Cut(line, " ")
		if response, _, _ := r.ask(method, target, ""); response.StatusCode != http.StatusBadRequest || len(r.over) > 0 {
			t.Errorf("%s: got %s", line, response.Status)
		}
	}
}

func TestUnknownNameIsNoRefusal(t *testing.T) {
	r := newRig(t, nil, "*")
	for method, target := range bothWays("nowhere.invalid:80") {
		response, _, _ := r.ask(method, target, "")
		if response.StatusCode != http.StatusBadGateway || !strings.Contains(response.Status, "no such host") || len(r.refusals) > 0 {
			t.Errorf("%s: got %s", method, response.Status)
		}
	}
}

func TestConnectionsEndWithTheirPermit(t *testing.T) {
	for _, method := range []string{http.MethodConnect, http.MethodGet} {
		cut := make(chan struct{})
		port := serve(t, func(conn net.Conn) {
			must.Get(http.ReadRequest(bufio.NewReader(conn)))
			must.Get(io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nfirst\n"))
			_, _ = io.Copy(io.Discard, conn)
			close(cut)
		})
		r := newRig(t, nil, "localhost:"+port)
		_, _, reader := r.ask(method, bothWays("localhost:" + port)[method], "GET / HTTP/1.0\r\n\r\n")
		for line := ""; line != "first\n"; {
			line = must.Get(reader.ReadString('\n'))
		}
		r.revoke()
		<-cut
		_, _ = io.Copy(io.Discard, reader)
	}
}

func TestLocalPortIsForwarded(t *testing.T) {
	port := serve(t, shout)
	r := newRig(t, nil, "localhost:"+port)
	conn := dial(t, r.open(netip.MustParseAddrPort("127.0.0.1:"+port)))
	must.Get(io.WriteString(conn, "select"))
	must.OK(t, conn.CloseWrite())
	if got := readAll(conn); got != "SELECT" || len(r.over) != 1 {
		t.Errorf("got %q after %d admissions", got, len(r.over))
	}
}

func TestPersonsProxyIsUsed(t *testing.T) {
	port := serve(t, func(conn net.Conn) {
		request := must.Get(http.ReadRequest(bufio.NewReader(conn)))
		if request.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==" {
			fmt.Fprint(conn, "HTTP/1.1 407 No\r\n\r\n")
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n", request.RequestURI)
	})
	upstream := must.Get(url.Parse("http://me:p%40ss@127.0.0.1:" + port))
	r := newRig(t, upstream, "only-the-proxy-knows.invalid")
	for method, target := range bothWays("only-the-proxy-knows.invalid:8080") {
		if response, _, _ := r.ask(method, target, ""); readAll(response.Body) != target {
			t.Errorf("%s did not reach the proxy: %s", method, response.Status)
		}
	}
	traced, _, _ := r.ask(http.MethodTrace, "http://only-the-proxy-knows.invalid/", "")
	must.Equal(t, "the answer to TRACE", traced.StatusCode, http.StatusMethodNotAllowed)

	upstream = must.Get(url.Parse("http://me:wrong-password@127.0.0.1:" + port))
	response, _, _ := newRig(t, upstream, "*").ask(http.MethodConnect, "a.invalid:443", "")
	if !strings.Contains(response.Status, "407") || strings.Contains(response.Status, "wrong-password") {
		t.Errorf("got %s", response.Status)
	}
}

func TestPersonsSOCKSProxyIsUsed(t *testing.T) {
	const name = "only-the-proxy-knows.invalid"
	port := serve(t, func(conn net.Conn) {
		greeting, request := make([]byte, 3), make([]byte, 5+len(name)+2)
		must.Get(io.ReadFull(conn, greeting))
		must.Get(conn.Write([]byte{5, 0}))
		must.Get(io.ReadFull(conn, request))
		must.Get(conn.Write(append([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0}, request[5:5+len(name)]...)))
	})
	response, _, _ := newRig(t, &url.URL{Scheme: "socks5", Host: "127.0.0.1:" + port}, name).ask(http.MethodConnect, name+":443", "")
	must.Equal(t, "what the proxy was asked for", readAll(response.Body), name)
}

func TestConnectionsPastTheLimitWait(t *testing.T) {
	listener := boundedListener{listen(t), make(chan struct{}, 1), t.Context().Done()}
	dial(t, listener.Addr().String())
	dial(t, listener.Addr().String())
	first := must.Get(listener.Accept())
	if len(listener.slots) != cap(listener.slots) {
		t.Error("the connection took no slot")
	}
	must.OK(t, first.Close())
	must.OK(t, must.Get(listener.Accept()).Close())
}
