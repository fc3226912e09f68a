package wire

import (
	"cmp"
	"net/url"
	"strings"
)

// rules checks a body and keeps the first rule that it breaks. Details name
// members and never quote their values.
type rules struct{ broken error }

func (r *rules) require(ok bool, code Code, format string, args ...any) {
	if !ok {
		r.include(Errorf(code, format, args...))
	}
}

func (r *rules) include(err error) {
	if r.broken == nil {
		r.broken = err
	}
}

func (r *rules) version(code Code, version int) {
	r.require(version == ContractVersion, code, "contractVersion must be 1")
}

func (r *rules) id(code Code, name string, id UUID) {
	r.require(id != UUID{}, code, "%s must be a UUID other than nil", name)
}

func (r *rules) positive(code Code, name string, n int64) {
	r.require(n >= 1, code, "%s must be at least 1", name)
}

func (r *rules) hash(name string, h Hash) {
	r.require(h.Valid(), CodeHashInvalid, "%s must be 64 lowercase hex digits", name)
}

func (r *rules) identifier(name, value string) {
	r.require(ValidIdentifier(value), CodeIdentifierInvalid, "%s must be 1 to %d letters, digits or . _ : -", name, MaxIdentifierLength)
}

func (r *rules) optionalIdentifier(name, value string) {
	if value != "" {
		r.identifier(name, value)
	}
}

func (r *rules) url(name, value string) {
	r.require(ValidURL(value), CodeBindingInvalid, "%s must be an https URL with no user, query or fragment", name)
}

func (r *rules) limit(name string, limit *int, least, most int) {
	r.require(limit == nil || least <= *limit && *limit <= most, CodeBindingInvalid, "%s must be from %d to %d", name, least, most)
}

// ValidIdentifier reports whether s matches [A-Za-z0-9._:-]{1,256}.
func ValidIdentifier(s string) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._:-"
	return s != "" && len(s) <= MaxIdentifierLength && strings.TrimLeft(s, alphabet) == ""
}

// ValidURL reports whether s is an https URL with no user, query or fragment.
func ValidURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Scheme == "https" && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(s, "?#")
}

// NormalHost returns a URL's host as origins are compared: in lower case, and without its scheme's default port.
func NormalHost(u *url.URL) string {
	return strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
}

// AbsoluteURL returns a URL as .NET spells it, and so as it is hashed and compared:
// with its [NormalHost], and with a path of at least "/" that has no dot segments.
func AbsoluteURL(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return text
	}
	u.Host, u.Path = NormalHost(u), cmp.Or(u.Path, "/")
	return u.ResolveReference(u).String()
}
