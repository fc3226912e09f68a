package copilot

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agenthost/agenthost/effects/port/native"
)

const accountPath = "/copilot_internal/user"

// shimAddress lies above the ports that Linux hands out.
var shimAddress = netip.MustParseAddrPort("127.0.0.1:61081")

type account struct {
	Login     string `json:"login"`
	Plan      string `json:"copilot_plan"`
	Endpoints struct {
		API       string `json:"api"`
		Telemetry string `json:"telemetry"`
	} `json:"endpoints"`
}

// shim stands in for GitHub's API, because the runtime reads a hosted account
// without going through the SDK. It forwards nothing and never holds the token.
// Tools can reach loopback too, so it answers only to a secret that the runtime
// is given in the token's place.
type shim struct {
	url     string
	secret  string
	server  *http.Server
	account atomic.Pointer[account]
}

func newShim() *shim {
	s := &shim{secret: rand.Text()}
	s.server = &http.Server{Handler: s, ReadTimeout: 5 * time.Second, MaxHeaderBytes: 16 << 10}
	return s
}

// serve runs before the model source is known, since the runtime takes the
// address from its environment. It answers nothing until offer.
func (s *shim) serve(listener net.Listener) []string {
	s.url = "http://" + listener.Addr().String()
	go func() { _ = s.server.Serve(listener) }() // Serve ends only with close.
	return []string{"COPILOT_API_URL=" + s.url, "COPILOT_DEBUG_GITHUB_API_URL=" + s.url}
}

// offer publishes an account, and returns the secret that reads it.
func (s *shim) offer(hosted *native.Hosted) string {
	shown := account{Login: hosted.Login, Plan: hosted.Plan}
	shown.Endpoints.API, shown.Endpoints.Telemetry = s.url, s.url
	s.account.Store(&shown)
	return s.secret
}

func (s *shim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, presented, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	shown := s.account.Load()
	switch {
	case subtle.ConstantTimeCompare([]byte(presented), []byte(s.secret)) != 1:
		w.WriteHeader(http.StatusUnauthorized)
	case shown == nil || r.URL.Path != accountPath:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, shown) // The runtime reports a reply that it did not get.
	}
}

func (s *shim) close() error { return s.server.Close() }
