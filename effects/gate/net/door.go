package netgate

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/agenthost/agenthost/effects/sandbox"
)

// ProxyAddress is where tools find the proxy. Its port lies above those that
// Linux hands out, and is no well-known program's.
var ProxyAddress = netip.AddrPortFrom(loopbacks[0], 61080)

// Doors lists the loopback addresses, inside the sandbox, at which the gate must
// be served: the proxy's, and each opened port of this machine, which programs
// such as psql then reach with no proxy.
func (g *Gate) Doors() []netip.AddrPort {
	doors := []netip.AddrPort{ProxyAddress}
	for _, port := range g.options.Allow.localPorts() {
		doors = append(doors, netip.AddrPortFrom(loopbacks[0], port))
	}
	return doors
}

// Services put the gate into a sandbox, until ctx ends.
func (g *Gate) Services(ctx context.Context) (services []sandbox.Service) {
	for _, door := range g.Doors() {
		services = append(services, sandbox.Service{Address: door, Serve: func(listener net.Listener) []string {
			go g.Serve(ctx, door, listener)
			if door != ProxyAddress {
				return nil
			}
			return Env(netip.MustParseAddrPort(listener.Addr().String()))
		}})
	}
	return services
}

// Serve takes the TCP connections that tools make to one of Doors. When ctx
// ends it cuts them, closes the listener and returns.
func (g *Gate) Serve(ctx context.Context, door netip.AddrPort, listener net.Listener) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	bounded := boundedListener{listener, make(chan struct{}, maxConnections), ctx.Done()}
	defer bounded.Close()
	if door == ProxyAddress {
		g.serveProxy(ctx, bounded)
		return
	}
	for {
		inside, err := bounded.Accept()
		if err != nil {
			return
		}
		go g.forward(ctx, inside, Destination{localhost, door.Port()})
	}
}

// forward has no way to explain a failure: the tool sees its connection end.
func (g *Gate) forward(ctx context.Context, inside net.Conn, to Destination) {
	defer inside.Close()
	_ = g.pass(ctx, "https", to, func(ctx context.Context, way route) error {
		outside, err := way.dial(ctx)
		if err == nil {
			join(ctx, inside, outside)
		}
		return err
	})
}

// Env is the environment that sends programs to the proxy at an address.
func Env(address netip.AddrPort) []string {
	// The JVM and Maven read no variable but this one.
	env := []string{"NODE_USE_ENV_PROXY=1", fmt.Sprintf("JAVA_TOOL_OPTIONS=-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]d "+
		"-Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]d -Daether.connector.http.useSystemProperties=true", address.Addr(), address.Port())}
	proxy := "http://" + address.String()
	// Some programs read only one case.
	for _, entry := range []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8"} {
		env = append(env, entry, strings.ToLower(entry))
	}
	return env
}
