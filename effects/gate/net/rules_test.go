package netgate

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/agenthost/agenthost/spec/testing/must"
)

func allow(patterns ...string) Allowlist {
	var list Allowlist
	for _, text := range patterns {
		list = append(list, must.Get(ParsePattern(text)))
	}
	return list
}

func TestPatternsMatch(t *testing.T) {
	for _, c := range []struct{ pattern, yes, no string }{
		{"example.com", "example.com:443 EXAMPLE.com.:22", "www.example.com:443 badexample.com:443 example.com.evil.test:443"},
		{" Example.COM.\r", "example.com:443", ""},
		{"example.com:443", "example.com:443", "example.com:80"},
		{"*.example.com", "a.example.com:443 a.b.example.com:80", "example.com:443 badexample.com:443"},
		{"*.example.com:443", "a.example.com:443", "a.example.com:80"},
		{"*", "example.com:443 203.0.113.7:22", ""},
		{"*:443", "example.com:443", "example.com:80"},
		{"localhost:5432", "localhost:5432 127.0.0.1:5432 [::1]:5432 app.localhost:5432", "localhost:5433 127.0.0.2:5432"},
		{"127.0.0.1:80", "localhost:80 [::ffff:127.0.0.1]:80", "[::1]:80"},
		{"10.1.0.0/16", "10.1.2.3:80", "10.2.0.1:80 example.com:80"},
		{"10.1.0.0/16:443", "10.1.2.3:443", "10.1.2.3:80"},
		{"fd00::1", "[fd00:0::1]:80", "[fd00::2]:80"},
		{"[fd00::1]", "[fd00::1]:80", ""},
		{"[fd00::/8]:443", "[fd00::1]:443", "[fd00::1]:80"},
	} {
		for want, destinations := range map[bool]string{true: c.yes, false: c.no} {
			for text := range strings.FieldsSeq(destinations) {
				host, port, err := net.SplitHostPort(text)
				must.OK(t, err)
				if allow(c.pattern).matches(must.Get(parseDestination(host, port))) != want {
					t.Errorf("%q matches %s: want %t", c.pattern, text, want)
				}
			}
		}
	}
}

func TestBadPatternsNameTheirCause(t *testing.T) {
	for text, cause := range map[string]string{
		"":                       "only letters",
		"https://example.com":    "not a URL",
		"example.com/path":       "range of addresses",
		"example.com:0":          "1 to 65535",
		"example.com:https":      "1 to 65535",
		"example.com:":           "1 to 65535",
		"localhost":              "name the port",
		"*example.com":           "only letters",
		"a.*.com":                "only letters",
		"*.10.0.0.1":             "domain name",
		"bücher.example":         "xn--",
		"a.example b.example":    "only letters",
		"127.1":                  "four decimal numbers",
		"0x7f000001":             "four decimal numbers",
		"010.0.0.1":              "four decimal numbers",
		"fe80::1%eth0":           "only letters",
		strings.Repeat("a", 254): "at most 253",
	} {
		if _, err := ParsePattern(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want a word of %q", text, err, cause)
		}
	}
}

func TestAddressRules(t *testing.T) {
	to := Destination{"example.com", 443}
	own := []netip.Addr{netip.MustParseAddr("203.0.113.9")}
	passes := func(list Allowlist, text string) bool {
		return list.checkAddress(to, netip.MustParseAddr(text), own) == nil
	}

	for text := range strings.FieldsSeq("203.0.113.7 172.32.0.1 100.128.0.1 ::ffff:203.0.113.7 2001:db8::1 64:ff9b::203.0.113.7") {
		if !passes(nil, text) {
			t.Errorf("%s is public, but was refused", text)
		}
	}
	for text := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254
		100.100.100.200 168.63.129.16 192.0.0.192 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 203.0.113.9
		:: ::1 fe80::1 fec0::1 fd00:ec2::254 ff02::1 ::ffff:10.0.0.1 ::ffff:203.0.113.9 ::10.0.0.1
		64:ff9b::169.254.169.254 64:ff9b:1::1 2002:a00:1:: 2001::1`) {
		if passes(allow("*", "example.com", "*.com"), text) {
			t.Errorf("%s passed, though it was not named", text)
		}
		if !passes(allow(text), text) {
			t.Errorf("%s was refused, though it was named", text)
		}
		if passes(allow(net.JoinHostPort(text, "80")), text) {
			t.Errorf("%s passed, though it was named for another port", text)
		}
	}
}

func TestOnlyNamedLocalPortsGetDoors(t *testing.T) {
	gate := New(Options{Allow: allow("localhost:5432", "127.0.0.1:5432", "*:443", "example.com:80", "127.0.0.1", "10.0.0.1:22")})
	want := []netip.AddrPort{ProxyAddress, netip.MustParseAddrPort("127.0.0.1:5432")}
	if got := gate.Doors(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
