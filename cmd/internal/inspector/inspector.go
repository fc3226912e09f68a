// Package inspector shows a session to a person: in a few lines, or as a live, read-only page.
//
// Tools and web sites can reach loopback too. So every path of the page starts
// with a secret, and a request under any other host name is refused. The secret
// is not a cookie, which a browser would send to every port of the machine.
// No browser is started, since other processes could read the secret in its arguments.
package inspector

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// policy allows the page's own files and nothing else. With no Trusted Types policy, no string can become markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Inspector is the page of one session.
type Inspector struct {
	listener net.Listener
	secret   string
	routes   http.Handler
}

// Listen binds a port of 127.0.0.1, or a free one if port is 0.
func Listen(source Source, port uint16) (*Inspector, error) {
	handler, err := routes(source)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, err
	}
	return &Inspector{listener: listener, secret: rand.Text(), routes: handler}, nil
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
