// Package owners implements the ports of package effects over HTTPS.
//
// Every method makes one request, follows no redirect and retries nothing. It
// returns a reply only after checking that it answers that request.
package owners

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"time"

	"github.com/agenthost/agenthost/effects/port"
	"github.com/agenthost/agenthost/spec/wire"
)

// DefaultTimeout bounds one call, from dialling to the last byte of the reply.
const DefaultTimeout = 20 * time.Second

// Options says where the owners are.
type Options struct {
	// Each address is an https origin with no trailing slash.
	Orchestrator, Environment, Identity, Events string
	// Checks, if set, is an origin that answers for Orchestrator, Environment and Identity at [wire.PathReads].
	Checks string
	// Roots are the only authorities that are trusted. Nil trusts none.
	Roots *x509.CertPool
	// Timeout bounds one call. Zero is DefaultTimeout.
	Timeout time.Duration
	// WrapTransport, if set, wraps the transport of each owner's calls, as for tracing.
	WrapTransport func(wire.Owner, http.RoundTripper) http.RoundTripper
}

// New returns the four ports. They share one pool of connections, and dial on first use.
func New(options Options) port.Owners {
	pool := newTransport(cmp.Or(options.Roots, x509.NewCertPool()))
	at := func(name wire.Owner, origin string) owner {
		o := owner{name, origin, pool, cmp.Or(options.Timeout, DefaultTimeout)}
		if options.WrapTransport != nil {
			o.transport = options.WrapTransport(name, pool)
		}
		return o
	}
	ports := port.Owners{
		Orchestrator: &orchestrator{at(wire.OwnerOrchestrator, options.Orchestrator)},
		Environment:  &environment{at(wire.OwnerEnvironment, options.Environment)},
		Identity:     &identity{at(wire.OwnerIdentity, options.Identity)},
		Events:       &events{at(wire.OwnerEvents, options.Events)},
	}
	if options.Checks != "" {
		ports.Gather = new(at(wire.OwnerOrchestrator, options.Checks)).gather
	}
	return ports
}

// newTransport speaks HTTP/1.1, which costs less CPU a call than HTTP/2 (see BenchmarkCheck).
func newTransport(roots *x509.CertPool) *http.Transport {
	return &http.Transport{
		TLSClientConfig:     &tls.Config{RootCAs: roots, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
		TLSHandshakeTimeout: DefaultTimeout,
		DisableCompression:  true,
		// Enough for the checks of a dozen parallel tool calls, with all owners at one origin.
		// A crowd of callers waits for these, which is quicker than a handshake for each of its reads.
		MaxConnsPerHost:     64,
		MaxIdleConnsPerHost: 64,
		// Below the 130 s after which Kestrel hangs up: a POST that meets a closing connection is lost.
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
}
