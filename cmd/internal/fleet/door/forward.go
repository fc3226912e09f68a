package door

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/agenthost/agenthost/cmd/internal/owners"
	"github.com/agenthost/agenthost/spec/wire"
	"github.com/agenthost/agenthost/transport/server"
)

const (
	// wakeTimeout covers a pod that waits for its node, its image and its volume.
	wakeTimeout = 3 * time.Minute
	// handoverTimeout is how long a session may go on naming a host that is gone. It covers the takeover from a dead replica.
	handoverTimeout = 30 * time.Second
	// maxBearerLifetime bounds the bearers that hosts see, since a user's token may last for months.
	maxBearerLifetime = 24 * time.Hour
)

func hostTransport(roots *x509.CertPool) *http.Transport {
	const connectTimeout = 5 * time.Second
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: &tls.Config{RootCAs: roots}, TLSHandshakeTimeout: connectTimeout,
		DisableCompression: true, MaxIdleConnsPerHost: 4, IdleConnTimeout: time.Minute,
	}
}

// forward passes a request to a path on the session's host, which it wakes, and passes the response back.
// If the host is leaving or gone, a request that has no body, or has GetBody, goes to the next host: so it must be safe to repeat.
// Unless seen is nil, it gets the response before the caller does.
func (d *Door) forward(w http.ResponseWriter, r *http.Request, v Visit, path string, seen func(*http.Response) error) (failure error) {
	(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Path, p.Out.Host = path, ""
			p.Out.Header.Del("Cookie")
			p.Out.Header.Del(wire.HeaderTenant)
		},
		Transport:      carrier{d, v},
		ModifyResponse: seen,
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
		ErrorLog:       slog.NewLogLogger(d.options.Logger.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r)
	return failure
}

// carrier takes a request to whichever host serves a session.
type carrier struct {
	door *Door
	Visit
}

func (c carrier) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.try(r)
	if !errors.Is(err, errHostGone) || r.Body != nil && r.GetBody == nil {
		return response, err
	}
	if r.Context().Err() == nil {
		c.door.metrics.carried.Inc()
	}
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(10*time.Millisecond), backoff.WithMaxInterval(250*time.Millisecond), backoff.WithMaxElapsedTime(handoverTimeout))
	return backoff.RetryWithData(func() (*http.Response, error) {
		// The host may have been stopped because of the user.
		if err := c.door.admit(r.Context(), c.Caller); err != nil {
			return nil, backoff.Permanent(err)
		}
		response, err := c.try(r)
		if err != nil && !errors.Is(err, errHostGone) {
			err = backoff.Permanent(err)
		}
		return response, err
	}, backoff.WithContext(pauses, r.Context()))
}

var errHostGone = wire.Errorf(wire.CodeOwnerUnavailable, "the session's host does not answer; repeat the request").WithSent(wire.SentUnknown)

func (c carrier) try(r *http.Request) (*http.Response, error) {
	address, err := c.reach(r.Context())
	if err != nil {
		return nil, err
	}
	response, err := c.door.send(r, address)
	if err != nil {
		return nil, errors.Join(errHostGone, err)
	}
	// The bearer is fresh and the session's own, so a host that denies it is no longer the session's.
	code := wire.Code(response.Header.Get(server.HeaderCode))
	if class := code.Class(); code == wire.CodeShuttingDown || class == wire.ClassDenied || class == wire.ClassUnauthenticated {
		return nil, errors.Join(errHostGone, response.Body.Close())
	}
	return response, nil
}

// reach returns a bearer that ends with the user's token.
func (c carrier) reach(ctx context.Context) (owners.Address, error) {
	waking, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	for {
		// A bearer's end is rounded up to a second, and moves on while the session wakes.
		address, err := c.door.options.Replica.Reach(waking, c.Session.ID(), min(time.Until(c.Caller.ExpiresAt)-time.Second, maxBearerLifetime))
		if err != nil && waking.Err() != nil {
			err = cmp.Or(c.door.admit(ctx, c.Caller), error(wire.Errorf(wire.CodeOwnerTimeout, "the session's host did not start within %s", wakeTimeout)))
		}
		if err != nil || !address.Bearer.ExpiresAt.After(c.Caller.ExpiresAt) {
			return address, err
		}
	}
}

func (d *Door) send(r *http.Request, to owners.Address) (_ *http.Response, err error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host, _ = strings.Cut(to.Origin, "://")
	r.Header.Set("Authorization", "Bearer "+to.Bearer.Token.Reveal())
	if r.Body != nil && r.GetBody != nil {
		if r.Body, err = r.GetBody(); err != nil {
			return nil, err
		}
	}
	return d.hosts.RoundTrip(r)
}
