package netgate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	// proxiedLookupTimeout is short, since behind a proxy DNS may never answer.
	proxiedLookupTimeout = 2 * time.Second
)

// route is the way to one destination.
type route struct {
	to       Destination
	allow    Allowlist
	own      []netip.Addr
	resolver *net.Resolver
	// proxy is the person's own, or nil.
	proxy *url.URL
}

func (g *Gate) route(scheme string, to Destination) (r route, err error) {
	r = route{to: to, allow: g.options.Allow, resolver: g.options.Resolver}
	if r.proxy, err = g.options.Proxy(&http.Request{URL: &url.URL{Scheme: scheme, Host: to.String()}}); err != nil {
		// The error quotes the setting, which may hold a password.
		return r, errors.New("the host's HTTP_PROXY or HTTPS_PROXY is not a URL")
	}
	if r.own, err = ownAddresses(); err != nil {
		return r, fmt.Errorf("list this machine's addresses: %w", err)
	}
	return r, nil
}

func (r route) check(addr netip.Addr) error { return r.allow.checkAddress(r.to, addr, r.own) }

// checkKnown refuses a destination that gives its addresses itself, unless one of them will do.
func (r route) checkKnown() (first error) {
	for _, addr := range r.to.addresses() {
		err := r.check(addr)
		if err == nil {
			return nil
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// checkProxied applies the address rules as far as they can be where the
// person's proxy picks the address. A name that only the proxy knows passes.
func (r route) checkProxied(ctx context.Context) error {
	if r.proxy == nil {
		return nil
	}
	lookup, cancel := context.WithTimeout(ctx, proxiedLookupTimeout)
	defer cancel()
	addresses, _ := r.resolver.LookupNetIP(lookup, "ip", r.to.Host)
	for _, addr := range addresses {
		if err := r.check(addr); err != nil {
			return err
		}
	}
	return nil
}

// dial connects to the destination, by way of the person's proxy if there is one.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if r.proxy != nil {
		return dialThrough(ctx, r.proxy, r.to)
	}
	// Checking each address as it is dialled leaves no second look-up to differ from the first.
	dialer := net.Dialer{Resolver: r.resolver, Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return r.check(target.Addr())
	}}
	conn, err := dialer.DialContext(ctx, "tcp", r.to.String())
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return nil, refusal
	}
	return conn, err
}

// transport carries one plain HTTP request. It dials under ctx, since
// net/http would let a dial outlive the request.
func (r route) transport(ctx context.Context) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		// Most proxies refuse a tunnel to port 80, so they get the request itself.
		Proxy: http.ProxyURL(r.proxy),
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			if r.proxy != nil {
				return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
			}
			return r.dial(ctx)
		},
	}
}
