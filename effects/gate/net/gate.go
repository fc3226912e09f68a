// Package netgate is the only way out of a sandbox whose network is closed.
//
// A Gate serves listeners that tools can reach: an HTTP proxy, and one for each
// port of this machine that was opened. It asks its Admitter about every
// connection before anything leaves, even a look-up of the name, and then
// applies the address rules to the very address that it dials.
package netgate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"github.com/agenthost/agenthost/spec/wire"
)

// Admitter decides about connections. Its methods are called concurrently.
type Admitter interface {
	// Admit blocks until the connection may be made, or is refused. ctx ends when
	// the connection is over. The gate cuts it when the returned context ends.
	Admit(ctx context.Context, request Request) (context.Context, error)
	// Refused is told of every refusal, Admit's own included, before the tool is.
	Refused(refusal *Refusal)
}

// Request is a connection that a tool wants.
type Request struct {
	To Destination
	// Listed is true if the allowlist covers it. Otherwise it needs a person's consent.
	Listed bool
	// Barred is set if no answer could open its address. The gate then refuses it, whatever Admit says.
	Barred error
}

// Refusal says why a connection was not made.
type Refusal struct {
	To     Destination
	Reason error
	// Allow is the value of --allow-net that is missing, if one is.
	Allow string
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the connection to %s was refused: %v", r.To, r.Reason)
	if r.Allow != "" {
		text += "; to allow it, start with --allow-net " + r.Allow
	}
	return text
}

func (r *Refusal) Unwrap() error { return r.Reason }

// Options configures a Gate.
type Options struct {
	// Allow is empty by default, so that every connection needs consent.
	Allow Allowlist
	// Admitter is required.
	Admitter Admitter
	// Proxy chooses the person's own proxy. Nil is http.ProxyFromEnvironment.
	Proxy func(*http.Request) (*url.URL, error)
	// Resolver looks names up. Nil is the system's.
	Resolver *net.Resolver
}

// Gate carries connections out of one sandbox.
type Gate struct{ options Options }

// New returns a Gate. It listens on nothing by itself: see Doors.
func New(options Options) *Gate {
	if options.Proxy == nil {
		options.Proxy = http.ProxyFromEnvironment
	}
	options.Resolver = cmp.Or(options.Resolver, net.DefaultResolver)
	return &Gate{options}
}

// pass has a connection admitted, and runs carry for as long as it may last.
func (g *Gate) pass(ctx context.Context, scheme string, to Destination, carry func(context.Context, route) error) (err error) {
	ctx, end := context.WithCancelCause(ctx)
	defer func() {
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			g.options.Admitter.Refused(refusal)
		}
		end(err)
	}()
	r, barred := g.route(scheme, to)
	if barred == nil {
		barred = r.checkKnown()
	}
	request := Request{To: to, Listed: g.options.Allow.matches(to), Barred: barred}
	permit, err := g.options.Admitter.Admit(ctx, request)
	if barred != nil {
		return barred
	}
	if err != nil {
		refusal := &Refusal{To: to, Reason: err}
		if ctx.Err() != nil {
			refusal.Reason = errors.New("the tool stopped waiting")
		}
		if !request.Listed && wire.CodeOf(err) != wire.CodeRuleDenied {
			refusal.Allow = to.Host
		}
		return refusal
	}
	defer context.AfterFunc(permit, func() { end(context.Cause(permit)) })()
	if err := context.Cause(permit); err != nil {
		return err
	}
	if err := r.checkProxied(ctx); err != nil {
		return err
	}
	return carry(ctx, r)
}
