package wire

import (
	"net/netip"
	"net/url"
	"strings"
)

// ModelURLRule says what [ValidModelURL] accepts, to follow "must be".
const ModelURLRule = "an https URL, or an http URL on loopback, with no user, query or fragment"

// ValidModelURL reports whether a model's key may be sent to s. Plain http is
// allowed only where the key stays on this machine.
func ValidModelURL(s string) bool {
	if u, err := url.Parse(s); err == nil && u.Scheme == "http" && loopback(u.Hostname()) {
		s = "https" + s[len("http"):]
	}
	return ValidURL(s)
}

func loopback(host string) bool {
	address, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}
