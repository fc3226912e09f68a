package sandbox

import (
	"regexp"
	"slices"
	"strings"
)

// urlSecrets are the places of a URL that are made for credentials, each with
// what is kept of it. People leave / and @ unescaped in passwords.
var urlSecrets = []struct {
	place *regexp.Regexp
	kept  string
}{
	// What follows a colon is a password unless it is a port.
	{regexp.MustCompile(`://[^/\s]*@|://[^/\s:]*:\d*[^\d/\s,|]\S*?@`), "://"},
	// A host follows this @, unlike that of /@scope or feed@Release in a path.
	{regexp.MustCompile(`://[^\s"',|]*@([\w-]+[.:])`), "://$1"},
	// Go takes an address without its scheme.
	{regexp.MustCompile(`(^|[\s"',|=])[^\s"',|=/:]+:[^\s"',|/]+@([\w-]+\.)`), "$1$2"},
	{regexp.MustCompile(`(://[^\s?#]*)[?#][^\s"',|]*`), "$1"},
}

var urlPath = regexp.MustCompile(`://[^\s"',|]*`)

// withoutCredentials cleans every URL in a text.
func withoutCredentials(text string) string {
	for _, secret := range urlSecrets {
		text = secret.place.ReplaceAllString(text, secret.kept)
	}
	return urlPath.ReplaceAllStringFunc(text, func(url string) string {
		return strings.Join(slices.DeleteFunc(strings.Split(url, "/"), isToken), "/")
	})
}

// isToken picks out the random part of a path by which Cloudsmith, Gemfury and
// others know their users. A name changes between capitals, small letters and
// digits only at the edges of its words.
func isToken(part string) bool {
	const minLength, hexLength, charsPerWord = 16, 32, 3
	if len(part) < minLength || strings.ContainsAny(part, ".:%") {
		return false
	}
	hex := len(part) >= hexLength && strings.Trim(part, "0123456789abcdef") == ""
	return hex || strings.ToLower(part) != part && charsPerWord*len(word.FindAllString(part, -1)) > len(part)
}

var word = regexp.MustCompile(`[A-Z][a-z]+|[a-z]+|[A-Z]+|[0-9]+`)
