package model

import (
	"io"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestOnlyTheBoundEndpointIsServed(t *testing.T) {
	endpoint, err := parseEndpoint("https://Models.invalid:443/v1")
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"https://models.invalid/v1/chat/completions":        true,
		"https://models.invalid/v1/responses?api-version=1": true,
		"http://models.invalid/v1/responses":                false,
		"https://models.invalid:444/v1/responses":           false,
		"https://models.invalid.other.invalid/v1/responses": false,
		"https://models.invalid/v10/responses":              false,
		"https://models.invalid/v1/%2e%2e/responses":        false,
		"https://models.invalid/v1/files":                   false,
	} {
		target, err := url.Parse(address)
		if err != nil || (&source{endpoint: endpoint}).serves(target) != want {
			t.Errorf("%s: want served = %v (%v)", address, want, err)
		}
	}
}

func TestAKeyIsMaskedHoweverTheStreamIsSplit(t *testing.T) {
	const key = "sk-sk-0123456789abcdef"
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{key, "sk-", key[:20], "s", "\n"})).Draw(t, "parts"), "")
		var pieces []io.Reader
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		got, err := io.ReadAll(newRedactor(key).stream(io.MultiReader(pieces...)))
		if want := strings.ReplaceAll(text, key, strings.Repeat("*", len(key))); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
