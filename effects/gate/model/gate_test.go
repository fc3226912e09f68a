package model

import (
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAKeyIsMaskedHoweverTheStreamIsSplit(t *testing.T) {
	const key = "sk-sk-0123456789abcdef"
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{key, "sk-", key[:20], "s", "\n"})).Draw(t, "parts"), "")
		var pieces []io.Reader
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
			pieces, rest = append(pieces, strings.NewReader(rest[:n])), rest[n:]
		}
		got, err := io.ReadAll(redactor{key}.stream(io.MultiReader(pieces...)))
		if want := strings.ReplaceAll(text, key, strings.Repeat("*", len(key))); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}
