package netgate

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const (
	localhost = "localhost"
	// maxNameLength is the limit of DNS.
	maxNameLength = 253
)

var (
	hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	// disguisedAddress matches 127.1 and 0x7f000001, which some resolvers read as addresses.
	disguisedAddress = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// Destination is where a tool wants to connect.
type Destination struct {
	// Host is a name in lower case, or an IP address in its usual form. It holds
	// nothing that a terminal or a header could take for more than text.
	Host string
	Port uint16
}

func (d Destination) String() string { return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port))) }

// addresses lists where the destination is, if that is known without a look-up.
func (d Destination) addresses() []netip.Addr {
	if addr, err := netip.ParseAddr(d.Host); err == nil {
		return []netip.Addr{addr}
	}
	if d.Host == localhost {
		return loopbacks
	}
	return nil
}

func parseDestination(host, port string) (d Destination, err error) {
	if d.Host, err = parseHost(host); err != nil {
		return d, err
	}
	d.Port, err = parsePort(port)
	return d, err
}

// parseHost gives every host one spelling, so that no other slips past a rule.
func parseHost(text string) (string, error) {
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	switch {
	case len(name) > maxNameLength:
		return "", fmt.Errorf("a host name has at most %d characters", maxNameLength)
	case !hostName.MatchString(name):
		return "", errors.New("a host name has only letters, digits, - and _ between its dots (write an international one as xn--…)")
	case disguisedAddress.MatchString(name):
		return "", errors.New("an IPv4 address is four decimal numbers up to 255")
	case strings.HasSuffix(name, "."+localhost):
		return localhost, nil
	}
	return name, nil
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("a port is a number from 1 to 65535")
	}
	return uint16(port), nil
}
