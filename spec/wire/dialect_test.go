package wire

import (
	"slices"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func TestCompareIsUTF16Order(t *testing.T) {
	names := rapid.StringOf(rapid.SampledFrom([]rune("a/é\uD7FF\uE000\uEFFF\uFFFF\U00010000😀\U0010FFFF")))
	rapid.Check(t, func(t *rapid.T) {
		a, b := names.Draw(t, "a"), names.Draw(t, "b")
		if got, want := CompareUTF16(a, b), slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))); got != want {
			t.Fatalf("CompareUTF16 = %d, want %d", got, want)
		}
	})
}
