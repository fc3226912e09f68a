package wire

import (
	"net/netip"
	"net/url"
	"strings"
)

// ModelURLRule says what [ValidModelURL] accepts, to follow "must be".
const ModelURLRule = "an https URL, or an http URL on loopback, with no user or fragment"

// ValidModelURL reports whether a model's key may be sent to s. Unless allowHTTP
// is set, plain http is allowed only where the key stays on this machine.
func ValidModelURL(s string, allowHTTP bool) bool {
	if u, err := url.Parse(s); err == nil && u.Scheme == "http" && (allowHTTP || loopback(u.Hostname())) {
		s = "https" + s[len("http"):]
	}
	address, query, _ := strings.Cut(s, "?")
	return ValidURL(address) && !strings.ContainsFunc(query, func(r rune) bool { return r == '#' || r <= ' ' || r > '~' })
}

func loopback(host string) bool {
	address, _ := netip.ParseAddr(host) // A name gives the zero address, which is not loopback.
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// HeaderNameRule says what [ValidHeaderName] accepts, to follow "must be".
const HeaderNameRule = "letters, digits and dashes"

// ValidHeaderName reports whether a header of this name may be added to model requests.
func ValidHeaderName(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}
