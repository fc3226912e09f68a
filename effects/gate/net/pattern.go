package netgate

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Pattern is one value of --allow-net: a host name, *.suffix, * for any public
// address, an IP address or a range of them, each with an optional :PORT; or
// localhost:PORT. The zero Pattern matches nothing.
type Pattern struct {
	// name is a host name, "*.suffix" or "*". It is empty where ranges are given.
	name   string
	ranges []netip.Prefix
	// port is zero for any.
	port uint16
}

// AnyHost is the pattern *.
var AnyHost = Pattern{name: "*"}

// ParsePattern reads a Pattern. Its error does not quote the text, where a URL may hold a password.
func ParsePattern(text string) (Pattern, error) {
	var p Pattern
	if err := p.parse(strings.TrimSpace(text)); err != nil {
		return Pattern{}, err
	}
	return p, nil
}

func (p *Pattern) parse(text string) error {
	if strings.Contains(text, "://") {
		return errors.New("give HOST or HOST:PORT, not a URL")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.Trim(text, "[]")
	} else if p.port, err = parsePort(port); err != nil {
		return err
	}
	if strings.Contains(host, "/") {
		prefix, err := netip.ParsePrefix(host)
		if err != nil {
			return errors.New("a / belongs only in a range of addresses, such as 10.1.0.0/16")
		}
		p.ranges = []netip.Prefix{prefix}
		return nil
	}
	if host == AnyHost.name {
		p.name = host
		return nil
	}
	host, wild := strings.CutPrefix(host, "*.")
	if host, err = parseHost(host); err != nil {
		return err
	}
	switch addresses := (Destination{Host: host}).addresses(); {
	case wild && addresses != nil:
		return errors.New("*. goes only before a domain name")
	case wild:
		p.name = "*." + host
	case addresses == nil:
		p.name = host
	case host == localhost && p.port == 0:
		return errors.New("name the port, as in localhost:5432")
	default:
		for _, addr := range addresses {
			p.ranges = append(p.ranges, netip.PrefixFrom(addr, addr.BitLen()))
		}
	}
	return nil
}

// Matches reports whether the pattern covers a destination as the tool wrote
// it. Where a name leads is for the address rules to judge.
func (p Pattern) Matches(to Destination) bool {
	if suffix, wild := strings.CutPrefix(p.name, "*"); wild {
		return p.hasPort(to.Port) && strings.HasSuffix(to.Host, suffix)
	}
	return p.hasPort(to.Port) && p.name == to.Host ||
		slices.ContainsFunc(to.addresses(), func(addr netip.Addr) bool { return p.names(addr, to.Port) })
}

func (p Pattern) hasPort(port uint16) bool { return p.port == 0 || p.port == port }

// names reports whether the pattern gives this very address, which no wildcard does.
func (p Pattern) names(addr netip.Addr, port uint16) bool {
	return p.hasPort(port) && slices.ContainsFunc(p.ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// Allowlist is what tools may reach without anyone being asked.
type Allowlist []Pattern

func (a Allowlist) matches(to Destination) bool {
	return slices.ContainsFunc(a, func(p Pattern) bool { return p.Matches(to) })
}

// localPorts lists the ports of this machine's localhost that are opened one by one.
func (a Allowlist) localPorts() []uint16 {
	var ports []uint16
	for _, p := range a {
		if p.name == "" && p.Matches(Destination{localhost, p.port}) && p.port != 0 && !slices.Contains(ports, p.port) {
			ports = append(ports, p.port)
		}
	}
	return ports
}
