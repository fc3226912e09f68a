package strict

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
)

// newRoutes lists the routes of upstream's that a host calls. Those of the credit denials, the
// preflight, the placement and the journal are relayed with no rule of their own.
func (u *Upstream) newRoutes() *http.ServeMux {
	const (
		get, post = "GET /internal/runtime/", "POST /internal/runtime/"
		session   = " /internal/sessions/{session}/"
		profile   = "GET /internal/projects/{p}/runs/{r}/environments/{e}/coordination/sessions/{s}/runtime-bootstrap/profiles/{profile}/"
	)
	owners := map[string]map[string]route{
		"identity": {
			"GET /.well-known/":               relay,
			post + "bootstrap/verify-pending": typed(u.verifyPending),
			post + "bootstrap/consume":        typed(u.consume),
			post + "bootstrap/exchange":       typed(u.exchange),
			post + "source/verify":            typed(u.verifySource),
			post + "source/rotate":            typed(u.rotate),
			post + "source/revoke":            typed(u.revoke),
			post + "model-session/grant":      typed(u.grantModel),
			post + "model-session/redeem":     typed(forward[modelCredential, modelProof]),
			post + "model-session/verify":     typed(forward[modelGrant, modelProof]),
		},
		"environment": {profile + "readiness": relay},
		"orchestrator": {
			get + "registrations/{instance}":            u.readRegistration,
			get + "registrations/{instance}/skills":     readSkills,
			post + "actions/authorize":                  typed(u.authorize),
			post + "actions/verify":                     typed(u.verifyAction),
			post + "sources/{instance}":                 typed(u.registerSource),
			post + "observations":                       typed(u.appendUsage),
			post + "turns/begin":                        typed(u.beginTurn),
			post + "turns/observations":                 typed(u.recordTurn),
			post + "turns/accounting":                   typed(u.completeTurn),
			post + "turns/no-send":                      relay,
			post + "turns/denials/read":                 relay,
			post + "turns/fixed-credit-denials/record":  relay,
			post + "turns/fixed-credit-denials/no-send": relay,
			post + "turns/fixed-credit-denials/read":    relay,
			post + "suspend/require-current":            echo[suspendRequest](u),
			post + "resume/require-current":             echo[resumeRequest](u),
			post + "resume/require-bootstrap-current":   echo[resumeBootstrap](u),
		},
		"events": {
			"POST" + session + "material":               typed(u.writeMaterial),
			"POST" + session + "runtime-configuration":  typed(u.writeMaterial),
			"GET" + session + "material/{event}/{kind}": relay,
			"GET" + session + "events":                  relay,
			"POST" + session + "usage-receipts":         typed(u.acknowledgeUsage),
			post + "sources/{instance}/cost-preflight":  relay,
			post + "resume/configuration":               typed(forward[materialRead, resumeBootstrap]),
		},
	}
	if u.revision == Later {
		owners["orchestrator"][post+"actions/authorize-content"] = typed(u.authorizeContent)
	}
	mux := http.NewServeMux()
	for owner, routes := range owners {
		for pattern, handle := range routes {
			mux.HandleFunc(strings.Replace(pattern, " ", " "+owner, 1), func(w http.ResponseWriter, r *http.Request) { u.answer(w, r, handle) })
		}
	}
	// As in ASP.NET, this 404 has no body and no Cache-Control.
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNotFound) })
	return mux
}

// route returns the body of a successful reply.
type route func(*call) (string, error)

// call is a host's request, and the embedded owner that it is for.
type call struct {
	*http.Request
	body     []byte
	embedded http.Handler
	owners   *Upstream
}

type embeddedKey struct{}

// Serve answers a host's request to an owner, whose embedded routes are given. Of the request's headers
// they see only those that upstream reads, and the host sees none of theirs.
func (u *Upstream) Serve(owner string, embedded http.Handler, w http.ResponseWriter, r *http.Request) {
	known := r.Clone(context.WithValue(r.Context(), embeddedKey{}, embedded))
	known.Host, known.Header = owner, http.Header{}
	for _, name := range []string{"Authorization", "Content-Type", "X-Agentweaver-Tenant"} {
		known.Header[name] = r.Header[name]
	}
	u.routes.ServeHTTP(w, known)
}

func (u *Upstream) answer(w http.ResponseWriter, r *http.Request, handle route) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The host has hung up.
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	status := http.StatusOK
	reply, err := handle(&call{r, body, r.Context().Value(embeddedKey{}).(http.Handler), u})
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		status, reply = refusal.status(), fmt.Sprintf(`{"error":%q}`, refusal.Code)
		u.refusals = append(u.refusals, fmt.Errorf("%s: %w", r.URL.Path, err))
	} else if other, ok := errors.AsType[*otherStatus](err); ok {
		status, reply = other.status, other.body
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, reply)
}

// otherStatus is a reply that is neither a success nor a broken rule.
type otherStatus struct {
	status int
	body   string
}

func (s *otherStatus) Error() string { return fmt.Sprint(s.status, " ", s.body) }

// relay gives the embedded owner's own reply.
func relay(c *call) (string, error) {
	c.Body = io.NopCloser(bytes.NewReader(c.owners.toEmbedded(c.body)))
	reply := httptest.NewRecorder()
	c.embedded.ServeHTTP(reply, c.Request)
	if reply.Code != http.StatusOK {
		return "", &otherStatus{reply.Code, reply.Body.String()}
	}
	return string(c.owners.toUpstream(reply.Body.Bytes())), nil
}

// fetch is relay with a reply that upstream could have written.
func fetch[Reply any](c *call) (none Reply, _ error) {
	reply, err := relay(c)
	if err != nil {
		return none, err
	}
	return decode[Reply]([]byte(reply))
}

// forward has the embedded owner act on a request.
func forward[Reply, Request any](c *call, request Request) (Reply, error) {
	c.body = []byte(encode(web, request))
	return fetch[Reply](c)
}

func typed[Request, Reply any](handle func(*call, Request) (Reply, error)) route {
	return func(c *call) (string, error) {
		request, err := decode[Request](c.body)
		if err != nil {
			return "", err
		}
		reply, err := handle(c, request)
		return encode(web, reply), err
	}
}

// forwardIf is forward, unless one of the rules is broken.
func forwardIf[Reply, Request any](c *call, request Request, rules ...error) (none Reply, _ error) {
	if err := cmp.Or(rules...); err != nil {
		return none, err
	}
	return forward[Reply](c, request)
}
