package netgate

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
)

var (
	loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}

	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 addresses end in the IPv4 address that they lead to.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// internal is what netip takes for global, though it leads to a machine's own surroundings.
	internal = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, Tailscale, Alibaba's metadata
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
		netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments, Oracle's metadata
		netip.MustParsePrefix("198.18.0.0/15"),    // virtual machines and VPN clients
		netip.MustParsePrefix("240.0.0.0/4"),      // reserved; some clusters give it to pods
		netip.MustParsePrefix("2001::/32"),        // Teredo, which wraps any IPv4 address
		netip.MustParsePrefix("2002::/16"),        // 6to4, which does too
	}
)

// isPublic reports whether an address belongs to the internet at large.
func isPublic(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(internal, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// checkAddress holds the address rules. One that is not public, or is among
// this machine's own, must have been named: no host name or wildcard opens it.
func (a Allowlist) checkAddress(to Destination, addr netip.Addr, own []netip.Addr) error {
	addr = addr.Unmap()
	if isPublic(addr) && !slices.Contains(own, addr) || slices.ContainsFunc(a, func(p Pattern) bool { return p.names(addr, to.Port) }) {
		return nil
	}
	return &Refusal{
		To: to, Allow: netip.AddrPortFrom(addr, to.Port).String(),
		Reason: fmt.Errorf("%s is a private or local address", addr),
	}
}

// ownAddresses lists the addresses of this machine's network cards. A server
// that listens on all addresses answers there, from behind the firewall.
func ownAddresses() (own []netip.Addr, err error) {
	all, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	// Loopback, which is the first in every namespace, has a public address only if one was put there to be used.
	loopback, err := (&net.Interface{Index: 1}).Addrs()
	for _, address := range all {
		onLoopback := slices.ContainsFunc(loopback, func(other net.Addr) bool { return other.String() == address.String() })
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && !onLoopback {
			own = append(own, prefix.Addr())
		}
	}
	return own, err
}
