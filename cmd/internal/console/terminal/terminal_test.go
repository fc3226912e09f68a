package terminal

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext, é and 👩‍💻\n": "plain\ttext, é and 👩‍💻\n",
		"a\r\nb":                   "a\nb",
		"rm -rf .\rls":             "rm -rf .␍ls",
		"\x1b[2J\x1b]52;c;eA==\a":  "␛[2J␛]52;c;eA==␇",
		"\u009b2J \x9b \x7f":       "\ufffd2J \ufffd ␡",
		"a\u202eb":                 "a\ufffdb",
	} {
		if got := Clean(text); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for _, test := range []struct{ text, want string }{{"  a\n\tb ", "a b"}, {"12345", "12345"}, {"123456", "1234…"}, {"\x1b[m", "␛[m"}} {
		if got := Line(test.text, 5); got != test.want {
			t.Errorf("Line(%q) = %q, want %q", test.text, got, test.want)
		}
	}
}

func TestEscapeJSON(t *testing.T) {
	if got, want := EscapeJSON("[\n\"é\u009b\x7f\u202e\"]"), "[\n"+`"é\u009b\u007f\u202e"]`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoControlSurvives(t *testing.T) {
	obeyed := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	rapid.Check(t, func(t *rapid.T) {
		got := Clean(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, obeyed) {
			t.Fatalf("got %q", got)
		}
	})
}
